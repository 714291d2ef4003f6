from runbell.app.requests import pause_switch
from runbell.app.runs import triggers
from runbell.base.vocabulary import Trigger
from runbell.store import history, runs, task_rows
from runbell.store.database import transaction


def send(clock, *texts, task="job"):
    with transaction(clock.app.db):
        row = task_rows.get(clock.app.db, task)
        assert not triggers.why_closed(clock.app, row, clock.now)
        return [
            triggers.add_run(clock.app, row, Trigger.WEBHOOK, None, history.Input(text, "a test"), clock.now)
            for text in texts
        ]


def save(clock, **keys):
    return clock.save("job", 'echo "$RUNBELL_INPUT"', webhook="true", overlap="queue", **keys)


def drain(clock, time=None):
    """Returns the answers so far, in the order in which the runs started."""
    clock.tick(time)
    while history.running(clock.app.db):
        clock.settle()
        clock.now += 1
        clock.tick()
    ended = sorted((run for run in clock.runs() if run.status == "completed"), key=lambda run: run.started_at)
    return [history.texts(clock.app.db, run.id).output.strip() for run in ended]


def test_each_event_gets_its_run_in_order_however_late(clock):
    save(clock, missed="skip")
    send(clock, "a", "b", "c")
    assert len(history.pending(clock.app.db)) == 1

    clock.restart("2030-03-01T08:00")
    assert drain(clock) == ["a", "b", "c"]


def test_a_pause_keeps_the_queue_and_lets_a_reply_pass(clock):
    save(clock)
    send(clock, "a")
    pause_switch.pause_all(clock.app, clock.now, None)
    send(clock, "b")
    reply = runs.add_pending(
        clock.app.db, "job", trigger=Trigger.REPLY, scheduled_at=clock.now, not_before=clock.now, queued=True
    )
    runs.give_input(clock.app.db, reply, history.Input("reply"))

    assert drain(clock) == ["reply"]
    assert clock.story() == ["08:00 pending: paused", "08:00 pending", "08:00 completed"]
    pause_switch.resume_all(clock.app, clock.now)
    assert drain(clock) == ["reply", "a", "b"]


def test_events_wait_for_the_window_and_for_the_next_day(clock):
    save(clock, window="09:00-17:00", max_runs_per_day=1)
    send(clock, "a", "b")

    assert drain(clock) == []
    assert drain(clock, "09:00") == ["a"]
    assert clock.story()[1] == "08:00 pending: daily_limit"
    assert drain(clock, "2030-01-08T09:00") == ["a", "b"]
