"""Asking a repository that a run has had in its hands, without running anything that its settings name."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

from runbell.base.git import Git


class Head(NamedTuple):
    ref: str | None  # None when it is detached
    commit: str | None  # None before the first commit

    def __str__(self) -> str:
        return self.ref.removeprefix("refs/heads/") if self.ref else f"commit {str(self.commit)[:12]}"


class Repository(NamedTuple):
    top: str
    git_dir: str
    common_dir: str
    hashing: str

    @classmethod
    def at(cls, top: Path, env: Mapping[str, str]) -> Self:
        asked = ("--absolute-git-dir", "--git-common-dir", "--show-object-format")
        git_dir, common_dir, hashing = Git(top, env)("rev-parse", *asked).split("\n")
        return cls(str(top), git_dir, os.path.realpath(top / common_dir), hashing)

    def git(self, env: Mapping[str, str]) -> Git:
        """Only for refs, objects and listings: a command that reads the files would run their filters."""
        # A partial clone fetches what it lacks, through a command that its settings name.
        offline = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
        return Git(Path(self.top), {**env, **offline}, Path(self.git_dir))

    def head(self, env: Mapping[str, str]) -> Head:
        git = self.git(env)
        return Head(git.maybe("symbolic-ref", "--quiet", "HEAD"), git.commit_of("HEAD"))


def top_of(cwd: Path) -> Path | None:
    return next((folder for folder in (cwd, *cwd.parents) if os.path.exists(folder / ".git")), None)
