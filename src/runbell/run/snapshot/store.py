"""A snapshot's own git directory. With none of the repository's settings, it runs no filter or hook.

It borrows the repository's objects while a run lasts, and afterwards holds just those that changed.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from runbell.base.errors import RunbellError
from runbell.base.files import remove_tree
from runbell.base.git import Git
from runbell.run.snapshot.state import Entries, Entry, Snapshot

LIMIT_MB = 200
SUBMODULE = "160000"
_BLOCK_BYTES = 4096
_MOST_ARGUMENTS = 100
_BYTE_FOR_BYTE = "* -text -filter -ident -working-tree-encoding\n"
_SETTINGS = {"core.compression": "1", "core.splitIndex": "false", "core.fsync": "none", "pack.threads": "1"}


class Store:
    def __init__(self, path: Path, snapshot: Snapshot, env: Mapping[str, str]) -> None:
        self.path, self.repository, self.top = path, snapshot.repository, Path(snapshot.repository.top)
        own = {name: value for name, value in env.items() if not name.startswith("GIT_")}
        own |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_LITERAL_PATHSPECS": "1"}
        for number, (key, value) in enumerate((snapshot.settings | _SETTINGS).items()):
            own |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            own["GIT_CONFIG_COUNT"] = str(number + 1)
        self.alone = Git(self.top, own, path)
        self.git = borrowing(self.alone, Path(self.repository.common_dir))

    def create(self) -> None:
        for name in ("objects/pack", "refs", "info"):
            (self.path / name).mkdir(parents=True)
        self.set_head(None)
        (self.path / "info/attributes").write_text(_BYTE_FOR_BYTE)
        hashing = f"[extensions]\nobjectFormat = {self.repository.hashing}\n"
        (self.path / "config").write_text(f"[core]\nrepositoryFormatVersion = 1\n{hashing}")
        for name in ("info/exclude", "shallow"):
            with suppress(FileNotFoundError):
                shutil.copyfile(Path(self.repository.common_dir, name), self.path / name)

    def set_head(self, commit: str | None) -> None:
        (draft := self.path / "HEAD.new").write_text(f"{commit or 'ref: refs/heads/none'}\n")
        draft.replace(self.path / "HEAD")  # in one step, since another git may be reading it

    def copy_index(self, name: str) -> Git:
        """The person's, with its time, by which git tells which of its entries to trust."""
        git_dir = Path(self.repository.git_dir)
        git = self.with_empty_index(name)
        for part in git_dir.glob("sharedindex.*"):
            shutil.copyfile(part, self.path / part.name)
        with suppress(FileNotFoundError):
            shutil.copy2(git_dir / "index", self.path / name)
        return git

    def with_empty_index(self, name: str) -> Git:
        (self.path / name).unlink(missing_ok=True)
        return replace(self.git, index=self.path / name)

    def look_at(self, paths: Iterable[str]) -> dict[str, os.stat_result]:
        """Those that are files or links now, and not behind a link."""
        found, folders = {}, {"": True}
        for path in paths:
            if (folder := path.rpartition("/")[0]) not in folders:
                folders[folder] = os.path.realpath(self.top / folder) == str(self.top / folder)
            with suppress(FileNotFoundError, NotADirectoryError):
                status = os.lstat(self.top / path) if folders[folder] else None
                if status and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                    found[path] = status
        return found

    def record(self, git: Git, paths: Collection[str]) -> dict[str, int]:
        """Bring that index up to date. Returns the permissions of the files that exist."""
        found = self.look_at(paths)
        check_size({path: max(status.st_size, _BLOCK_BYTES) for path, status in found.items()})
        update_index(git, "--force-remove", paths=[path for path in paths if path not in found])
        # Alone, or git would spare itself the copy of a file that the run may yet prune from the repository.
        update_index(replace(self.alone, index=git.index), "--add", "--replace", paths=found)
        return {path: stat.S_IMODE(status.st_mode) for path, status in found.items()}

    def tree_of(self, files: Entries) -> str:
        set_entries(git := self.with_empty_index("index.tree"), files, files)
        return git("write-tree")

    def sizes(self, blobs: Iterable[str]) -> dict[str, int]:
        """Of those that exist."""
        rows = map(str.split, self.git("cat-file", "--batch-check", stdin=lines(blobs)).splitlines())
        return {row[0]: int(row[2]) for row in rows if row[1] != "missing"}

    def read(self, blob: str) -> bytes:
        return os.fsencode(self.git("cat-file", "--batch", stdin=blob)).partition(b"\n")[2]

    def write(self, content: bytes) -> str:
        return self.alone("hash-object", "-w", "--stdin", stdin=os.fsdecode(content))

    def keep(self, revisions: Iterable[str]) -> None:
        pack(self.git, self.path, revisions)

    def tidy(self, packs: Iterable[Path] = ()) -> None:
        """Leave only what `keep` was given, less those packs."""
        for file in (*self.path.glob("*index*"), *packs):
            file.unlink(missing_ok=True)
        for loose in self.path.glob("objects/??"):
            remove_tree(loose)


def borrowing(git: Git, git_dir: Path) -> Git:
    quoted = str(git_dir / "objects").replace("\\", "\\\\").replace('"', '\\"')
    return replace(git, env={**git.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{quoted}"'})


def pack(git: Git, git_dir: Path, revisions: Iterable[str]) -> None:
    if wanted := lines(revisions):
        git(
            "pack-objects",
            "--revs",
            "--quiet",
            "--non-empty",
            str(git_dir / "objects/pack/pack"),
            stdin=wanted,
        )


def check_size(sizes: Mapping[str, int]) -> None:
    if sum(sizes.values()) > LIMIT_MB * 1024**2:
        largest = max(sizes, key=sizes.__getitem__)
        raise RunbellError(
            f"it would take more than {LIMIT_MB} MB. Commit or ignore what is large, such as {largest}."
        )


def narrowed(paths: Collection[str]) -> list[str]:
    """The arguments for a listing that has at least these paths."""
    return ["--", *paths] if len(paths) <= _MOST_ARGUMENTS else []


def entries(git: Git, paths: Collection[str]) -> Entries:
    return parsed(git("ls-files", "--stage", "-z", *narrowed(paths)).split("\0"), set(paths)) if paths else {}


def parsed(rows: Iterable[str], paths: Collection[str] | None = None) -> Entries:
    found: Entries = {}
    for facts, _, path in (row.partition("\t") for row in rows if row):
        if paths is None or path in paths:
            found[path] = (*found.get(path, ()), Entry(*facts.split()))
    return found


def set_entries(git: Git, paths: Iterable[str], wanted: Entries) -> None:
    """Of these paths, the index then has only what is `wanted`."""
    no_blob = "0" * len(git("hash-object", "--stdin"))
    rows = [f"0 {no_blob}\t{path}\0" for path in paths]
    rows += [f"{' '.join(entry)}\t{path}\0" for path, stages in wanted.items() for entry in stages]
    git("update-index", "-z", "--index-info", stdin="".join(rows))


def update_index(git: Git, *options: str, paths: Collection[str]) -> None:
    if paths:
        git("update-index", *options, "-z", "--stdin", stdin="".join(f"{path}\0" for path in paths))


def blobs_of(*groups: Entries) -> set[str]:
    stages = (entry for group in groups for each in group.values() for entry in each)
    return {entry.blob for entry in stages if entry.mode != SUBMODULE}


def lines(words: Iterable[str]) -> str:
    return "".join(f"{word}\n" for word in words)
