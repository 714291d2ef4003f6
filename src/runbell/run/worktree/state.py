"""What is known of a worktree. It is kept in the attempt's folder, so that recovery can finish the work."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec

from runbell.base.files import write_atomically
from runbell.base.git import Git
from runbell.run.folder import RunFolder

COPIED = "copied"  # in place of a stamp: such a file may hold secrets, so it is left out even when changed
_STATUS = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
_NOT_IN_A_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\/]+|\.{2,}|@\{|^\.|\.$|\.(?=lock$)")


class Outcome(msgspec.Struct):
    commit: str | None = None
    changes: str | None = None  # as `git diff --shortstat` words them
    is_kept: bool = False
    trouble: str | None = None  # why some work could not be committed
    notes: list[str] = []
    is_tidied: bool = False


class Checkout(msgspec.Struct, kw_only=True):
    repository: str  # the top of the person's own checkout
    common_dir: str
    subdirectory: str
    path: str
    kept_path: str  # differs from `path` where the session's next run needs that
    branch: str
    remote: str | None
    base: str
    base_commit: str
    keep: bool
    message: str
    git_dir: str | None = None
    submodules: list[str] = []
    # What `setup` and `verify` left, by path. Each is no change for as long as its stamp stays.
    by_products: dict[str, str] = {}
    wrapper: list[str] = []
    is_prepared: bool = False  # until then, nothing in it is anyone's work
    outcome: Outcome | None = None

    @property
    def cwd(self) -> Path:
        return Path(self.path, self.subdirectory)

    def git(self, env: Mapping[str, str]) -> Git:
        """Inside the run's sandbox, since git obeys settings that the agent may have planted."""
        return Git(Path(self.path), env, Path(self.git_dir or ""), self.wrapper)

    def save(self, folder: RunFolder) -> None:
        # Through `json`, which can spell a file name that is not UTF-8.
        write_atomically(folder.worktree, json.dumps(msgspec.structs.asdict(self), default=_fields).encode())

    def changed_paths(self, env: Mapping[str, str]) -> list[str]:
        """Files that differ from the index by the agent's doing. A nested repository ends in a slash."""
        entries = self.git(env)("status", *_STATUS).split("\0")[:-1]
        paths = (entry[3:] for entry in entries if entry[1] != " ")
        return [path for path in paths if not self.is_by_product(path)]

    def changes_in(self, submodule: str, env: Mapping[str, str]) -> list[str]:
        if not Path(self.path, submodule, ".git").exists():
            return []
        entries = self.git(env).at(Path(self.path))("-C", submodule, "status", *_STATUS).split("\0")[:-1]
        paths = (f"{submodule}/{entry[3:]}" for entry in entries)
        return [path for path in paths if not self.is_by_product(path)]

    def is_by_product(self, path: str) -> bool:
        return self.by_products.get(path) in (COPIED, self._stamp(path))

    @contextmanager
    def not_counting(self, folder: RunFolder, env: Mapping[str, str]) -> Iterator[None]:
        """Files that first differ inside this block are by-products."""

        def changed() -> set[str]:
            return set(self.changed_paths(env)).union(
                *(self.changes_in(each, env) for each in self.submodules)
            )

        before = changed()
        yield
        self.by_products |= {path: self._stamp(path) for path in changed() - before}
        self.save(folder)

    def _stamp(self, path: str) -> str:
        try:
            status = os.lstat(os.path.join(self.path, path))
        except OSError:
            return "gone"
        return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_mode}"


def load(folder: RunFolder) -> Checkout | None:
    try:
        stored = json.loads(folder.worktree.read_bytes())
    except FileNotFoundError:
        return None
    return Checkout(**stored | {"outcome": stored["outcome"] and Outcome(**stored["outcome"])})


def branch_folder(task: str) -> str:
    return f"schedule/{_NOT_IN_A_REF.sub('-', task)}"


def _fields(outcome: Outcome) -> dict[str, object]:
    return msgspec.structs.asdict(outcome)
