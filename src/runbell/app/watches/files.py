"""Finding the files that a watch's glob matches."""

import glob
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from runbell.base.errors import RunbellError
from runbell.base.home import expand_path, short_path

MAX_FILES = 100_000
# What browsers, editors and office programs write beside the real file.
_UNFINISHED = re.compile(r"~\$.*|.*(~|\.(crdownload|download|part|partial|tmp))", re.IGNORECASE | re.DOTALL)
_WILDCARD = re.compile(r"[*?\[{]")


class File(NamedTuple):
    """In this order, so that files sort as they arrived."""

    changed_at: float  # unlike `modified`, a copy or a move cannot bring this along
    path: str
    inode: int
    size: int
    modified: int

    @property
    def stamp(self) -> str:
        return f"{self.size}:{self.modified} {self.inode} {self.changed_at}"


class Pattern(NamedTuple):
    folder: Path  # the part without wildcards
    rest: str

    @classmethod
    def of(cls, written: str, cwd: Path) -> "Pattern":
        """A folder that exists is literal, and one alone stands for the files in it."""
        path = Path(os.path.normpath(cwd / expand_path(written.strip())))
        if written.endswith("/") or os.path.isdir(path):
            path /= "*"
        folder = next(each for each in path.parents if os.path.isdir(each) or not _WILDCARD.search(str(each)))
        return cls(folder, str(path.relative_to(folder)))

    @property
    def is_deep(self) -> bool:
        return os.sep in self.rest or "**" in self.rest

    def files(self) -> list[File]:
        """Raises `RunbellError` if the folder cannot be read, which must not look like an empty one."""
        try:
            os.scandir(self.folder).close()
        except OSError as error:
            fault = f"The folder {short_path(self.folder)} cannot be read: {error.strerror}."
            raise RunbellError(f"{fault} Correct that, or `watch.files`.") from None
        names = list(islice(self._names(), MAX_FILES + 1))
        if len(names) > MAX_FILES:
            raise RunbellError(f"`watch.files` matches more than {MAX_FILES:,} files. Narrow it.")
        found = set()
        for path in (os.path.join(self.folder, name) for name in names):
            with suppress(OSError):  # it has just gone, or is a link to nothing
                if stat.S_ISREG((status := os.stat(path)).st_mode):
                    found.add(File(status.st_ctime, path, status.st_ino, status.st_size, status.st_mtime_ns))
        return sorted(found)

    def _names(self) -> Iterator[str]:
        is_literal = os.path.isfile(self.folder / self.rest)
        for each in [glob.escape(self.rest)] if is_literal else _alternatives(self.rest):
            is_asked_for = _UNFINISHED.fullmatch(os.path.basename(each))
            for name in glob.iglob(_any_case(each), root_dir=self.folder, recursive=True):
                if is_asked_for or not _UNFINISHED.fullmatch(os.path.basename(name)):
                    yield name


def _alternatives(pattern: str) -> Iterator[str]:
    """`*.{pdf,jpg}` is `*.pdf` and `*.jpg`."""
    if not (braces := re.search(r"\{([^{}]*,[^{}]*)\}", pattern)):
        yield pattern
        return
    for word in braces[1].split(","):
        yield from _alternatives(pattern[: braces.start()] + word.strip() + pattern[braces.end() :])


def _any_case(pattern: str) -> str:
    """Of the extension, since scanners and cameras write `.PDF` and `.JPG`."""
    return re.sub(
        r"(?i)(?<=\*\.)[a-z0-9]+$", lambda end: "".join(f"[{c}{c.swapcase()}]" for c in end[0]), pattern
    )
