"""The tasks as an editor's window sees them."""

from pathlib import Path

from runbell.app.context import App, View
from runbell.app.views.task_views import task_list
from runbell.base.macos import real_path
from runbell.engines.vscode.windows import Window


def tasks_seen_from(app: App, window: Window, now: float) -> list[View]:
    """Each with its `scope`: `workspace`, `global` without a directory, or `elsewhere`."""
    listed = task_list(app, now)
    private = app.home.work_folders

    def scope_of(task: View) -> str:
        directory = Path(task["cwd"] or task["path"] or private)  # an invalid task has only its file
        if directory.is_relative_to(private) or directory.parent == app.home.tasks:
            return "global"
        real = real_path(directory)
        return "workspace" if any(map(real.is_relative_to, window.folders)) else "elsewhere"

    return [task | {"scope": scope_of(task)} for task in listed]
