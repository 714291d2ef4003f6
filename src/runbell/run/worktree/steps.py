"""A run as one step of a continued branch: where it starts, and whether its work is kept."""

from collections.abc import Callable

from runbell.base.git import Git, listed
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked
from runbell.run.details import Step
from runbell.run.spec import RunSpec
from runbell.run.worktree.committing import message_for
from runbell.run.worktree.continued import ContinuedBranch
from runbell.run.worktree.merging import Merge, is_taken, join, with_markers
from runbell.run.worktree.state import Checkout, Outcome
from runbell.task.engines import SCRIPTS


def begin_step(checkout: Checkout, spec: RunSpec, git: Git, note: Callable[[str], None]) -> None:
    """From the good steps with the base brought in. A reply adds the work that it answers."""
    branch, base = ContinuedBranch(git, spec.name), checkout.base_commit
    if branch.drop_if_taken(base):
        note(f"{checkout.base} now has the earlier steps, so {branch.name} starts afresh.")
    start, other = branch.gather(base, checkout.remote) or Merge(base), "what a person added to it"
    if start.commit != base and not spec.earlier_steps:  # as after another task of this name
        note(f"It goes on from what is already on {branch.name}. To start over, delete that branch.")
    if not start.conflicts:
        other = "/".join(filter(None, (checkout.remote, checkout.base)))
        start = join(git, start.commit, base, f"Merge {checkout.base} into {branch.name}")
    checkout.step_start = git("rev-parse", f"{start.commit}^") if start.conflicts else start.commit
    if (earlier := spec.earlier_work) and not start.conflicts:
        other, checkout.earlier_caution = earlier.commit[:12], earlier.caution
        if (left_out := git.commit_of(earlier.commit)) and not is_taken(git, left_out, start.commit):
            start = join(git, left_out, start.commit, f"Merge {branch.name}")
    checkout.continued, checkout.start_commit = spec.name, start.commit
    checkout.base_commit = git.maybe("merge-base", start.commit, base) or base
    if conflicts := start.conflicts:
        told = f"{branch.name} conflicts with {other} in {listed(conflicts)}."
        can_edit = spec.engine not in SCRIPTS and spec.task.rules.may_edit
        # Without markers, as in a picture or a deleted file, nothing would show that one side was lost.
        if not can_edit or set(with_markers(git, start.commit, conflicts)) != set(conflicts):
            sides = git("rev-parse", f"{start.commit}^@").split()
            theirs = next((each for each in sides if not git.is_ancestor(each, branch.name)), sides[1])
            fix = f"Settle it with `git switch {branch.name}` and `git merge {theirs[:12]}`."
            raise Blocked(Reason.WORKTREE, f"{told} {fix}")
        checkout.conflicts = list(conflicts)
        note(f"{told} The agent was asked to settle that.")


def end_step(checkout: Checkout, outcome: Outcome, git: Git) -> Step:
    """Puts a good step on the branch, and any other where it can still be looked at. Can be repeated."""
    branch, start = ContinuedBranch(git, str(checkout.continued)), str(checkout.step_start)
    tip = git.commit_of(f"refs/heads/{checkout.branch}") or checkout.start
    if not git.is_ancestor(checkout.start, tip):
        outcome.caution = outcome.caution or "The agent rewrote or dropped the commits of earlier steps."
    # The next step is checked out from outside the enclosure, where Git LFS would obey it.
    if checkout.wrapper and git("diff", "--name-only", checkout.start, tip, "--", ":(icase).lfsconfig"):
        outcome.caution = outcome.caution or "The step changed .lfsconfig, which can send git to any host."
    if checkout.has_passed and checkout.conflicts:
        outcome.unsettled = with_markers(git, tip, checkout.conflicts)
    is_good = checkout.has_passed and not (outcome.trouble or outcome.caution or outcome.unsettled)
    if is_good and checkout.conflicts:  # so that no commit on the branch has the markers
        parents = (f"-p{each}" for each in git("rev-parse", f"{checkout.start}^@").split())
        tip = git(
            "commit-tree", f"{tip}^{{tree}}", *parents, "-m", message_for(checkout, git, checkout.start, tip)
        )
    outcome.commit = None if tip == (start if is_good else checkout.start) else tip
    outcome.changes = _stat(git, start, tip) if outcome.commit else None
    if not is_good:
        if outcome.commit:
            git("update-ref", left_out_ref(checkout.branch), tip)
            outcome.notes.append(f"Its work is left out of {branch.name}.")
        return Step(start, checkout.branch, is_good=False)
    outcome.branch = branch.add(tip, checkout.base_commit, checkout.common_dir) if outcome.commit else None
    if outcome.branch == branch.waiting:
        why = f"{branch.name} is checked out, or has new commits that conflict with it"
        outcome.notes.append(f"It waits on {branch.waiting}, since {why}. A later step brings them together.")
    return Step(start, checkout.branch, is_good=True, all_changes=_stat(git, checkout.base_commit, tip))


def left_out_ref(own_branch: str) -> str:
    """No branch, so that a night leaves only one of those."""
    return f"refs/runbell/left-out/{own_branch}"


def _stat(git: Git, before: str, after: str) -> str | None:
    return git("diff", "--shortstat", before, after).strip() or None
