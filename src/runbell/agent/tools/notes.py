"""A note as its owner saved it, and changes that leave the rest of it as it was."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ruamel.yaml import YAML

from runbell.base.errors import BadInput
from runbell.base.files import read_text
from runbell.task.edit import line_start
from runbell.task.frontmatter import NEWLINE, parse_document
from runbell.task.problem import Problem

MAX_NOTE_BYTES = 10 * 1024**2

_BOM = "\ufeff"
# As in Obsidian, it starts on the first line.
_FRONTMATTER = re.compile(r"---[ \t]*(\r\n|\r|\n)(.*?[\r\n])??(---|\.\.\.)[ \t]*([\r\n]|\Z)", re.S)


@dataclass
class Note:
    text: str = ""
    mark: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        text = read_text(path, limit=MAX_NOTE_BYTES)
        if "\0" in text:
            raise BadInput(
                f"{path}: holds NUL bytes, as UTF-16 and binary files do. Only UTF-8 text is read."
            )
        return cls(text.removeprefix(_BOM), _BOM if text.startswith(_BOM) else "")

    @property
    def plain(self) -> str:
        return NEWLINE.sub("\n", self.text)

    def encoded(self) -> bytes:
        return (self.mark + self.text).encode()

    def in_own_newlines(self, text: str) -> str:
        first = NEWLINE.search(self.text)
        return NEWLINE.sub(first[0], text) if first else text

    def append(self, text: str) -> None:
        is_mid_line = self.text and not self.text.endswith(("\n", "\r"))
        self.text += self.in_own_newlines(f"\n{text}" if is_mid_line else text)

    def set_property(self, key: str, value: object) -> None:
        """None removes it."""
        text = self.text
        if not _FRONTMATTER.match(text):
            if value is None:
                return
            text = self.in_own_newlines("---\n---\n") + text
        try:
            document = parse_document(text)
        except Problem as problem:
            raise BadInput(f"Nothing was changed, since the frontmatter cannot be read: {problem}") from None
        entries = document.root.value if isinstance(document.root.value, dict) else {}
        indent = text[line_start(text, document.root.start) : document.root.start] if entries else ""
        lines = "" if value is None else "".join(indent + line for line in _as_yaml(key, value))
        start = end = document.yaml_end
        if (old := entries.get(key)) and old.key:
            line_end = NEWLINE.search(text, old.end)
            assert line_end  # the closing `---` follows
            start, end = line_start(text, old.key.start), line_end.end()
            if lines.count("\n") == 1:  # a comment after the value stays
                lines = lines[:-1] + text[old.end : line_end.start()].rstrip() + "\n"
        changed = text[:start] + self.in_own_newlines(lines) + text[end:]
        if not _differs_only_in(key, document.settings, changed) or (entries and not document.root.is_block):
            raise BadInput("Nothing was changed, since other properties would change too. Use write_file.")
        self.text = changed


def _as_yaml(key: str, value: object) -> list[str]:
    yaml, output = YAML(), io.StringIO()
    yaml.width = 1_000_000
    yaml.indent(sequence=4, offset=2)
    yaml.dump({key: value}, output)
    return io.StringIO(output.getvalue()).readlines()


def _differs_only_in(key: str, before: dict[str, object], text: str) -> bool:
    try:
        return parse_document(text).settings | {key: None} == before | {key: None}
    except Problem:
        return False
