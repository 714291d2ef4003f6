"""What becomes of each slot, with the clock in the test's hand."""

import pytest

from runbell.app.edits import task_edits
from runbell.app.requests import pause_switch, run_control
from runbell.app.views import explanations
from runbell.base.errors import RunbellError
from runbell.store import task_rows
from tests.clockwork import at

pytestmark = pytest.mark.slow


def why(clock, name):
    answer = explanations.why(clock.app, task_rows.get(clock.app.db, name), clock.now)
    return " ".join([*answer.last, *answer.next])


def test_a_slot_runs_once_and_not_early(clock):
    clock.save("a", schedule="0 9 * * *")
    assert clock.tick("08:59:59") == at("09:00")
    assert clock.story() == []
    clock.run_through("09:00", "09:00", "09:01")
    clock.restart()
    clock.run_through("09:01:30")
    assert clock.story() == ["09:00 completed"]
    assert clock.task("a")["next_run"] == "2030-01-08T09:00:00+00:00"


def test_a_new_task_owes_nothing(clock):
    clock.save("a", schedule="59 7 * * *")
    clock.run_through("08:00:01")
    assert clock.story() == []


@pytest.mark.parametrize(
    ("missed", "restarted", "story"),
    [
        ("run", False, ["09:00 skipped: missed x2", "11:00 completed"]),
        ("skip", False, ["09:00 skipped: missed x3"]),
        ("ask", False, ["09:00 skipped: missed x2", "11:00 pending: missed"]),
        ("skip_if_stopped", False, ["09:00 skipped: missed x2", "11:00 completed"]),
        ("skip_if_stopped", True, ["09:00 skipped: missed x3"]),
    ],
)
def test_missed_slots_become_one(clock, missed, restarted, story):
    clock.save("a", schedule="@hourly", missed=missed)
    if restarted:
        clock.restart("11:40")
    clock.run_through("11:40")
    assert clock.story() == story


def test_a_slot_two_minutes_late_is_not_missed(clock):
    clock.save("a", schedule="@hourly", missed="skip")
    clock.run_through("09:02:00", "10:02:01")
    assert clock.story() == ["09:00 completed", "10:00 skipped: missed"]


@pytest.mark.parametrize(
    ("within", "status"), [("1h", "skipped: missed"), (None, "skipped: missed"), ("any", "completed")]
)
def test_an_old_slot_is_skipped(clock, within, status):
    clock.save("a", schedule="at 2030-01-07T09:00", missed_within=within)
    clock.run_through("2030-01-20T09:00")
    assert clock.story() == [f"09:00 {status}"]


def test_missed_runs_that_ask_are_settled_by_a_person_or_a_newer_slot(clock):
    for name in "abc":
        clock.save(name, schedule="@hourly", missed="ask")
    clock.run_through("09:30")
    assert "for your answer" in why(clock, "a")
    run_control.settle_missed(clock.app, "a", clock.now, run_it=True)
    run_control.settle_missed(clock.app, "b", clock.now, run_it=False)
    clock.run_through("09:31", "10:00")
    assert clock.story("a") == ["09:00 completed", "10:00 completed"]
    assert clock.story("b") == clock.story("c") == ["09:00 skipped: missed", "10:00 completed"]


def test_overlapping_slots_are_one_skipped_row(clock):
    clock.save_held("a", schedule="*/10 * * * *")
    for time in ("08:10", "08:20", "08:30"):
        clock.tick(time)
    clock.release("a")
    clock.restart()
    clock.run_through("08:35")
    assert clock.story() == ["08:10 completed", "08:20 skipped: overlap x2"]
    assert "previous run had not ended" in why(clock, "a")


def test_with_overlap_wait_one_slot_waits(clock):
    clock.save_held("a", schedule="*/10 * * * *", overlap="wait", missed="skip")
    for time in ("08:10", "08:20", "08:30"):
        clock.tick(time)
    assert clock.story() == ["08:10 running", "08:20 pending: overlap", "08:30 skipped: overlap"]
    clock.release("a")
    clock.run_through("08:35")
    assert clock.story()[1] == "08:20 completed"


def test_jitter_is_drawn_once_and_survives_a_restart(clock, monkeypatch):
    monkeypatch.setattr("random.random", iter([0.5]).__next__)
    clock.save("a", schedule="0 9 * * *", jitter="20m", missed="skip")
    assert clock.tick("09:00") == at("09:10")
    clock.restart("09:05")
    clock.run_through("09:09:59")
    assert clock.story() == ["09:00 pending: jitter"]
    clock.run_through("09:10")
    assert clock.story() == ["09:00 completed"]


