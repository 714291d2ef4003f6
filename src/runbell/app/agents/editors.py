"""VS Code windows: keeping their list, and what it means for runs and for their view of the tasks."""

import psutil

from runbell.app.context import App
from runbell.base.errors import BadInput, NotFound
from runbell.base.home import expand_path
from runbell.base.vocabulary import Reason
from runbell.engines.vscode.windows import Process, Window, Windows
from runbell.store import history, task_rows
from runbell.store.history import Run
from runbell.task.engines import EDITORS

_KEEP_CLOSED_SECONDS = 3600


def process_of(pid: int) -> Process:
    try:
        return Process.of(pid)
    except psutil.Error:
        fix = "The editor and the daemon must run on one machine, and not in separate containers."
        raise BadInput(f"The daemon sees no process {pid}. {fix}") from None


def register(app: App, window: Window) -> None:
    windows = Windows(app.home)
    windows.save(window)
    windows.prune(window.heard_at - _KEEP_CLOSED_SECONDS)


def find(app: App, window_id: str) -> Window:
    if not (window := Windows(app.home).get(window_id)):
        raise NotFound("No such window is connected. Register it first.")
    return window


def lacks_window(app: App, run: Run) -> bool:
    row = task_rows.get(app.db, run.task)
    return not Windows(app.home).serving(expand_path(row.parsed.cwd) if row and row.parsed.cwd else None)


def waits_for(app: App, run: Run) -> Reason | None:
    """One prompt at a time in all windows together, since they share the setting that holds the effort."""
    if lacks_window(app, run):
        return Reason.EDITOR
    return Reason.BUSY if is_chat_in_use(app) else None


def is_chat_in_use(app: App) -> bool:
    return any(run.engine in EDITORS for run in history.running(app.db))
