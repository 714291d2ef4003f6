"""A continued branch as a whole, for `diff`, `apply` and `move`."""

import os
import time
from pathlib import Path

from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.runs.changes import details_of, known_base
from runbell.app.runs.moved_projects import found_again
from runbell.base.errors import RunbellError
from runbell.base.git import Git, listed
from runbell.run.details import Origin
from runbell.run.worktree.continued import ContinuedBranch
from runbell.run.worktree.merging import is_taken
from runbell.store import history
from runbell.store.database import to_json
from runbell.store.history import Run


def whole_branch(app: App, task: str) -> Run | None:
    """The last good step, as if it had made all that is not yet taken. None if there has been none."""
    if not (last := history.latest_good_step(app.db, task)):
        return None
    details = details_of(last := found_again(app, last, time.time()))
    assert details.origin
    assert details.step
    git = _git(details.origin)
    branch, base = ContinuedBranch(git, task), known_base(git, details.origin)
    if not (whole := branch.gather(base, details.origin.remote)):
        # Unless it has been taken, a person has deleted it.
        commit = last.commit_hash if is_taken(git, str(last.commit_hash), base) else None
        unchanged = replace(details, step=replace(details.step, start=commit or base))
        return replace(last, commit_hash=commit, details=to_json(unchanged))
    if whole.conflicts:
        raise RunbellError(
            f"What a person added to {branch.name} conflicts with its steps in {listed(whole.conflicts)}. "
            f"`runbell run` has the agent settle that, or merge {branch.waiting} or its pull request into it."
        )
    step = replace(details.step, start=branch.untaken_from(whole.commit, base))
    origin = replace(details.origin, base_commit=git.maybe("merge-base", whole.commit, base) or base)
    details = replace(details, step=step, origin=origin)
    return replace(last, branch=branch.name, commit_hash=whole.commit, details=to_json(details))


def repository_to_rename_in(app: App, task: str) -> str | None:
    """For a task that is about to move, since the branch is named for it."""
    if history.running_of(app.db, task):
        raise RunbellError(
            f"A step of `{task}` is running. Disable the task, and move it once that has ended."
        )
    last = history.latest_good_step(app.db, task)
    origin = details_of(found_again(app, last, time.time())).origin if last else None
    return origin.repository if origin and os.path.isdir(origin.repository) else None


def _git(origin: Origin) -> Git:
    return Git(Path(origin.repository), os.environ).with_identity()
