"""Taking back what a run changed in the person's own checkout."""

import os
from typing import NamedTuple

from filelock import FileLock

from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.runs import snapshots
from runbell.app.runs.changes import details_of
from runbell.app.runs.runner import attempt_folder
from runbell.base.clock import iso
from runbell.base.errors import RunbellError
from runbell.run.snapshot.undoing import HalfDone, reverse
from runbell.store import history, runs
from runbell.store.history import Run


class Undone(NamedTuple):
    checkout: str
    undone: bool  # false when it was the undo that was taken back
    warnings: list[str]


def undo(app: App, run: Run, now: float) -> Undone:
    """Of a run that is undone already, it takes back the undo."""
    authority.admit(app, Action.UNDO)
    if (details := details_of(run)).origin:
        taken_in = " `git revert` takes back what you applied." if details.applied else ""
        raise RunbellError(
            f"Run {run.id} had a worktree, so it left your checkout alone. "
            f"`runbell forget {run.id}` removes its branch.{taken_in}"
        )
    with FileLock(app.home.edit_lock):
        snapshot = snapshots.snapshot_of(app.home, run)
        try:
            others = snapshots.in_checkout(app, snapshot.repository.top, history.running(app.db))
            if other := next(iter(others), None):
                raise RunbellError(f"run {other.id} is at work in that checkout. Wait for it, or cancel it.")
            remarks = reverse(attempt_folder(app.home, run), snapshot, os.environ)
        except HalfDone:
            raise
        except (RunbellError, OSError) as error:
            raise RunbellError(f"Nothing was changed: {error}") from None
        is_undone = bool(snapshot.undone_by)
        runs.add_detail(app.db, run, "undone", iso(now, app.settings.zone) if is_undone else None)
    return Undone(str(details.checkout), is_undone, remarks)
