"""Turning due slots into pending runs: one synced transaction moves a cursor and inserts its run."""

import random

from runbell.app.context import App
from runbell.app.faults import is_of_the_home
from runbell.app.tasks import cursors, index
from runbell.base.clock import from_epoch
from runbell.base.vocabulary import Reason, Status, Trigger
from runbell.store import global_pause, history, runs, task_rows
from runbell.store.database import transaction
from runbell.store.task_rows import TaskRow
from runbell.task.timing import policy_of
from runbell.timing.decide import GRACE, UNJUDGED, decide

# Without it, an `only_if` that says no would be asked without pause, and a cancel would seem to do nothing.
_REST_SECONDS = 60
# Tasks in one transaction, for which every other writer waits.
_AT_A_TIME = 20


def claim_due(app: App, now: float, names: list[str] | None = None) -> None:
    """Of these tasks, or of all."""
    if global_pause.get(app.db) or not (due := task_rows.due(app.db, now, names)):
        return
    # The watcher may be a moment behind, and an edited file must not fire on its old schedule.
    index.refresh(app, now, {row.file for row in due})
    names = [row.name for row in task_rows.due(app.db, now, names)]
    for first in range(0, len(names), _AT_A_TIME):
        with transaction(app.db):
            if global_pause.get(app.db):
                return
            for row in task_rows.due(app.db, now, names[first : first + _AT_A_TIME]):
                _claim_alone(app, row, now)


def _claim_alone(app: App, row: TaskRow, now: float) -> None:
    try:
        with transaction(app.db):
            (_claim_step if row.parsed.continuous else _claim)(app, row.copy(), now)
    except Exception as error:  # one task's fault must not stop the others
        if is_of_the_home(error):
            raise
        fault = f"{row.file}: could not be scheduled: {error!r}. Save it again to retry."
        row.parsed.error, row.parsed.changed_at = fault, now
        row.drop_damaged_definition()
        task_rows.save(app.db, row)


def _claim_step(app: App, row: TaskRow, now: float) -> None:
    """It is queued, so that it waits out a daily limit, a pause or a block, and is never missed."""
    earliest = now
    if (last := history.latest(app.db, row.name)) and last.finished_at:
        rest = _REST_SECONDS if last.status == Status.CANCELLED or last.reason == Reason.ONLY_IF else 0
        jitter = (
            policy_of(row.task, row.parsed.zone).jitter.total_seconds() * random.Random(last.key).random()
        )
        earliest = max(now, min(last.finished_at, now) + rest + jitter)
    cursors.move_to_first_from(row, earliest, now)
    if row.progress.next_at and row.progress.next_at <= now:
        runs.add_pending(
            app.db, row.name, trigger=Trigger.SCHEDULE, scheduled_at=now, not_before=now, queued=True
        )
    task_rows.save(app.db, row)


def _claim(app: App, row: TaskRow, now: float) -> None:
    assert row.progress.cursor is not None
    pending = history.pending_of(app.db, row.name)
    # A run that only waits for a person's answer, or was slept through, gives way to a newer slot.
    if pending and _was_missed(pending, now):
        runs.skip(app.db, pending, Reason.MISSED, now=now)
        pending = None
    running = history.running_of(app.db, row.name)
    decision = decide(
        cursors.timetable(row, now),
        policy_of(row.task, row.parsed.zone),
        from_epoch(row.progress.cursor),
        now=from_epoch(now),
        running=bool(running and not running.reply_to),  # a slot waits for a reply, which must not cost it
        waiting=bool(pending),
        draw=random.random(),
    )
    if decision:
        slot = decision.slot.timestamp()
        if decision.missed:
            cursors.record_skipped(app, row.name, Reason.MISSED, decision.missed, now)
        if decision.not_before:
            runs.add_pending(
                app.db,
                row.name,
                trigger=Trigger.SCHEDULE,
                trigger_key=f"slot:{row.id}:{slot}",
                scheduled_at=slot,
                not_before=decision.not_before.timestamp(),
                reason=Reason.JITTER if decision.not_before > decision.slot else None,
            )
        else:
            runs.add_skipped(app.db, row.name, Reason.OVERLAP, first=slot, last=slot, count=1, now=now)
    cursors.move_cursor(row, decision.slot.timestamp() if decision else row.progress.cursor, now)
    task_rows.save(app.db, row)


def _was_missed(run: history.Run, now: float) -> bool:
    lateness = from_epoch(now) - from_epoch(run.not_before or run.scheduled_at)
    return not run.forced and run.reason in UNJUDGED and lateness > GRACE
