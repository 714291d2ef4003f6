"""A run whose worker has gone silent: `unknown` for now, and corrected if the worker returns."""

from datetime import timedelta

from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.runs import results
from runbell.app.runs.runner import attempt_folder
from runbell.base.errors import RunbellError
from runbell.base.vocabulary import Setback, Status
from runbell.run.details import Details
from runbell.run.spec import Result
from runbell.store import history, workers
from runbell.store.database import transaction
from runbell.store.history import Run
from runbell.timing.durations import describe_duration


def give_up(app: App, run: Run, name: str, now: float) -> None:
    grace = describe_duration(timedelta(seconds=app.settings.config.cluster.lost_after_seconds))
    error = (
        f"The worker {name} has not answered for {grace}. The run may still be going, so it is not tried "
        "again. This is corrected if the worker returns."
    )
    lost = Result(
        status=Status.UNKNOWN,
        error=error,
        started_at=run.started_at,
        finished_at=now,
        details=Details(worker=name),
    )
    with transaction(app.db):
        current = history.get(app.db, run.id)
        if current and (current.status, current.attempt) == (Status.RUNNING, run.attempt):
            results.finish(app, current, lost, now)
            workers.set_lost(app.db, current, True)


def cancel_if_lost(app: App, run: Run) -> None:
    """Raises if it was lost, since nothing has been stopped yet."""
    if any(lost.id == run.id for lost, _ in workers.awaited(app.db)):
        attempt_folder(app.home, run).request_cancel()
        raise RunbellError(f"Run {run.id} is out of reach. It will be cancelled when its worker returns.")


def correct(app: App, run: Run, result: Result, now: float) -> None:
    """Does nothing unless the run was given up on."""
    with transaction(app.db):
        if not (lost := history.get(app.db, run.id)) or not workers.set_lost(app.db, lost, False):
            return
        if result.retry in (Setback.NEVER_STARTED, Setback.NO_WORKER):
            error = "It never began, since its worker was away."
            result = Result(status=Status.CANCELLED, error=error, finished_at=now, details=result.details)
            results.refund(app, lost)
        workers.uncount(app.db, lost)
        note = "It was `unknown` until its worker returned."
        results.finish(app, lost, replace(result, notes=[*result.notes, note]), now)
