"""Making a worktree go on from earlier work, in place of its base."""

from collections.abc import Callable

from runbell.base.git import Git
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked
from runbell.run.spec import EarlierWork
from runbell.run.worktree.siblings import why_doubted
from runbell.run.worktree.state import Checkout


def resume(checkout: Checkout, earlier: EarlierWork, git: Git, note: Callable[[str], None]) -> None:
    """From the branch's tip, so that what a person has committed there is kept."""
    ref = f"refs/heads/{earlier.branch}"
    tip = git.commit_of(ref) if earlier.branch else None
    if not (start := tip or git.commit_of(earlier.commit)) or not git.commit_of(checkout.base_commit):
        raise Blocked(
            Reason.WORKTREE,
            f"{git.cwd} no longer has the earlier work, commit {earlier.commit[:12]}. Run the task afresh.",
        )
    checkout.start_commit, checkout.earlier_caution = start, earlier.caution
    if tip and not earlier.caution:
        checkout.earlier_caution = why_doubted(git, str(earlier.branch), earlier.commit, tip)
    if tip and git("for-each-ref", "--format=%(worktreepath)", ref):
        note(f"{earlier.branch} is checked out elsewhere, so its commits go on in {checkout.branch}.")
    elif earlier.branch:
        checkout.branch = earlier.branch
