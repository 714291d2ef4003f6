"""Starting runs on the dot, by doing a slot's work just before it.

The claim and the dispatch are the ordinary ones, in one transaction that stays open while the supervisors
prepare. It is committed a moment before the slot if nothing that it rests on has changed. Otherwise it is
rolled back, and the slot takes the ordinary way. Other writers wait, so they come after the slot.
"""

import logging
import time

from runbell.app.context import App
from runbell.app.runs.runner import LocalRunner, attempt_folder
from runbell.app.scheduler.claims import claim_due
from runbell.app.scheduler.dispatch import dispatch
from runbell.app.tasks import stamps
from runbell.base.files import stamp
from runbell.store import global_pause, history, task_rows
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
    due = task_rows.due(app.db, slot)
    if any(row.task.worker for row in due):
        return wake_at
    runner.forks.warm()
    runs = min(len(due), app.settings.config.max_concurrent, _MOST_RUNS)
    lead, margin = (base + each * runs for base, each in (_LEAD_SECONDS, _MARGIN_SECONDS))
    if now < slot - lead:
        return min(wake_at, slot - lead)
    if now > slot - margin:
        return wake_at
    try:
        _start_ahead(app, runner, due, slot, margin, up_since)
    except _Overtaken:
        log.info("the runs that were prepared are called off, and their slot is judged again")
        return slot
    # Not at once: the daemon's next round would compete with the starts for the processors.
    time.sleep(margin)
    return slot


def _start_ahead(
    app: App, runner: LocalRunner, due: list[TaskRow], slot: float, margin: float, up_since: float
) -> None:
    with runner.holding(slot), transaction(app.db):
        settings, unfinished = stamp(app.home.config), history.running(app.db)
        claim_due(app, slot)
        dispatch(app, runner, slot, up_since=up_since)
        time.sleep(min(max(slot - margin - time.time(), 0), _WARM_SECONDS))
        names = {row.name for row in due}
        # Besides an edit: a run that has ended and no longer overlaps, or a clock that jumped or slept.
        if (
            settings != stamp(app.home.config)
            or not all(stamps.is_current(app, row.file, row.parsed.stamp) for row in due)
            or any(attempt_folder(app.home, run).result.exists() for run in unfinished if run.task in names)
            or not -2 * margin < time.time() - slot < _WARM_SECONDS
        ):
            raise _Overtaken
