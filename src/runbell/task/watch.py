"""Where a `watch` command may safely start."""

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
