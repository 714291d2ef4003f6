"""The snapshots of runs that had no worktree: finding one, its neighbours, and their limit on disk."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.runs.runner import attempt_folder
from runbell.base.errors import RunbellError
from runbell.base.files import discard_tree
from runbell.base.git import Git
from runbell.base.home import Home
from runbell.run.branches import committed_to
from runbell.run.folder import DamagedFile
from runbell.run.snapshot import state
from runbell.run.snapshot.state import Snapshot
from runbell.run.spec import Result
from runbell.store import history
from runbell.store.history import Run

MOST_MB_FOR_A_TASK = 500


def snapshot_of(home: Home, run: Run) -> Snapshot:
    """Of a run that has ended. Raises to say why there is none."""
    if snapshot := state.load(attempt_folder(home, run)):
        return snapshot
    if run.worker:
        raise RunbellError(
            f"Run {run.id} ran on a worker, where only a worktree's changes are recorded. "
            "Set `worktree: true`."
        )
    if run.facts.get("changes"):
        raise RunbellError(f"The snapshot of run {run.id} has been pruned, as logs are.")
    if run.facts.get("checkout"):
        raise RunbellError(f"Run {run.id} changed nothing that git does not ignore.")
    if note := next((note for note in run.note_list if note.startswith(state.NO_SNAPSHOT)), None):
        raise RunbellError(note.replace("It", f"Run {run.id}", 1))
    raise RunbellError(
        f"Run {run.id} had no worktree and no snapshot, so no changes were recorded. "
        "A snapshot is taken when a run starts that may write in a git checkout, other than your home."
    )


def trees_of(home: Home, run: Run) -> tuple[Git, str, str]:
    """Its files before and after, and the git that has them, also once the checkout is gone."""
    from runbell.run.snapshot.store import Store

    snapshot, path = snapshot_of(home, run), state.folder_of(attempt_folder(home, run))
    if not snapshot.change:
        raise RunbellError(f"The snapshot of run {run.id} was never finished.")
    git = Git(path, Store(path, snapshot, os.environ).alone.env, path)
    return git, snapshot.change.before.tree, snapshot.change.after.tree


def in_checkout(app: App, top: str, others: list[Run]) -> dict[Run, Snapshot]:
    """Those of them that are at work there, or have changed something there."""
    found = {}
    for run in others:
        with suppress(DamagedFile, OSError):
            if (snapshot := state.load(attempt_folder(app.home, run))) and snapshot.repository.top == top:
                found[run] = snapshot
    return found


def among_neighbours(app: App, run: Run, result: Result) -> Result:
    """`result`, in the light of the runs that were at work in its repository's checkout meanwhile."""
    details, notes = result.details, result.notes
    top = details.origin.repository if details.origin else details.checkout
    if not top or not (details.other_branches or (details.checkout and details.changes)):
        return result
    at_work = history.at_work_between(app.db, result.started_at or 0, result.finished_at)
    if not (others := in_checkout(app, top, [each for each in at_work if each.id != run.id])):
        return result
    if details.checkout and details.changes:
        names = ", ".join(f"{each.id} ({each.task})" for each in others)
        notes = [*notes, f"Its changes may include those of run {names}, at work in the same checkout."]
    for theirs in {str(snapshot.head) for snapshot in others.values()}:  # commits there are no news
        if told := [note for note in notes if committed_to(theirs) in note]:
            notes = [note for note in notes if note not in told]
            details = replace(details, other_branches=tuple(n for n in details.other_branches if n != theirs))
    return replace(result, notes=notes, details=details)


def prune(app: App, newest: Run) -> None:
    """A script that rewrites a large file every minute must not fill the disk."""
    room, kept = MOST_MB_FOR_A_TASK * 1024**2, app.settings.config.keep_runs
    if _size_of(state.folder_of(attempt_folder(app.home, newest))) * kept < room:
        return  # all that are kept could be this large
    for run in history.attempted(app.db, newest.task, kept):
        if run.finished_at is not None:
            folder = state.folder_of(attempt_folder(app.home, run))
            if (room := room - _size_of(folder)) < 0:
                discard_tree(folder)


def _size_of(folder: Path) -> int:
    return sum(pack.stat().st_size for pack in folder.glob("objects/pack/*.pack"))
