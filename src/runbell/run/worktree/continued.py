"""The branch that holds a task's good steps, and whatever people have added to it."""

from contextlib import suppress
from pathlib import Path

from runbell.base.git import Git, ToolFailed
from runbell.run.worktree.base import fetch_branch
from runbell.run.worktree.merging import Merge, is_taken, join, newest_taken
from runbell.run.worktree.state import branch_folder


class ContinuedBranch:
    def __init__(self, git: Git, task: str) -> None:
        self._git = git
        self.name = f"{branch_folder(task)}/latest"
        # A step goes here first, and stays while `name` cannot move, as when a person has it checked out.
        self.waiting = f"{branch_folder(task)}/next"

    def gather(self, base: str, remote: str | None = None) -> Merge | None:
        """All of it that `base` lacks; with `remote`, also what was pushed to its pull request."""
        tips = [*map(self._tip, (self.name, self.waiting)), self._pushed(remote) if remote else None]
        whole = None
        for tip in (tip for tip in dict.fromkeys(tips) if tip and not is_taken(self._git, tip, base)):
            whole = join(self._git, whole.commit, tip, f"Merge into {self.name}") if whole else Merge(tip)
            if whole.conflicts:
                break
        return whole

    def drop_if_taken(self, base: str) -> bool:
        """Git refuses while it is checked out, and `gather` then passes over it."""
        tip = self._tip(self.name)
        is_over = tip and is_taken(self._git, tip, base)
        return bool(is_over and self._git.maybe("branch", "--delete", "--force", self.name))

    def add(self, commit: str, base: str, common_dir: str) -> str:
        """Returns the branch that then has it. `commit` must have grown from `gather`. Can be repeated."""
        git, waiting = self._git, f"refs/heads/{self.waiting}"
        for name in (self.name, self.waiting):  # a git that was killed leaves these
            Path(common_dir, f"refs/heads/{name}.lock").unlink(missing_ok=True)
        git("update-ref", "--no-deref", waiting, commit)
        if (whole := self.gather(base)) and not whole.conflicts:
            git("update-ref", "--no-deref", waiting, whole.commit)
            # Unlike `update-ref`, this only goes forward, and never under a checkout.
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            if git.maybe("fetch", *options, ".", f"{waiting}:refs/heads/{self.name}") is not None:
                git("update-ref", "--no-deref", "-d", waiting)
                return self.name
        return self.waiting

    def untaken_from(self, commit: str, base: str) -> str:
        """The commit from which the steps up to `commit` are new to both `base` and the person's checkout."""
        git = self._git
        is_visited = git.maybe("branch", "--show-current") in (self.name, self.waiting)
        start = git.maybe("merge-base", commit, base) or base
        for other in filter(None, (base, None if is_visited else git.commit_of("HEAD"))):
            for shared in filter(
                None, (git.maybe("merge-base", commit, other), newest_taken(git, commit, other))
            ):
                joined = join(git, start, shared, "What has been taken")
                start = start if joined.conflicts else joined.commit
        return start

    def _tip(self, name: str) -> str | None:
        return self._git.commit_of(f"refs/heads/{name}")

    def _pushed(self, remote: str) -> str | None:
        if not self._git.commit_of(f"refs/runbell/pushed/{self.name}"):
            return None
        with suppress(ToolFailed):
            fetched = fetch_branch(self._git, remote, self.name)
            return fetched.commit if fetched else None
        return self._git.commit_of(f"refs/remotes/{remote}/{self.name}")
