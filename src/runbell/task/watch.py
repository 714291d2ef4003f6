"""How a `watch` fits with where its task may work."""

import os
from pathlib import Path

from runbell.base.home import expand_path
from runbell.task.engines import is_guarded
from runbell.task.model import Task


def watch_starts_elsewhere(task: Task) -> str | None:
    """Why the command does not start in `cwd`, as a sentence."""
    if not (task.watch and task.watch.command):
        return None
    start = "The `watch` command starts in an empty folder"
    if task.worker:
        return f"{start} of this machine, since `cwd` is the worker's."
    if task.rules.is_enclosed and task.rules.may_edit and not task.worktree:
        return f"{start}: it is not confined, and runs can plant things in `cwd`. `worktree` avoids that."
    return None


def watch_is_out_of_reach(task: Task, cwd: Path) -> str | None:
    """Watching a file gives a run no right to it."""
    preset = task.rules.preset
    is_kept_in = preset in ("confined", "read_only") or (is_guarded(task.engine) and preset != "full")
    if not (task.watch and task.watch.files and is_kept_in) or task.worker:
        return None
    files, *allowed = (
        Path(os.path.realpath(cwd / expand_path(each)))
        for each in (task.watch.files, ".", *task.rules.allow_dirs)
    )
    if task.worktree and files.is_relative_to(allowed[0]):
        return "`watch.files` are in your checkout, and runs are in a worktree, which may lack them."
    if not any(map(files.is_relative_to, allowed)):
        return "Runs may not open `watch.files`. Name their folder in `cwd` or `permissions.allow_dirs`."
    return None
