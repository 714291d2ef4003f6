"""Finding a run, and following it to its end."""

import shlex
import time
from collections.abc import Iterator

from runbell.app.context import App
from runbell.app.runs import results
from runbell.app.runs.moved_projects import found_again
from runbell.app.runs.runner import attempt_folder
from runbell.app.tasks import index
from runbell.base.clock import awake_seconds
from runbell.base.errors import NotFound
from runbell.base.vocabulary import Reason
from runbell.engines.events import Event
from runbell.run.recording.logs import EventReader
from runbell.store import history, task_rows
from runbell.store.history import Run
from runbell.task.names import normal_name

_FOLLOW_SECONDS = 0.05
_RECLAIM_SECONDS = 10
_STOP_TIMEOUT_SECONDS = 45


def find_run(app: App, reference: str, now: float, *, prefer_started: bool = False) -> Run:
    """`reference` is a run's id, or a task's name for its latest run."""
    results.collect(app, now)
    return found_again(app, _named(app, reference, now, prefer_started=prefer_started), now)


def _named(app: App, reference: str, now: float, *, prefer_started: bool) -> Run:
    name = normal_name(reference)
    is_id = name.isascii() and name.isdecimal() and len(name) < 18
    if is_id and (run := history.get(app.db, int(name))):
        return run
    if run := (prefer_started and _current(app, name)) or history.latest(app.db, name):
        return run
    if is_id and not task_rows.get(app.db, name):
        raise NotFound(f"There is no run {name}. `runbell runs` shows the runs.")
    name = index.find_row(app, name, now).name
    if run := history.latest(app.db, name):
        return run
    typed = shlex.quote(name)
    raise NotFound(
        f"`{name}` has not run yet. `runbell run {typed}` starts it; `runbell why {typed}` says when it will."
    )


def _current(app: App, name: str) -> Run | None:
    """A queue may wait for days, and must not hide the run before it."""
    run = history.unfinished_of(app.db, name)
    return run if run and not run.is_waiting_event else history.latest_started(app.db, name)


def find_changes(app: App, reference: str, now: float) -> Run:
    """As `find_run`, but the name of a task with `worktree.continue` stands for its whole branch."""
    found = find_run(app, reference, now, prefer_started=True)
    task = task_rows.task_of(app.db, found.task)
    if reference == str(found.id) or (task and not task.continues_branch):
        return found
    from runbell.app.runs.continued import whole_branch

    if whole := whole_branch(app, found.task):
        return whole
    if task:
        raise NotFound(f"`{found.task}` has no good step with changes yet. `runbell runs` shows its steps.")
    return found


def wait_for_end(app: App, run: Run, seconds: float = _STOP_TIMEOUT_SECONDS) -> Run:
    """Returns it unfinished when the time is up."""
    deadline = awake_seconds() + seconds
    while True:
        results.collect(app, time.time())
        run = history.get(app.db, run.id) or run
        if run.finished_at is not None or awake_seconds() > deadline:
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
        if not (current := history.get(app.db, run.id)):
            current, readers = _in_place_of(app, run), {}
        run = current


def _in_place_of(app: App, gone: Run) -> Run:
    """A skipped run is folded into the streak before it. One that was prepared early may be claimed anew."""
    deadline = awake_seconds() + _RECLAIM_SECONDS
    while awake_seconds() < deadline:
        for run in filter(None, (history.before(app.db, gone), history.latest(app.db, gone.task))):
            if run.scheduled_at <= gone.scheduled_at <= (run.last_scheduled_at or run.scheduled_at):
                return run
        time.sleep(_FOLLOW_SECONDS)
    raise NotFound(f"Run {gone.id} has been forgotten.")


def asking(app: App) -> list[Run]:
    """The missed runs that wait for a person to say run or skip."""
    return [run for run in history.pending(app.db) if run.reason == Reason.MISSED]