def test_the_window_is_checked_again_after_jitter_and_for_late_runs(clock, monkeypatch):
    monkeypatch.setattr("random.random", lambda: 0.5)
    clock.save("jittered", schedule="0 9 * * *", jitter="20m", window="08:00-09:05")
    clock.tick("09:00")
    clock.save("late", schedule="1 9 * * *", window="08:00-09:05")
    clock.run_through("09:10")
    assert clock.story() == ["09:00 skipped: window", "09:01 skipped: window"]


def test_times_outside_the_window_are_not_slots(clock):
    clock.save("a", schedule="@hourly", window='"22:00-06:00"')
    clock.run_through("21:59", "22:00")
    assert clock.story() == ["22:00 completed"]


def test_the_daily_limit_follows_the_tasks_zone_and_outlasts_the_history(clock):
    clock.configure("keep_runs = 1")
    clock.save("a", schedule="0 9,10,11,14,15 * * *", timezone="UTC", max_runs_per_day=2)
    clock.run_through("09:00", "10:00", "11:00")
    assert clock.story() == ["10:00 completed", "11:00 skipped: daily_limit"]
    assert "will be skipped" in why(clock, "a")
    clock.save("a", schedule="@hourly", timezone="Asia/Tokyo", max_runs_per_day=2)
    clock.run_through("14:00", "15:00")
    assert clock.story() == ["15:00 completed"]


def test_an_unfinished_run_holds_its_place_in_the_overall_limit(clock):
    clock.configure("max_runs_per_day = 1")
    clock.save_held("a", schedule="0 9 * * *")
    clock.save("b", schedule="1 9 * * *")
    clock.tick("09:00")
    clock.tick("09:01")
    assert clock.story() == ["09:00 running", "09:01 skipped: daily_limit"]


def test_a_blocked_run_uses_up_nothing_and_never_pauses(clock):
    clock.save("a", schedule="@hourly", cwd="/no/such/place", max_runs=1, max_runs_per_day=1, pause_after=1)
    clock.run_through("09:00", "10:00")
    assert clock.story() == ["09:00 blocked: cwd", "10:00 blocked: cwd"]
    assert clock.task("a")["state"] == "active"


def test_runs_past_the_cap_wait_and_start_oldest_first(clock):
    clock.configure("max_concurrent = 1")
    clock.save_held("first", schedule="0 9 * * *")
    clock.save_held("a-newer", schedule="2 9 * * *", missed="skip")
    clock.save_held("b-older", schedule="1 9 * * *", missed="skip")
    for time in ("09:00", "09:02"):
        clock.tick(time)
    assert "max_concurrent" in why(clock, "a-newer")
    clock.release("first")
    clock.tick("09:30")
    assert clock.story() == ["09:00 completed", "09:01 running", "09:02 pending: busy"]


def test_agents_take_turns_where_one_directory_holds_the_other(clock):
    for name, folder in {"a": "repo", "b": "repo/sub", "c": "repo2"}.items():
        (cwd := clock.user.project / folder).mkdir()
        clock.save(name, schedule="0 9 * * *", engine="claude", cwd=cwd)
    clock.tick("09:00")
    assert [clock.story(name) for name in "abc"] == [
        ["09:00 running"],
        ["09:00 pending: busy"],
        ["09:00 running"],
    ]


@pytest.mark.parametrize(
    ("policy", "next_run"), [("keep", "09:00"), ("advance", "10:00"), ("from_now", "09:20")]
)
def test_what_run_now_does_to_the_next_slot(clock, policy, next_run):
    clock.save("a", schedule="every 1h", manual_run=policy)
    run_control.run_now(clock.app, "a", at("08:20"))
    clock.run_through("08:20")
    assert clock.task("a")["next_run"] == f"2030-01-07T{next_run}:00+00:00"


@pytest.mark.parametrize(("keep", "state"), [(False, "done"), (True, "active")])
def test_run_now_spends_a_one_time_task(clock, keep, state):
    clock.save("a", schedule="at 2030-01-07T09:00")
    run_control.run_now(clock.app, "a", clock.now, keep=keep)
    clock.run_through("08:00")
    assert clock.task("a")["state"] == state


def test_run_now_ignores_limits_and_never_starts_a_second_copy(clock):
    clock.save_held("a", schedule="@hourly", enabled="false", window="01:00-02:00", jitter="1h")
    pause_switch.pause_all(clock.app, clock.now, None)
    first = run_control.run_now(clock.app, "a", clock.now)
    assert run_control.run_now(clock.app, "a", clock.now).id == first.id
    clock.tick()
    with pytest.raises(RunbellError, match="already running"):
        run_control.run_now(clock.app, "a", clock.now)
    assert clock.story() == ["08:00 running"]


