"""A diff as a reviewer reads it: by file, with line numbers and highlighted code."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Any

from markupsafe import Markup, escape
from pygments.lexers import find_lexer_class_for_filename  # type: ignore[import-untyped]
from pygments.token import Token  # type: ignore[import-untyped]

from runbell.web.pages.markup import MOST_DIFF_LINES, diff_lines

_MOST_CHARACTERS = 1_000_000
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
