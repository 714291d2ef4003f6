import pytest

from runbell.app.requests import pause_switch
from runbell.app.views import forecasts, task_views
from runbell.app.views.outlook import outlook
from runbell.store import history
from tests.clockwork import at

HOUR = 3600


def told(clock):
    """The times of the next two days, from each place that tells them."""
    app, now, start = clock.app, clock.now, clock.now // HOUR * HOUR
    end = start + 48 * HOUR
    slots = forecasts.forecast(app, "job", now, count=200).slots
    coming = [slot.timestamp() for slot in slots if slot.timestamp() < end]
    (pictured,) = outlook(app, now, start, 48)
    assert pictured.slots_before(end, 200) == coming
    assert list(pictured.slots) == sorted({slot // HOUR: slot for slot in reversed(coming)}.values())
    assert task_views.task_list(app, now)[0]["next_run"] == slots[0].isoformat()
    return coming


@pytest.mark.parametrize(
    ("keys", "overall", "count"),
    [
        ({"max_runs": 5}, 0, 4),
        ({"until": "2h"}, 0, 5),
        ({"max_runs_per_day": 1}, 0, 2),
        ({"max_runs_per_day": 4, "max_runs": 7}, 0, 6),
        ({"max_runs_per_day": 2, "window": '"08:00-09:00"'}, 0, 3),
        ({}, 1, 2),
        ({"max_runs_per_day": 2, "timezone": "Asia/Tokyo"}, 3, 5),
    ],
)
def test_every_forecast_names_the_times_at_which_runs_then_start(clock, keys, overall, count):
    clock.configure(f"max_runs_per_day = {overall}")
    clock.save("job", schedule="every 20m", **keys)
    clock.tick("08:20")
    clock.settle()
    coming = told(clock)

    for slot in range(int(at("08:40")), int(at("08:00")) + 48 * HOUR, 1200):
        clock.now = slot
        clock.tick()
        clock.settle()

    started = [run.scheduled_at for run in history.recent(clock.app.db, "job", -1) if run.started_at]
    assert (sorted(started)[1:], len(coming)) == (coming, count)


def test_a_timed_pause_uses_up_none_of_the_runs_that_are_left(clock):
    clock.save("job", schedule="every 20m", max_runs=2)
    pause_switch.pause_all(clock.app, clock.now, at("10:10"))

    assert told(clock) == [at("10:20"), at("10:40")]
