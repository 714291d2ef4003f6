"""Making the commits that put a run's changes on top of a person's branch, as their own git would."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from runbell.app.runs.changes import known_base
from runbell.base.errors import RunbellError
from runbell.base.git import Git, ToolFailed, listed
from runbell.run.details import Origin
from runbell.run.worktree import titles
from runbell.run.worktree.continued import ContinuedBranch
from runbell.run.worktree.merging import is_taken, join, newest_taken
from runbell.run.worktree.project_tools import share_keys
from runbell.run.worktree.state import commit_subject
from runbell.store.history import Run


@dataclass(frozen=True)
class Replay:
    """No branch moves, and no file of the checkout changes."""

    git: Git
    run: Run
    commit: str
    head: str
    branch: str
    scratch: Path
    hooks: bool

    def of_run(self, origin: Origin, earlier: Sequence[Run]) -> str:
        """Brought in a second time, what the branch has would conflict with later commits that rework it."""
        git, start = self.git, origin.base_commit
        taken = [git.maybe("merge-base", self.commit, self.head)]
        for run in earlier:
            if (applied := run.facts.get("applied")) and git.is_ancestor(applied, self.head):
                taken.append(run.commit_hash)
        with suppress(ToolFailed):  # git is too old to tell
            taken.append(newest_taken(git, self.commit, self.head))
        for each in filter(None, taken):
            if git.is_ancestor(start, each) and git.is_ancestor(each, self.commit):
                start = each
        if start == self.commit:
            return self.head
        return self.commit if start == self.head and not self._signing else self._from(start, origin)

    def of_steps(self, origin: Origin) -> str:
        """All up to this one, since each rests on those before it."""
        git, commit, head = self.git, self.commit, self.head
        if is_taken(git, commit, head):
            return head
        start = ContinuedBranch(git, self.run.task).untaken_from(commit, known_base(git, origin))
        # Merges cannot be replayed, and one commit for all would lose the steps and their authors.
        has_merges = git("rev-list", "--merges", "-1", f"{start}..{commit}")
        is_ahead = git.is_ancestor(head, commit) and not self._signing
        if git.is_ancestor(origin.base_commit, head) and (has_merges or is_ahead):
            if is_ahead:
                return commit
            message = f"Merge the steps of {self.run.task}"
            if not (merged := join(git, commit, head, message)).conflicts:
                parents = (f"-p{head}", f"-p{commit}")  # the person's own line comes first
                return self._as_person(
                    git, "commit-tree", f"{merged.commit}^{{tree}}", *parents, "-m", message
                )
        return self._from(start, origin)

    def _from(self, start: str, origin: Origin) -> str:
        git, head, run = self.git, self.head, self.run
        message = f"{titles.of_commits(git, start, self.commit)}\n\n{commit_subject(run.task, run.id)}"
        as_one = git("commit-tree", f"{self.commit}^{{tree}}", "-p", start, "-m", message)
        apart, pick = self._worktree_apart(), ("cherry-pick", "--keep-redundant-commits")
        try:
            apart(*pick, as_one)
        except ToolFailed:
            if conflicts := apart("diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]:
                raise RunbellError(self._conflict(conflicts, origin)) from None
            raise
        whole = apart("rev-parse", "HEAD")
        if not git("diff", "--name-only", head, whole):
            return head
        # Commit by commit where that works too, which it may not for merges.
        apart("reset", "--hard", head)
        each = f"{start}..{self.commit}"
        is_same = apart.maybe(*pick, each) is not None and not apart("diff", "--name-only", whole)
        apart("cherry-pick", "--quit")
        apart("reset", "--hard", head)
        self._as_person(apart, *pick, each if is_same else as_one)
        return apart("rev-parse", "HEAD")

    def _conflict(self, paths: list[str], origin: Origin) -> str:
        git, run = self.git, self.run
        source = run.branch if git.commit_of(str(run.branch)) == self.commit else self.commit[:12]
        lacking = f" It began from commits of `{origin.base}` that {self.branch} lacks."
        cause = "" if git.is_ancestor(origin.base_commit, self.head) else lacking
        fix = f"To settle that by hand: `git merge {source}`."
        return f"run {run.id} conflicts with {self.branch} in {listed(paths)}.{cause} {fix}"

    def _worktree_apart(self) -> Git:
        """Taken off git's list at once, so that removing the scratch folder leaves no trace of it."""
        git, files, own = self.git, self.scratch / "files", self.scratch / "git"
        common = (git.cwd / git("rev-parse", "--git-common-dir")).resolve()
        git("worktree", "add", "--no-checkout", "--detach", str(files), self.head)
        apart = git.at(files)
        Path(apart("rev-parse", "--absolute-git-dir")).rename(own)
        (own / "commondir").write_bytes(os.fsencode(common))
        (files / ".git").unlink()
        (files / ".git").write_bytes(b"gitdir: " + os.fsencode(own))
        share_keys(git, own)
        apart("reset", "--hard", "--quiet", "--no-recurse-submodules")
        return apart

    def _as_person(self, git: Git, command: str, *arguments: str) -> str:
        return git(command, *self._signing, *arguments, hooks=self.hooks, may_ask=bool(self._signing))

    @cached_property
    def _signing(self) -> tuple[str, ...]:
        signs = self.git("config", "--type=bool", "--default=false", "commit.gpgSign", hooks=True)
        return ("-S",) if signs == "true" else ()
