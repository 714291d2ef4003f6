"""Taking a run's changes: all of them or none into the person's current branch, or as a pull request."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.requests.fast_forward import HalfApplied, fast_forward, scratch_folder
from runbell.app.requests.replaying import Replay
from runbell.app.runs.changes import details_of, in_a_checkout, sound_changes_of, turns_with_changes
from runbell.app.runs.continued import whole_branch
from runbell.app.runs.moved_projects import found_again
from runbell.app.runs.replying import answers_before
from runbell.base.environment import read_env_file
from runbell.base.errors import RunbellError
from runbell.base.git import Git, listed
from runbell.run import pull_request
from runbell.run.worktree import titles
from runbell.run.worktree.base import choose_base
from runbell.store import conversations, history, runs
from runbell.store.database import to_json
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
    if beneath := runs_beneath(app, run):
        details = details_of(run)
        assert details.origin
        origin = replace(details.origin, base_commit=sound_changes_of(beneath[0]).origin.base_commit)
        run = replace(run, details=to_json(replace(details, origin=origin)))
    applied = apply(run, [*beneath, *conversations.turns(app.db, run)])
    for each in (*beneath, run):
        runs.add_detail(app.db, each, "applied", applied.commit)
    return applied


def runs_beneath(app: App, run: Run) -> list[Run]:
    """Those whose branch it was based on and that the checkout lacks, oldest first. They come with it."""
    git, origin, _ = sound_changes_of(run)
    is_on_a_run = origin.base.startswith("schedule/") and "step" not in run.facts
    below = history.latest_on_branch(app.db, origin.base, before=run.id) if is_on_a_run else None
    if not below or not (commit := below.commit_hash) or not git.is_ancestor(commit, origin.base_commit):
        return []
    if git.is_ancestor(below.facts.get("applied") or commit, "HEAD"):
        return []
    below = found_again(app, below, time.time())
    return [*runs_beneath(app, below), below]


def apply(run: Run, earlier: Sequence[Run] = ()) -> Applied:
    git, origin, commit = in_a_checkout(run, sound_changes_of(run))
    git = git.with_identity()
    # A hook could run what a confined run wrote, as when it installs packages after a merge.
    hooks = all(each.facts.get("may_meet_hooks") for each in (*earlier, run) if each.commit_hash)
    try:
        with scratch_folder(git) as scratch:
            branch, head, tip = _clean_branch(git), git.commit_of("HEAD"), commit
            if head and git.is_ancestor(commit, head):
                tip = head
            elif head:
                replay = Replay(git, run, commit, head, branch, scratch, hooks)
                tip = replay.of_steps(origin) if details_of(run).step else replay.of_run(origin, earlier)
            if tip != head:
                fast_forward(git, head, tip, scratch, hooks=hooks)
    except HalfApplied:
        raise
    except (RunbellError, OSError) as error:
        raise RunbellError(f"Nothing was changed: {error}") from None
    return Applied(str(git.cwd), branch, tip, tip == head)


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
    title = titles.of_commits(git, origin.base_commit, commit)
    body = pull_request.body_for(run.task, run.id, answer, details_of(run).verify)
    proposal = pull_request.Proposal(origin, commit, str(run.branch), title, body, is_draft)
    url, remarks = pull_request.publish(proposal, read_env_file(app.home.env) | dict(os.environ))
    runs.add_detail(app.db, run, "pull_request", url)
    return url, remarks
