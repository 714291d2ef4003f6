"""A diff as a reviewer reads it: by file, with line numbers and highlighted code."""

import re
import tempfile
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from markupsafe import Markup, escape
from pygments.lexers import find_lexer_class_for_filename  # type: ignore[import-untyped]
from pygments.token import Token  # type: ignore[import-untyped]

from runbell.app.runs import changes
from runbell.base.home import Home
from runbell.store.history import Run
from runbell.web.pages.markup import MOST_DIFF_LINES, diff_lines

_MOST_CHARACTERS = 1_000_000
_LARGEST_FILE_BYTES, _MOST_BYTES_READ = 10 * 1024**2, 2 * 1024**2
_LONGEST_HIGHLIGHTED = 500  # a longer line is generated, and can keep a lexer busy for minutes
_COLOURS = {
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.Literal: "literal",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Tag: "name",
}


@dataclass
class Line:
    kind: str  # added, removed, same or hunk
    text: str
    number: int | None


@dataclass
class ChangedFile:
    name: str
    added: int = 0
    removed: int = 0
    lines: list[Line] = field(default_factory=list)
    left_out: int = 0  # lines for which the page has no room


def diff_for_page(home: Home, run: Run) -> str:
    """Every file is in it. One for which there is no room has only its heading."""
    parts: list[bytearray] = []
    room, heading, is_cut = _MOST_BYTES_READ, 0, False
    with tempfile.TemporaryDirectory(prefix="runbell-diff-") as folder:
        file = Path(folder, "diff")
        changes.diff(run, f"--output={file}", home=home, largest_file=_LARGEST_FILE_BYTES)
        with file.open("rb") as lines:
            for line in lines:
                if line.startswith(b"diff --git ") or not parts:
                    parts.append(bytearray())
                    heading, is_cut = 0, False
                if not heading and line.startswith(b"@@"):
                    heading = len(parts[-1])
                if is_cut:
                    continue
                parts[-1] += line
                if heading and (room := room - len(line)) < 0:
                    room, is_cut = room + len(parts[-1]) - heading, True
                    parts[-1][heading:] = f"Too large for this page. See: runbell diff {run.id}\n".encode()
    return b"".join(parts).decode(errors="replace").removesuffix("\n")


@lru_cache(maxsize=4)  # a live page asks again and again
def changed_files(diff: str) -> list[ChangedFile]:
    """Every file is listed and counted. A line is shown whole or not at all."""
    files: list[ChangedFile] = []
    lines_left, characters_left, old, new = MOST_DIFF_LINES, _MOST_CHARACTERS, 0, 0
    for kind, text in diff_lines(diff):
        if kind == "file" or not files:
            files.append(ChangedFile(text if kind == "file" else ""))
        if kind == "file":
            continue
        if start := re.match(r"@@ -(\d+)\S* \+(\d+)", text):
            old, new = int(start[1]) - 1, int(start[2]) - 1
        old, new = old + (kind in ("removed", "same")), new + (kind in ("added", "same"))
        file = files[-1]
        file.added, file.removed = file.added + (kind == "added"), file.removed + (kind == "removed")
        if file.left_out or not lines_left or len(text) > characters_left:
            file.left_out += 1
        else:
            file.lines.append(Line(kind, text, None if kind == "hunk" else old if kind == "removed" else new))
            lines_left, characters_left = lines_left - 1, characters_left - len(text)
    for file in files:
        if file.lines and (lexer := find_lexer_class_for_filename(file.name)):
            _highlight(file.lines, lexer(stripnl=False))
    return files


def _highlight(lines: list[Line], lexer: Any) -> None:
    """Each side of a hunk is read as a whole, since a string or a comment may span lines."""
    for is_code, group in groupby(lines, lambda line: line.kind != "hunk"):
        hunk = [(line, line.text) for line in group if is_code and len(line.text) <= _LONGEST_HIGHLIGHTED]
        for other_side in ("added", "removed"):
            side = [(line, text) for line, text in hunk if line.kind != other_side]
            rows = [""]
            for _, token, words in lexer.get_tokens_unprocessed("".join(f"{text[1:]}\n" for _, text in side)):
                first, *rest = (_coloured(token, piece) for piece in words.split("\n"))
                rows[-1] += first
                rows += rest
            for (line, text), row in zip(side, rows, strict=False):
                # A lexer that drops or adds a character must not change what is reviewed.
                if re.sub("<[^>]*>", "", row) == escape(text[1:]):
                    line.text = text[:1] + Markup(row)


def _coloured(token: Any, text: str) -> str:
    colour = next((name for kind, name in _COLOURS.items() if token in kind), None)
    return f'<span class="{colour}">{escape(text)}</span>' if colour and text else str(escape(text))
