"""Accepting events: what starts a run, other than a slot."""

import re

from runbell.app.context import App
from runbell.app.runs.announcements import post, recipients
from runbell.base.vocabulary import Reason, State, Trigger
from runbell.store import global_pause, history, runs
from runbell.store.history import Input, Run
from runbell.store.task_rows import TaskRow

MAX_INPUT_BYTES = 2 * 1024**2
LONGEST_QUEUE = 10_000
QUEUE_IS_FULL = f"Its queue is full, with {LONGEST_QUEUE:,} events."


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
        was_approved = row.progress.anchor is not None
        is_open = was_approved and row.parsed.enabled and row.parsed.on_host and not row.used_up
    return None if is_open else f"The task is {row.state.replace('needs_', 'waiting for ')}."


def fault_in(given: Input) -> str | None:
    # The name goes into the prompt unfenced, and a signature does not cover it.
    if not re.fullmatch(r"[\w.:-]{0,64}", given.event, re.ASCII):
        return "An event's name is one word of up to 64 letters, digits and `_.:-`, such as pull_request."
    try:
        size = len(given.text.encode())
    except UnicodeEncodeError:
        return "The input must be UTF-8 text."
    return "The input is larger than the limit of 2 MB. Give less." if size > MAX_INPUT_BYTES else None


def add_run(
    app: App, row: TaskRow, trigger: Trigger, event: str | None, given: Input, now: float
) -> Run | None:
    """Accept an event, in the caller's transaction and if `why_closed` has no objection.

    An `event` that has had its run gets that one. None when there is no room, which the history then says.
    """
    key = event_key(row, trigger, event)
    if key and (earlier := history.with_trigger_key(app.db, key)):
        return earlier
    queued = row.task.overlap == "queue" or trigger == Trigger.MANUAL
    if queued and history.queue_length(app.db, row.name) >= LONGEST_QUEUE:
        _refuse(app, row, trigger, now)
        return None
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


def _refuse(app: App, row: TaskRow, trigger: Trigger, now: float) -> None:
    """A day's refusals are one row and one notice, so that a flood does not push out the history."""
    advice = f"{QUEUE_IS_FULL} See what holds it up: runbell why {row.name}"
    key = f"full:{row.id}:{int(now // 86400)}"
    if runs.count_refusal(app.db, row.name, trigger, key, now=now, error=advice) == 1:
        post(app, recipients(app, row), row.name, "block", f"{row.name} refuses events", advice, now)


def event_key(row: TaskRow, trigger: Trigger, event: str | None) -> str | None:
    return f"{trigger}:{row.id}:{event}" if event else None
