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
        # Steps gather here while `name` cannot move, as when a person has it checked out.
        self.waiting = f"{branch_folder(task)}/next"
        # A step goes here first. It is no branch, so nobody has it checked out or commits to it.
        self._arrived = f"refs/runbell/arrived/{self.name}"
        # `add` replaces the second, so it must come before any conflict can stop `gather`.
        self._refs = (f"refs/heads/{self.name}", self._arrived, f"refs/heads/{self.waiting}")

    def gather(self, base: str, remote: str | None = None) -> Merge | None:
        """All of it that `base` lacks; with `remote`, also what was pushed to its pull request."""
        tips = [*map(self._git.commit_of, self._refs), self._pushed(remote) if remote else None]
        whole = None
        for tip in (tip for tip in dict.fromkeys(tips) if tip and not is_taken(self._git, tip, base)):
            whole = join(self._git, whole.commit, tip, f"Merge into {self.name}") if whole else Merge(tip)
            if whole.conflicts:
                break
        return whole

    def drop_if_taken(self, base: str) -> bool:
        """Git refuses while it is checked out, and `gather` then passes over it."""
        tips = {name: self._tip(name) for name in (self.name, self.waiting)}
        taken = [name for name, tip in tips.items() if tip and is_taken(self._git, tip, base)]
        return self.name in [name for name in taken if self._git.maybe("branch", "--delete", "--force", name)]

    def add(self, commit: str, base: str, common_dir: str) -> str:
        """Returns the branch that then has it. `commit` must have grown from `gather`. Can be repeated."""
        git = self._git
        for ref in self._refs:  # a git that was killed leaves these
            Path(common_dir, f"{ref}.lock").unlink(missing_ok=True)
        git("update-ref", "--no-deref", self._arrived, commit)
        if (whole := self.gather(base)) and not whole.conflicts:
            git("update-ref", "--no-deref", self._arrived, whole.commit)
            if self._hand_to(self.name):
                git.maybe("branch", "--delete", "--force", self.waiting)
                return self.name
        self._hand_to(self.waiting)
        return self.waiting

    def rename(self, task: str) -> None:
        git, new = self._git, ContinuedBranch(self._git, task)
        for before, after in ((self.name, new.name), (self.waiting, new.waiting)):
            if self._tip(before):
                git("branch", "--move", before, after)
        if arrived := git.commit_of(self._arrived):
            git("update-ref", "--no-deref", new._arrived, arrived)
            git("update-ref", "--no-deref", "-d", self._arrived)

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

    def _hand_to(self, name: str) -> bool:
        """Unlike `update-ref`, a fetch only goes forward, and never under a checkout."""
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        if self._git.maybe("fetch", *options, ".", f"{self._arrived}:refs/heads/{name}") is None:
            return False
        self._git("update-ref", "--no-deref", "-d", self._arrived)
        return True

    def _tip(self, name: str) -> str | None:
        return self._git.commit_of(f"refs/heads/{name}")

    def _pushed(self, remote: str) -> str | None:
        if not self._git.commit_of(f"refs/runbell/pushed/{self.name}"):
            return None
        with suppress(ToolFailed):
            fetched = fetch_branch(self._git, remote, self.name)
            return fetched.commit if fetched else None
        return self._git.commit_of(f"refs/remotes/{remote}/{self.name}")
