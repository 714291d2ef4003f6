"""Starting runs on the dot, by doing a slot's work just before it.

The claim and the dispatch are the ordinary ones, but the supervisors only prepare, and wait at a gate. That
opens a moment before the slot if nothing that the runs rest on has changed. Otherwise the claims are taken
back, and the slot takes the ordinary way. No transaction is open while anything waits.
"""

import logging
import time

from runbell.app.context import App
from runbell.app.runs.results import refund
from runbell.app.runs.runner import LocalRunner
from runbell.app.scheduler.claims import claim_due
from runbell.app.scheduler.dispatch import dispatch
from runbell.app.tasks import cursors, stamps
from runbell.base.files import stamp
from runbell.base.vocabulary import Trigger
from runbell.store import global_pause, history, runs, task_rows
from runbell.store.database import transaction
from runbell.store.task_rows import TaskRow

# The longest lead, the daemon's longest sleep, and the time that the fork server takes to load.
_WARM_SECONDS = 13.0
# Time for supervisors to get ready, and for their starts to reach the disk: a base, and more for each run.
_LEAD_SECONDS, _MARGIN_SECONDS = (0.3, 0.03), (0.06, 0.004)
_MOST_RUNS = 250

log = logging.getLogger(__name__)


class _Overtaken(Exception):
    """Something changed on which the prepared runs depend."""


def meet_next_slot(app: App, runner: LocalRunner, wake_at: float | None, *, up_since: float) -> float | None:
    """Follows a tick, which asked to be woken at `wake_at`. Returns when to wake instead."""
    slot, now = task_rows.earliest_slot(app.db), time.time()
    is_near = slot and now < slot < now + _WARM_SECONDS
    if not (runner.forks and wake_at and slot and is_near) or global_pause.get(app.db):
        return wake_at
    if not (due := _certain(app, slot)):
        return wake_at
    runner.forks.warm()
    count = min(len(due), app.settings.config.max_concurrent, _MOST_RUNS)
    lead, margin = (base + each * count for base, each in (_LEAD_SECONDS, _MARGIN_SECONDS))
    if now < slot - lead:
        return min(wake_at, slot - lead)
    if now > slot - margin:
        return wake_at
    try:
        _start_ahead(app, runner, due, slot, margin, up_since)
    except _Overtaken:
        log.info("the runs that were prepared are called off, and their slot is judged again")
        for row in due:
            _take_back(app, row.name, slot)
    return min(wake_at, slot)


def _certain(app: App, slot: float) -> list[TaskRow]:
    """The due tasks whose start depends neither on another machine nor on when a run of their file ends."""
    due = task_rows.due(app.db, slot)
    busy = {run.task for run in (*history.running(app.db), *history.pending(app.db))}
    unsure = {row.file for row in due if row.name in busy or row.parsed.continuous or row.task.worker}
    return [row for row in due if row.file not in unsure]


def _start_ahead(
    app: App, runner: LocalRunner, due: list[TaskRow], slot: float, margin: float, up_since: float
) -> None:
    with runner.holding(slot):
        names, settings = [row.name for row in due], stamp(app.home.config)
        claim_due(app, slot, names)
        dispatch(app, runner, slot, up_since=up_since, tasks=set(names))
        time.sleep(min(max(slot - margin - time.time(), 0), _WARM_SECONDS))
        # Besides an edit or a pause: a clock that jumped or slept.
        if (
            settings != stamp(app.home.config)
            or not all(stamps.is_current(app, row.file, row.parsed.stamp) for row in due)
            or global_pause.get(app.db)
            or not -2 * margin < time.time() - slot < _WARM_SECONDS
        ):
            raise _Overtaken


def _take_back(app: App, name: str, slot: float) -> None:
    """Safe only because no gate was opened, and so nothing has started."""
    with transaction(app.db):
        row = task_rows.get(app.db, name)
        # An edit after the slot has moved the cursor on. The run then stays, and gets another attempt.
        if row and (row.progress.cursor or 0) > slot:
            return
        for run in filter(None, (history.pending_of(app.db, name), history.running_of(app.db, name))):
            if (
                (run.trigger, run.scheduled_at) != (Trigger.SCHEDULE, slot)
                or run.forced
                or run.cancel_requested
            ):
                continue
            refund(app, run)
            runs.take_back(app.db, run)
            # An edit of the schedule has already put the cursor where it belongs.
            if (row := task_rows.get(app.db, name)) and row.progress.cursor == slot:
                cursors.move_to_first_from(row, slot, time.time())
                task_rows.save(app.db, row)
