"""Tools that only look."""

import fnmatch
import mimetypes
import os
import re
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic_ai.messages import BinaryContent

from runbell.agent.rules import Rules
from runbell.agent.tools.calling import PAGE_CHARACTERS, page_of
from runbell.agent.tools.links import Vault
from runbell.agent.tools.notes import MAX_NOTE_BYTES, Note
from runbell.agent.tools.walking import folded, visible_files
from runbell.base.errors import BadInput

MAX_LISTED = 200
_LINES_PER_FILE = 3
_PDF = "application/pdf"
_SHOWN_AS_THEY_ARE = (_PDF, "image/png", "image/jpeg", "image/gif", "image/webp")
# How `output` begins its files. Gemini Scribe's begin the same way.
_AN_ANSWER = re.compile(rb"(\xef\xbb\xbf)?---\r?\nscheduled_task:")


class Reading:
    def __init__(self, rules: Rules, zone: ZoneInfo, *, takes_pdf: bool = True) -> None:
        self._rules, self._zone, self._takes_pdf = rules, zone, takes_pdf

    def read_file(self, path: str, offset: int = 0) -> str | BinaryContent:
        """Read text, an image or a PDF, by its path or a note's name. Long text comes in pages; `offset` is
        the character to start at."""
        file = self._named(path)
        if (kind := mimetypes.guess_type(file.name)[0]) not in _SHOWN_AS_THEY_ARE or not file.is_file():
            return page_of(Note.read(file).plain, offset)
        if kind == _PDF and not self._takes_pdf:
            raise BadInput(f"{path} is a PDF, which this model's server does not take.")
        if not 0 < file.stat().st_size <= MAX_NOTE_BYTES:
            raise BadInput(f"{path} is empty, or larger than the limit of 10 MB.")
        return BinaryContent(file.read_bytes(), media_type=str(kind))

    def list_files(self, path: str = ".", recursive: bool = False, offset: int = 0) -> str:
        """List a folder, or with `recursive` every file below it. `offset` skips that many entries."""
        if recursive:
            return _listing(map(self._shown, self._files(path)), offset)
        entries = sorted(self._existing(path).iterdir())
        return _listing(
            (self._shown(entry) + ("/" if os.path.isdir(entry) else "") for entry in entries), offset
        )

    def find_files_by_name(self, pattern: str, path: str = ".", offset: int = 0) -> str:
        """Find files whose path contains `pattern`, in any case, or that match it as a glob."""
        wanted = folded(pattern)
        glob = wanted.replace("**/", "*")

        def matches(shown: str) -> bool:
            name = folded(shown)
            return wanted in name or any(fnmatch.fnmatchcase(each, glob) for each in (name, Path(name).name))

        return _listing(filter(matches, map(self._shown, self._files(path))), offset)

    def find_files_by_content(self, query: str, path: str = ".", regex: bool = False, offset: int = 0) -> str:
        """Find text files that contain `query`, in any case, and show their first matching lines."""
        query = unicodedata.normalize("NFC", query)
        try:
            wanted = re.compile(query if regex else re.escape(query), re.I)
        except re.error as error:
            raise BadInput(f"The query is no regular expression: {error}.") from None
        found, unread = [], 0
        for file in self._files(path):
            try:
                lines = unicodedata.normalize("NFC", Note.read(file).plain).split("\n")
            except BadInput:
                unread += 1
                continue
            hits = [(number, hit) for number, line in enumerate(lines, 1) if (hit := wanted.search(line))]
            found += [
                f"{self._shown(file)}:{number}: {hit.string[max(0, hit.start() - 80) :][:200].strip()}"
                for number, hit in hits[:_LINES_PER_FILE]
            ]
            if len(hits) > _LINES_PER_FILE:
                found[-1] += f" [and {len(hits) - _LINES_PER_FILE:,} more lines in this file]"
        skipped = f"\n[Not searched, being over 10 MB or not UTF-8 text: {unread:,} files]" if unread else ""
        return _listing(found, offset) + skipped

    def recent_files(self, hours: float = 24, path: str = ".", offset: int = 0) -> str:
        """List files changed in the last `hours`, newest first, without the answers of scheduled tasks."""
        since, changed = time.time() - hours * 3600, []
        for file in self._files(path):
            with suppress(OSError):
                if (moment := file.stat().st_mtime) >= since and not _is_an_answer(file):
                    changed.append((moment, self._shown(file)))
        newest_first = sorted(changed, reverse=True)
        return _listing(
            (f"{datetime.fromtimestamp(at, self._zone):%F %R} {name}" for at, name in newest_first), offset
        )

    def _existing(self, written: str) -> Path:
        if not os.path.lexists(path := self._rules.path(written)):
            raise BadInput(f"{written} does not exist. find_files_by_name may find it.")
        return path

    def _files(self, written: str) -> Iterator[Path]:
        return visible_files(self._rules, self._existing(written))

    def _named(self, written: str) -> Path:
        """By its path, or else as a link would name it."""
        if (path := self._rules.path(written)).is_file():
            return path
        vault = Vault(self._rules.cwd, self._files("."))
        name = re.sub(r"^!?\[\[([^#|]+).*\]\]$", r"\1", written)
        found = [exact] if (exact := vault.at(vault.root, name)) else vault.ending_in(name)
        if len(found) > 1:
            raise BadInput(f"{written} can mean {', '.join(map(self._shown, found[:20]))}. Give the path.")
        self._rules.check("read_file", file := found[0] if found else self._existing(written))
        return file

    def _shown(self, path: Path) -> str:
        return str(path).removeprefix(os.path.join(self._rules.cwd, ""))


def _is_an_answer(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_AN_ANSWER.match(file.read(32)))


def _listing(entries: Iterable[str], offset: int) -> str:
    every, start = list(entries), max(0, offset)
    page = every[start : start + MAX_LISTED]
    while len(page) > 1 and sum(map(len, page)) + len(page) > PAGE_CHARACTERS:
        page.pop()
    if (end := start + len(page)) < len(every):
        page.append(
            f"[{len(every) - end:,} more of {len(every):,}: narrow it, or continue with offset={end}]"
        )
    return "\n".join(page) or "Nothing was found."
