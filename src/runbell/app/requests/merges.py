"""Taking a run's changes: all of them or none into the person's current branch, or as a pull request."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.runs.changes import Changes, details_of, in_a_checkout, sound_changes_of, turns_with_changes
from runbell.app.runs.continued import known_base, whole_branch
from runbell.app.runs.replying import answers_before
from runbell.base.environment import read_env_file
from runbell.base.errors import RunbellError
from runbell.base.git import Git, ToolFailed, listed
from runbell.run import pull_request
from runbell.run.worktree.base import choose_base
from runbell.run.worktree.continued import ContinuedBranch
from runbell.run.worktree.merging import is_taken, join
from runbell.run.worktree.state import commit_subject
from runbell.store import conversations, history, runs
from runbell.store.history import Run

_UNDER_WAY = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}


class Applied(NamedTuple):
    repository: str
    branch: str
    commit: str
    was_there_already: bool


def apply_and_record(app: App, run: Run) -> Applied:
    authority.admit(app, Action.APPLY)
    run = turns_with_changes(app, run)[-1]
    applied = apply(run, [turn for turn in conversations.turns(app.db, run) if turn.id < run.id])
    runs.add_detail(app.db, run, "applied", applied.commit)
    return applied


def apply(run: Run, earlier_turns: Sequence[Run] = ()) -> Applied:
    changes = in_a_checkout(run, sound_changes_of(run))
    git = changes.git.with_identity()
    try:
        branch, head = _clean_branch(git), git.commit_of("HEAD")
        changes = _without_those_taken(changes, earlier_turns, head) if head else changes
        if head and git.is_ancestor(changes.commit, head):
            tip = head
        elif head and details_of(run).step:
            tip = _with_steps(run, changes._replace(git=git), head, branch)
        elif head in (None, changes.origin.base_commit):
            tip = changes.commit
        else:
            tip = _replayed(run, changes._replace(git=git), str(head), branch)
        if tip != head:
            git(
                "merge", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", tip
            )
    except RunbellError as error:
        raise RunbellError(f"Nothing was changed: {error}") from None
    return Applied(str(git.cwd), branch, tip, tip == head)


def _without_those_taken(changes: Changes, earlier_turns: Sequence[Run], head: str) -> Changes:
    """Brought in a second time, an earlier turn's changes would conflict with a reply that reworks them."""
    for turn in reversed(earlier_turns):
        commit = turn.commit_hash
        is_taken = commit and changes.git.is_ancestor(turn.facts.get("applied") or commit, head)
        if commit and is_taken and changes.git.is_ancestor(commit, changes.commit):
            return changes._replace(origin=replace(changes.origin, base_commit=commit))
    return changes


def _with_steps(run: Run, changes: Changes, head: str, branch: str) -> str:
    """All up to this one, since each rests on those before it."""
    git, origin, commit = changes
    if is_taken(git, commit, head):
        return head
    start = ContinuedBranch(git, run.task).untaken_from(commit, known_base(git, origin))
    # Merges cannot be replayed, and one commit for all would lose the steps and their authors.
    has_merges = git("rev-list", "--merges", "-1", f"{start}..{commit}")
    if git.is_ancestor(origin.base_commit, head) and (has_merges or git.is_ancestor(head, commit)):
        merged = join(git, commit, head, f"Merge the steps of {run.task}")
        if merged.commit == commit:
            return commit
        if not merged.conflicts:
            parents = (f"-p{head}", f"-p{commit}")  # the person's own line comes first
            return git(
                "commit-tree", f"{merged.commit}^{{tree}}", *parents, "-m", f"Merge the steps of {run.task}"
            )
    return _replayed(run, changes._replace(origin=replace(origin, base_commit=start)), head, branch)


def _clean_branch(git: Git) -> str:
    if not (branch := git.maybe("symbolic-ref", "--short", "HEAD")):
        raise RunbellError(f"{git.cwd} is on no branch. Finish any rebase, or switch to a branch.")
    for ref, operation in _UNDER_WAY.items():
        if git.commit_of(ref):
            raise RunbellError(f"a {operation} is under way in {git.cwd}. Finish or abort it.")
    status = git("status", "--porcelain", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules")
    if dirty := [entry[3:] for entry in status.split("\0") if entry]:
        raise RunbellError(f"{git.cwd} has uncommitted changes in {listed(dirty)}. Commit or stash them.")
    return branch


def _replayed(run: Run, changes: Changes, head: str, branch: str) -> str:
    """The run's own commits on top of `head`, made in a worktree apart so that a conflict spoils nothing."""
    git, origin, commit = changes
    message = commit_subject(run.task, run.id)
    as_one = git("commit-tree", f"{commit}^{{tree}}", "-p", origin.base_commit, "-m", message)
    with tempfile.TemporaryDirectory(prefix="runbell-apply-") as folder:
        git("worktree", "add", "--detach", folder, head)
        apart = git.at(Path(folder))
        try:
            try:
                apart("cherry-pick", "--keep-redundant-commits", as_one)
            except ToolFailed:
                if not (conflicts := apart("diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]):
                    raise
                source = run.branch if git.commit_of(str(run.branch)) == commit else commit[:12]
                fix = f"To settle that by hand: `git merge {source}`."
                raise RunbellError(
                    f"run {run.id} conflicts with {branch} in {listed(conflicts)}. {fix}"
                ) from None
            whole = apart("rev-parse", "HEAD")
            if not git("diff", "--name-only", head, whole):
                return head
            # Commit by commit where that works too, which it may not for merges.
            apart("reset", "--hard", head)
            picked = apart.maybe("cherry-pick", "--keep-redundant-commits", f"{origin.base_commit}..{commit}")
            return (
                whole if picked is None or apart("diff", "--name-only", whole) else apart("rev-parse", "HEAD")
            )
        finally:
            git("worktree", "remove", "--force", folder)


def propose(app: App, run: Run, *, is_draft: bool) -> tuple[str, list[str]]:
    """Push the run's branch and open a pull request. Returns its URL, and any remarks."""
    authority.admit(app, Action.APPLY)
    run = turns_with_changes(app, run)[-1]
    if step := details_of(run).step:
        if not step.is_good:
            raise RunbellError(
                f"Run {run.id} was left out of its branch. Give the task's name for the others."
            )
        run = whole_branch(app, run.task) or run
    git, origin, commit = in_a_checkout(run, sound_changes_of(run))
    if run.worker and origin.remote:  # the worker may have begun from a commit newer than any known here
        choose_base(git, f"{origin.remote}/{origin.base}", lambda _: None)
    answers = (*answers_before(app, run), history.texts(app.db, run.id).output or "")
    answer = pull_request.BETWEEN_ANSWERS.join(answers)
    title, body = pull_request.describe(run.task, run.id, answer, details_of(run).verify)
    proposal = pull_request.Proposal(origin, commit, str(run.branch), title, body, is_draft)
    url, remarks = pull_request.publish(proposal, read_env_file(app.home.env) | dict(os.environ))
    runs.add_detail(app.db, run, "pull_request", url)
    return url, remarks
