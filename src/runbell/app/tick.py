"""One round of the scheduler's work."""

from runbell.app import editing, pausing
from runbell.app.announcing import announce_states
from runbell.app.claiming import claim_due
from runbell.app.context import App
from runbell.app.dispatch import dispatch
from runbell.app.results import collect
from runbell.app.runner import LocalRunner
from runbell.store import history, holiday, limits, tasks

# A supervisor that is killed rings no bell.
_POLL_RUNS_SECONDS = 1


def tick(app: App, runner: LocalRunner, now: float, *, up_since: float) -> float | None:
    """Returns when there will next be something to do, if nothing changes."""
    runner.reap()
    collect(app, now, runner)
    pausing.lift_if_over(app, now)
    claim_due(app, now)
    dispatch(app, runner, now, up_since=up_since)
    announce_states(app, now)
    editing.remove_spent_files(app, now)

    pause = holiday.get(app.db)
    moments = [pause.until if pause else tasks.earliest_slot(app.db)]
    moments += [run.not_before for run in history.pending(app.db) if (run.not_before or 0) > now]
    moments += [limit.until for limit in limits.current(app.db, now)]
    if history.running(app.db):
        moments.append(now + _POLL_RUNS_SECONDS)
    return min((moment for moment in moments if moment is not None), default=None)
