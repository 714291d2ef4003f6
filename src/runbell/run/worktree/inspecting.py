"""Telling the agent's changes in a worktree from the by-products of `copy`, `setup` and `verify`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from runbell.run.folder import RunFolder
from runbell.run.worktree.state import Checkout

_STATUS = (
    "status",
    "--porcelain",
    "-z",
    "--untracked-files=all",
    "--no-renames",
    "--ignore-submodules=dirty",
)


class Inspector:
    """Paths start at the top of the worktree. That of a nested repository ends in a slash."""

    def __init__(
        self, checkout: Checkout, env: Mapping[str, str], why_stop: Callable[[], str | None] | None = None
    ) -> None:
        self._checkout = checkout
        self._git = replace(checkout.git(env), why_stop=why_stop)

    def changes(self) -> list[str]:
        """What differs from the last commit by the agent's doing, outside submodules."""
        return self._agents(entry[3:] for entry in self._entries("", *_STATUS))

    def unstaged(self) -> list[str]:
        return self._agents(entry[3:] for entry in self._entries("", *_STATUS) if entry[1] != " ")

    def wrongly_staged(self) -> list[str]:
        """What a `git add -A` has swept up."""
        staged = (entry[3:] for entry in self._entries("", *_STATUS) if entry[0] not in " ?")
        copied = set(self._checkout.copied)
        return [path for path in staged if path in copied or self._is_by_product(path)]

    def submodules_with_work(self) -> list[str]:
        return [path for path in self._submodules() if self._changes_in(path) or self._has_own_commits(path)]

    def write_off(self, paths: Iterable[str]) -> None:
        self._checkout.by_products |= {path: self._stamp(path) for path in paths}

    @contextmanager
    def not_counting(self, folder: RunFolder) -> Iterator[None]:
        """Files that first differ inside this block are by-products, even if it is cut short."""
        self._checkout.changed_before_command = sorted(self._every_change())
        self._checkout.save(folder)
        yield
        self.settle_command()
        self._checkout.save(folder)

    def settle_command(self) -> None:
        if (before := self._checkout.changed_before_command) is not None:
            self.write_off(self._every_change().difference(before))
            self._checkout.changed_before_command = None

    def _every_change(self) -> set[str]:
        return set(self.changes()).union(*map(self._changes_in, self._submodules()))

    def _submodules(self, parent: str = "") -> Iterator[str]:
        """As they are now, since `setup` and the agent may have filled or added some."""
        for entry in self._entries(parent, "ls-files", "--stage", "-z"):
            if entry.startswith("160000 "):
                yield (path := f"{parent}/".lstrip("/") + entry.partition("\t")[2])
                yield from self._submodules(path) if self._is_filled(path) else ()

    def _is_filled(self, submodule: str) -> bool:
        return Path(self._checkout.path, submodule, ".git").exists()

    def _changes_in(self, submodule: str) -> list[str]:
        if self._is_filled(submodule):
            names = [entry[3:] for entry in self._entries(submodule, *_STATUS)]
        else:  # git does not look into it at all
            names = [file.name for file in Path(self._checkout.path, submodule).glob("*")]
        return self._agents(f"{submodule}/{name}" for name in names)

    def _has_own_commits(self, submodule: str) -> bool:
        unshared = ("rev-list", "-1", "--all", "--not", "--remotes", "--tags")
        return self._is_filled(submodule) and bool(self._entries(submodule, *unshared))

    def _entries(self, submodule: str, *command: str) -> list[str]:
        output = self._git.at(self._git.cwd)("-C", submodule, *command) if submodule else self._git(*command)
        return list(filter(None, output.split("\0")))

    def _agents(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not self._is_by_product(path)]

    def _is_by_product(self, path: str) -> bool:
        return self._checkout.by_products.get(path) == self._stamp(path)

    def _stamp(self, path: str) -> str:
        try:
            status = os.lstat(os.path.join(self._checkout.path, path))
        except OSError:
            return "gone"
        return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_mode}"