@pytest.mark.parametrize("keys", [{"schedule": "once"}, {"schedule": "0 12 * * *", "start_now": "true"}])
def test_starting_at_once_happens_once(clock, keys):
    clock.save("a", enabled="false", **keys)
    clock.tick("08:30")
    path = clock.save("a", **keys)
    clock.run_through("08:30")
    path.unlink()
    clock.tick("08:31")
    clock.save("a", "echo edited", **keys)
    task_edits.set_enabled(clock.app, "a", False, clock.now)
    task_edits.set_enabled(clock.app, "a", True, clock.now)
    clock.restart()
    clock.run_through("08:32")
    assert clock.story() == ["08:30 completed"]


def test_a_one_time_task_runs_again_only_with_a_new_time(clock):
    clock.save("a", schedule="at 2030-01-07T09:00")
    clock.run_through("09:00")
    clock.save("a", schedule="at 2030-01-07T09:00", timezone="Europe/Lisbon")
    clock.save("a", schedule="at 2030-01-07T09:00", timezone="Atlantic/Azores")
    clock.run_through("10:00")
    assert clock.task("a")["state"] == "done"
    clock.save("a", schedule="at 2030-01-07T11:00")
    clock.run_through("11:00")
    assert clock.story() == ["09:00 completed", "11:00 completed"]


def test_a_time_already_past_is_said_and_its_file_kept(clock):
    path = clock.save("a", schedule="at 2030-01-07T07:00", when_done="delete")
    clock.run_through("08:00")
    assert "already passed" in why(clock, "a")
    assert path.exists()


def test_hosts(clock):
    clock.save("here", schedule="@hourly", hosts=f"[elsewhere, {clock.app.settings.host.upper()}]")
    clock.save("there", schedule="@hourly", hosts="[elsewhere]")
    clock.run_through("09:00")
    assert [run.task for run in clock.runs()] == ["here"]
    assert clock.task("there")["state"] == "other_host"


@pytest.mark.parametrize("keys", [{"max_runs": 2}, {"until": "150m"}, {"until": "2030-01-07T10:00"}])
def test_a_task_ends_and_may_remove_its_file(clock, keys):
    kept = clock.save("kept", schedule="@hourly", **keys)
    removed = clock.save("removed", schedule="@hourly", when_done="delete", **keys)
    clock.run_through("09:00", "10:00", "11:00")
    assert clock.story("kept") == clock.story("removed") == ["09:00 completed", "10:00 completed"]
    assert (kept.exists(), removed.exists(), clock.task("kept")["state"]) == (True, False, "done")


def test_failures_in_a_row_pause_until_reset(clock):
    clock.save("a", '[ "$RUNBELL_TIME" = 10:00:00 ]', schedule="@hourly", pause_after=2)
    clock.run_through("09:00", "10:00", "11:00")
    assert clock.task("a")["state"] == "active"
    clock.run_through("12:00", "13:00")
    assert "paused after 2 failures" in why(clock, "a")
    task_edits.reset(clock.app, "a", at("14:30"))
    clock.run_through("14:30", "15:00")
    assert clock.story()[-2:] == ["12:00 failed: error", "15:00 failed: error"]
    assert clock.task("a")["state"] == "active"


def test_a_pause_holds_everything_and_owes_nothing(clock):
    clock.save("a", schedule="@hourly")
    clock.save("jittered", schedule="1 8 * * *", jitter="30d")
    clock.save("once", schedule="at 2030-01-07T10:00")
    clock.tick("08:01")
    pause_switch.pause_all(clock.app, clock.now, None)
    clock.restart("11:00")
    clock.run_through("11:00")
    assert (clock.task("a")["state"], clock.task("a")["next_run"]) == ("paused", None)
    pause_switch.resume_all(clock.app, at("11:01"))
    clock.run_through("11:01", "12:00")
    assert clock.story() == ["08:01 skipped: withdrawn", "10:00 skipped: withdrawn", "12:00 completed"]


def test_a_pause_with_an_end_lifts_itself(clock):
    clock.save("a", schedule="@hourly")
    pause_switch.pause_all(clock.app, clock.now, at("11:00"))
    assert clock.task("a")["next_run"] == "2030-01-07T11:00:00+00:00"
    assert clock.tick("09:00") == at("11:00")
    clock.run_through("11:00")
    assert clock.story() == ["11:00 completed"]


def test_setting_the_clock_back_repeats_nothing(clock):
    clock.save("a", schedule="@hourly")
    clock.run_through("09:00", "10:00", "08:59", "09:00")
    clock.save("a", schedule="0 * * * *")
    clock.run_through("10:00", "11:00")
    assert clock.story() == ["09:00 completed", "10:00 completed", "11:00 completed"]


def test_a_task_stranded_by_a_wrong_clock_says_so_and_can_be_reset(clock):
    clock.save("a", schedule="0 9 * * *", missed="skip")
    clock.run_through("2031-01-07T12:00", "08:30")
    assert "clock was set back" in why(clock, "a")
    task_edits.reset(clock.app, "a", clock.now)
    clock.run_through("09:00")
    assert clock.story()[-1] == "09:00 completed"
