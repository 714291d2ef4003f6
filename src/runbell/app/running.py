"""What people do with runs: start one now, find, follow, cancel and settle them."""

import shlex
import time
from collections.abc import Iterator

from runbell.app import index, losing, results
from runbell.app.context import App
from runbell.app.runner import LocalRunner, attempt_folder
from runbell.base import doorbell
from runbell.base.errors import BadInput, NeedsApproval, NotFound, RunbellError
from runbell.engines.events import Event
from runbell.run.logs import EventReader
from runbell.store import history, runs, tasks
from runbell.store.database import transaction
from runbell.store.history import Run
from runbell.store.tasks import TaskRow
from runbell.task.names import normal_name

_FOLLOW_SECONDS = 0.05
_STOP_PATIENCE_SECONDS = 45


def runnable_row(app: App, name: str, now: float) -> TaskRow:
    row = index.find_row(app, name, now)
    if row.error:
        raise BadInput(row.error)
    if row.needs_approval:
        raise NeedsApproval(row.name)
    if not row.on_host:
        raise BadInput(f"`{row.name}` is for other machines. Add {app.settings.host} to its `hosts`.")
    return row


def run_now(app: App, name: str, now: float, *, keep: bool = False) -> Run:
    """A run that is already pending is hurried instead: there is never a second copy."""
    from runbell.app import guards, timers

    guards.permit(app)
    asked = runnable_row(app, name, now)
    name = asked.name
    guards.admit(app, name, asked.task)
    results.collect(app, now)
    with transaction(app.db):
        if running := history.running_of(app.db, name):
            raise RunbellError(
                f"`{name}` is already running (run {running.id}). "
                f"Follow it with `runbell logs -f {running.id}`."
            )
        if pending := history.pending_of(app.db, name):
            runs.force(app.db, pending)
        elif row := tasks.get(app.db, name):
            runs.add_pending(app.db, name, trigger="manual", scheduled_at=now, not_before=now)
            timers.after_manual_run(app, row, now, keep=keep)
            tasks.save(app.db, row)
        if not (run := history.pending_of(app.db, name)):
            raise NotFound(f"`{name}` was deleted just now.")
    return run


def find_run(app: App, reference: str, now: float, *, prefer_started: bool = False) -> Run:
    """`reference` is a run's id, or a task's name for its latest run."""
    results.collect(app, now)
    name = normal_name(reference)
    is_id = name.isascii() and name.isdecimal() and len(name) < 18
    if is_id and (run := history.get(app.db, int(name))):
        return run
    preferred = prefer_started and (
        history.unfinished_of(app.db, name) or history.latest_started(app.db, name)
    )
    if run := preferred or history.latest(app.db, name):
        return run
    if is_id and not tasks.get(app.db, name):
        raise NotFound(f"There is no run {name}. `runbell runs` shows the runs.")
    name = index.find_row(app, name, now).name
    if run := history.latest(app.db, name):
        return run
    typed = shlex.quote(name)
    raise NotFound(
        f"`{name}` has not run yet. `runbell run {typed}` starts it; `runbell why {typed}` says when it will."
    )


def cancel(app: App, run_id: int, now: float) -> bool:
    """False when it had already ended. A started run ends when its supervisor says so."""
    from runbell.app import guards

    if target := history.get(app.db, run_id):
        guards.admit(app, target.task, ends_it=True)
    with transaction(app.db):
        run = history.get(app.db, run_id)
        if not run or not (runs.cancel_pending(app.db, run, now=now) or runs.request_cancel(app.db, run)):
            return False
    if run.status == "running":
        LocalRunner(app.home).cancel(run)
    doorbell.ring(app.home.doorbell)
    return True


def wait_for_end(app: App, run: Run, seconds: float = _STOP_PATIENCE_SECONDS) -> Run:
    """Returns it unfinished when the time is up."""
    deadline = time.monotonic() + seconds
    while True:
        results.collect(app, time.time())
        run = history.get(app.db, run.id) or run
        if run.finished_at is not None or time.monotonic() > deadline:
            return run
        time.sleep(_FOLLOW_SECONDS)


def follow(app: App, run: Run) -> Iterator[Event | Run]:
    """The run's events from the first, and the run itself whenever it changes, until it has ended."""
    readers: dict[int, EventReader] = {}
    shown = None
    while True:
        if run != shown and run.finished_at is None:
            yield (shown := run)
        for attempt in range(len(readers) or 1, run.attempt + 1):
            yield from readers.setdefault(attempt, EventReader(attempt_folder(app.home, run, attempt))).read()
        if run.finished_at is not None:
            yield run
            return
        time.sleep(_FOLLOW_SECONDS)
        results.collect(app, time.time())
        # A skipped run is folded into the streak before it.
        if not (current := history.get(app.db, run.id) or history.before(app.db, run)):
            raise NotFound(f"Run {run.id} has been forgotten.")
        run = current


def asking(app: App) -> list[Run]:
    """The missed runs that wait for a person to say run or skip."""
    return [run for run in history.pending(app.db) if run.reason == "missed"]


def settle_missed(app: App, reference: str | None, now: float, *, run_it: bool) -> list[Run]:
    """Settle the one that `reference` names, or all."""
    from runbell.app import guards

    guards.require_person(app, "settle missed runs")
    with transaction(app.db):
        chosen = [run for run in asking(app) if reference in (None, run.task, str(run.id))]
        if reference and not chosen:
            raise NotFound(f"`{reference}` is not a missed run that asks. `runbell missed` shows those.")
        for run in chosen:
            if run_it:
                runs.force(app.db, run)
            else:
                runs.skip(app.db, run, "missed", now=now)
    return chosen


def cancel_and_wait(app: App, reference: str, now: float) -> Run:
    found = find_run(app, reference, now, prefer_started=True)
    if not cancel(app, found.id, now):
        losing.cancel_if_lost(app, found)
        raise RunbellError(f"Run {found.id} of {found.task} has already ended ({found.status}).")
    return wait_for_end(app, found)
