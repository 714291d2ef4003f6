"""Runs that start from an event and not from a slot: another task's end, or a webhook."""

from runbell.app.announcing import TROUBLE
from runbell.app.context import App
from runbell.run.spec import Result
from runbell.store import history, holiday, runs, tasks
from runbell.store.history import Input, Run
from runbell.store.tasks import TaskRow
from runbell.task.model import Task
from runbell.task.names import normal_name

_STATUSES = {"completed": ("completed",), "failed": TROUBLE, "any": ("completed", *TROUBLE)}


def followed_by(name: str, task: Task) -> str | None:
    """In a source, a plain name is a task of that source, and `/NAME` one of the home."""
    if not (plan := task.after_plan):
        return None
    source, named = name.rpartition("/")[0], normal_name(plan.task.strip())
    return f"{source}/{named}" if source and "/" not in named else named.removeprefix("/")


def cycle_through(app: App, name: str, task: Task) -> list[str]:
    """The names in the circle that its `after` closes; empty if it closes none."""
    chain, earlier = [name.partition("@")[0]], followed_by(name, task)
    while earlier and (file := earlier.partition("@")[0]) not in chain:
        chain.append(file)
        earlier = next((row.follows for row in tasks.named(app.db, file) if row.present), None)
    return [*chain, chain[0]] if earlier and file == chain[0] else []


def start_followers(app: App, run: Run, result: Result, now: float) -> None:
    """In the transaction that ends `run`, so that each starts exactly once."""
    for row in tasks.following(app.db, run.task):
        plan = row.task.after_plan
        if not plan or result.status not in _STATUSES[plan.on] or why_closed(app, row, now):
            continue
        text = "\n\n".join(filter(None, (result.output.strip(), result.error)))
        if circle := cycle_through(app, row.name, row.task):
            note = f"`after` goes in a circle: {', '.join(circle)}."
            runs.add_skipped(
                app.db,
                row.name,
                "withdrawn",
                first=now,
                last=now,
                count=1,
                now=now,
                note=note,
                trigger="after",
            )
        else:
            add_run(
                app, row, "after", run.folder_name, Input(text, f"the answer of the task `{run.task}`"), now
            )


def why_closed(app: App, row: TaskRow, now: float) -> str | None:
    if holiday.current(app.db, now):
        return "Everything is paused."
    if row.until_at is not None and now > row.until_at:
        return "The task is done."
    # A file that is broken for a moment is waited for, as at a slot.
    is_open = row.state == "active" or (row.state == "invalid" and row.armed)
    return None if is_open else f"The task is {row.state.replace('needs_', 'waiting for ')}."


def add_run(app: App, row: TaskRow, trigger: str, event: str | None, given: Input, now: float) -> Run | None:
    """None when it is skipped, since another already waits. An `event` that has had its run gets that one."""
    key = event_key(row, trigger, event)
    if key and (earlier := history.with_trigger_key(app.db, key)):
        return earlier
    run_id = runs.add_pending(
        app.db, row.name, trigger=trigger, trigger_key=key, scheduled_at=now, not_before=now
    )
    if not run_id:
        runs.add_skipped(app.db, row.name, "overlap", first=now, last=now, count=1, now=now, trigger=trigger)
        return None
    runs.give_input(app.db, run_id, given)
    return history.get(app.db, run_id)


def event_key(row: TaskRow, trigger: str, event: str | None) -> str | None:
    return f"{trigger}:{row.id}:{event}" if event else None
