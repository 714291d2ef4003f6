"""One round of the scheduler's work."""

import time

from filelock import FileLock, Timeout

from runbell.app.context import App
from runbell.app.edits import authority, task_edits
from runbell.app.edits.authority import Action
from runbell.app.runs import budgets
from runbell.app.runs.announcements import announce_loosening, announce_states
from runbell.app.runs.results import collect
from runbell.app.runs.round_ends import end_rounds
from runbell.app.runs.runner import START_TIMEOUT_SECONDS, LocalRunner
from runbell.app.scheduler.claims import claim_due
from runbell.app.scheduler.dispatch import dispatch
from runbell.app.tasks import index, pauses
from runbell.base import doorbell
from runbell.store import global_pause, history, limits, task_rows
from runbell.store.history import Run

# A supervisor that is killed rings no bell.
_POLL_RUNS_SECONDS = 1


def tick(app: App, runner: LocalRunner, now: float, *, up_since: float) -> float | None:
    """Returns when there will next be something to do, if nothing changes."""
    runner.reap()
    collect(app, now, runner)
    budgets.warn_running(app, now)
    pauses.lift_if_over(app, now)
    claim_due(app, now)
    dispatch(app, runner, now, up_since=up_since)
    end_rounds(app, now)
    announce_states(app, now)
    announce_loosening(app, now)
    task_edits.remove_spent_files(app, now)

    pause = global_pause.get(app.db)
    moments = [pause.until if pause else task_rows.earliest_slot(app.db)]
    moments += [run.not_before for run in history.pending(app.db) if (run.not_before or 0) > now]
    moments += [limit.until for limit in limits.current(app.db, now)]
    if history.running(app.db):
        moments.append(now + _POLL_RUNS_SECONDS)
    return min((moment for moment in moments if moment is not None), default=None)


def tick_once(app: App) -> list[Run] | None:
    """The runs that it started, which go on by themselves. None when a daemon has that job."""
    authority.permit(app, Action.ADMINISTER)
    try:
        with FileLock(app.home.daemon_lock, timeout=0):
            index.refresh(app, now := time.time())
            before = {run.id for run in history.running(app.db)}
            tick(app, LocalRunner(app.home, START_TIMEOUT_SECONDS), now, up_since=now)
            return [run for run in history.running(app.db) if run.id not in before]
    except Timeout:
        doorbell.ring(app.home.doorbell)
        return None
