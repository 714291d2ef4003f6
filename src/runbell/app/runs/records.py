"""Reading what a run left in its folders."""

from collections.abc import Iterator

from runbell.app.context import App
from runbell.app.runs.runner import attempt_folder
from runbell.base.errors import NotFound
from runbell.base.vocabulary import GOOD, Status
from runbell.engines.events import Event, Note, Session, Spent
from runbell.run.folder import RunFolder
from runbell.run.recording.logs import EventReader
from runbell.store.history import Run


def folders_of(app: App, run: Run) -> list[RunFolder]:
    return [attempt_folder(app.home, run, attempt) for attempt in range(1, run.attempt + 1)]


def require_logs(app: App, run: Run) -> None:
    if run.attempt and not attempt_folder(app.home, run).path.exists():
        raise NotFound(f"The logs of run {run.id} have been pruned. `runbell show {run.id}` has its answer.")


def events_of(app: App, run: Run) -> Iterator[Event]:
    return (event for folder in folders_of(app, run) for event in EventReader(folder).read())


def raw_logs(app: App, run: Run) -> Iterator[str]:
    for log in (log for folder in folders_of(app, run) for log in (folder.stdout, folder.stderr)):
        if log.exists():
            yield log.read_text(encoding="utf-8", errors="replace")


def prompt_went_out(app: App, run: Run) -> bool | None:
    """None when nothing proves either."""
    if run.status in GOOD:
        return True
    if any(not isinstance(event, Session | Note | Spent) for event in events_of(app, run)):
        return True
    return (
        False if run.status in (Status.PENDING, Status.SKIPPED, Status.BLOCKED) or not run.attempt else None
    )
