"""Runs that start from an event and not from a slot: another task's end, or a webhook."""

from runbell.app.context import App
from runbell.app.tasks.chains import cycle_through
from runbell.base.vocabulary import TROUBLE, Reason, State, Status, Trigger
from runbell.run.spec import Result
from runbell.store import global_pause, history, runs, task_rows
from runbell.store.history import Input, Run
from runbell.store.task_rows import TaskRow

_STATUSES = {"completed": (Status.COMPLETED,), "failed": TROUBLE, "any": (Status.COMPLETED, *TROUBLE)}


def start_followers(app: App, run: Run, result: Result, now: float) -> None:
    """In the transaction that ends `run`, so that each starts exactly once."""
    for row in task_rows.following(app.db, run.task):
        plan = row.task.after_plan
        if not plan or result.status not in _STATUSES[plan.on] or why_closed(app, row, now):
            continue
        text = "\n\n".join(filter(None, (result.output.strip(), result.error)))
        if circle := cycle_through(app, row.name, row.task):
            note = f"`after` goes in a circle: {', '.join(circle)}."
            runs.add_skipped(
                app.db,
                row.name,
                Reason.WITHDRAWN,
                first=now,
                last=now,
                count=1,
                now=now,
                note=note,
                trigger=Trigger.AFTER,
            )
        else:
            add_run(
                app,
                row,
                Trigger.AFTER,
                run.folder_name,
                Input(text, f"the answer of the task `{run.task}`"),
                now,
            )


def why_closed(app: App, row: TaskRow, now: float) -> str | None:
    """Why the task takes no event now. One with a queue takes them through any pause."""
    queues = row.task.overlap == "queue"
    if global_pause.current(app.db, now) and not queues:
        return "Everything is paused."
    if row.progress.until_at is not None and now > row.progress.until_at:
        return "The task is done."
    # A file that is broken for a moment is waited for, as at a slot.
    is_open = row.state == State.ACTIVE or (row.state == State.INVALID and row.armed)
    if queues and row.state in (State.PAUSED, State.INVALID, State.NEEDS_APPROVAL):
        is_open = row.parsed.enabled and not row.used_up
    return None if is_open else f"The task is {row.state.replace('needs_', 'waiting for ')}."


def add_run(
    app: App, row: TaskRow, trigger: Trigger, event: str | None, given: Input, now: float
) -> Run | None:
    """Accept an event, in the caller's transaction and if `why_closed` has no objection.

    An `event` that has had its run gets that one. None when there is no room, which the history then says.
    """
    key = event_key(row, trigger, event)
    if key and (earlier := history.with_trigger_key(app.db, key)):
        return earlier
    queued = row.task.overlap == "queue"
    run_id = runs.add_pending(
        app.db, row.name, trigger=trigger, trigger_key=key, scheduled_at=now, not_before=now, queued=queued
    )
    if not run_id:
        runs.add_skipped(
            app.db, row.name, Reason.OVERLAP, first=now, last=now, count=1, now=now, trigger=trigger
        )
        return None
    runs.give_input(app.db, run_id, given)
    return history.get(app.db, run_id)


def event_key(row: TaskRow, trigger: Trigger, event: str | None) -> str | None:
    return f"{trigger}:{row.id}:{event}" if event else None
