"""A task file as text: its frontmatter, with the place of every value, and its body.

Every scalar is kept as typed. The Task model says which are numbers or switches, so YAML never turns
`16:30`, `4.10`, `no` or `~` into something else.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from runbell.task.model import ALIASES
from runbell.task.problem import KeyPath, Problem

MAX_FRONTMATTER_BYTES = 64 * 1024
MAX_DEPTH = 20
MAX_VALUES = 50_000  # with aliases expanded

_OPENING = re.compile(r"\A[\ufeff\s]*---[ \t]*(?:\r\n|\r|\n)")
_CLOSING = re.compile(r"(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?:\r\n|\r|\n|\Z)")
NEWLINE = re.compile(r"\r\n|\r|\n")
_SCHEDULE_ENTRY = re.compile(r"(?i)(?<![^\r\n])[ \t]*schedule[ \t]*:[^\r\n]*(?:[\r\n]+[ \t\-#][^\r\n]*)*")
# YAML reserves a leading `*` and `@`, which is how people write cron. While the schedule is parsed,
# private-use characters stand in for them, so that every position stays true.
_HIDE = str.maketrans("*@", "\ue000\ue001")
_REVEAL = str.maketrans("\ue000\ue001", "*@")
_QUOTE_IT = "Put the value in quotes if it holds `: ` or starts with one of * & ! @ % ` [ {"


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    start: int
    end: int
    is_block: bool = False
    key: "Node | None" = None
    size: int = 1

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {name: node.plain() for name, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def child(self, name: str) -> "Node | None":
        """The entry with that key, in any spelling if none has it exactly."""
        entries = self.value if isinstance(self.value, dict) else {}
        alike = (node for written, node in entries.items() if canonical(written) == name)
        return entries.get(name) or next(alike, None)


@dataclass(frozen=True)
class Document:
    text: str
    root: Node
    yaml_end: int
    body_start: int

    @property
    def settings(self) -> dict[str, Any]:
        return self.root.plain() or {}

    @property
    def body(self) -> str:
        return tidy_prompt(self.text[self.body_start :])

    @property
    def newline(self) -> str:
        return str(NEWLINE.findall(self.text, 0, self.body_start)[-1])

    def line_of(self, key: KeyPath) -> int | None:
        node, line = self.root, None
        for name in key:
            if not (child := node.child(name)):
                break
            node, line = child, _line_at(self.text, (child.key or child).start)
        return line


def canonical(word: str) -> str:
    """`Session-Name` and `sessionName` are `session_name`."""
    name = re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", word.strip()).lower()
    return ALIASES.get(name, name)


def tidy_prompt(text: str) -> str:
    text = NEWLINE.sub("\n", text.removeprefix("\ufeff")).rstrip()
    indent = text[: len(text) - len(text.lstrip())]
    return text[indent.rfind("\n") + 1 :]


def has_frontmatter(text: str) -> bool:
    return bool(_OPENING.match(text))


def parse_document(text: str) -> Document:
    if "\0" in text:
        raise Problem("holds NUL bytes, as UTF-16 and binary files do. Save it as UTF-8 text.", line=1)
    if not (opening := _OPENING.match(text)):
        if pasted := re.match(r"[\ufeff\s]*(```|\\-)", text):
            what = "the ``` lines around it" if pasted[1] == "```" else "the backslashes that an editor added"
            raise Problem(f"has no frontmatter, since it does not start with `---`. Remove {what}.", line=1)
        raise Problem(
            "has no frontmatter. Start the file with a `---` line, then `schedule: ...`, then `---`.", line=1
        )
    start = opening.end()
    if not (closing := _CLOSING.search(text, start)):
        raise Problem("the frontmatter never ends. Put a `---` line before the prompt.", line=1)
    if len(text[start : closing.start()].encode()) > MAX_FRONTMATTER_BYTES:
        raise Problem("the frontmatter is larger than the limit of 64 KB. Shorten it.", line=1)
    root = _Builder(text, start, closing.start()).build()
    if root.value is not None and not isinstance(root.value, dict):
        message = "the frontmatter must be `key: value` lines, with a space after each colon."
        raise Problem(message, line=_line_at(text, root.start))
    return Document(text, root, closing.start(), closing.end())


def split_markdown(text: str) -> tuple[dict[str, Any], str]:
    """Any Markdown file's frontmatter, if it has one, and its body."""
    if not (opening := _OPENING.match(text)) or not _CLOSING.search(text, opening.end()):
        return {}, tidy_prompt(text)
    document = parse_document(text)
    return {canonical(name): value for name, value in document.settings.items()}, document.body


def parse_value(text: str) -> Any:
    """One YAML value, as typed on a command line."""
    return _Builder(text, 0, len(text)).build().plain()


def _line_at(text: str, index: int) -> int:
    return len(NEWLINE.findall(text, 0, index)) + 1


class _Builder:
    def __init__(self, text: str, start: int, end: int) -> None:
        self._text = text
        self._offset = start
        self._anchors: dict[str, Node] = {}
        source = _SCHEDULE_ENTRY.sub(lambda entry: entry[0].translate(_HIDE), text[start:end])
        # The compiled parser reads YAML 1.1, and refuses `[daily at 9:00]`.
        self._events: Iterator[Any] = YAML(typ="base", pure=True).parse(source)

    def build(self) -> Node:
        try:
            roots = [self._node(event, 0) for event in self._events if isinstance(event, events.NodeEvent)]
        except MarkedYAMLError as error:
            unclosed = error.context_mark and re.search("quoted|flow|simple key", error.context or "")
            mark = error.context_mark if unclosed else error.problem_mark
            fix = "Indent with spaces, not tabs" if "'\\t'" in error.problem else _QUOTE_IT
            raise self._problem(f"not valid YAML: {error.problem}. {fix}", mark.index) from None
        except ReaderError as error:
            raise self._problem("holds a control character. Remove it.", error.position) from None
        except (ValueError, OverflowError):
            raise self._problem("a `\\` escape names no character. Use single quotes.", 0) from None
        if len(roots) > 1:
            raise self._problem("text follows a `---`. Put it on a line of its own.", 0)
        return roots[0] if roots else Node(None, self._offset, self._offset)

    def _problem(self, message: str, index: int) -> Problem:
        return Problem(message, line=_line_at(self._text, self._offset + index))

    def _node(self, event: Any, depth: int) -> Node:
        index = event.start_mark.index
        start, end = self._offset + index, self._offset + event.end_mark.index
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._problem(f"`*{event.anchor}` is read as a YAML alias. Put it in quotes.", index)
            return replace(self._anchors[event.anchor], start=start, end=end, is_block=False)
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise self._problem(f"`{event.tag}` is read as a YAML tag. Put the value in quotes.", index)
        if depth > MAX_DEPTH:
            raise self._problem(f"nested deeper than the limit of {MAX_DEPTH} levels.", index)
        if isinstance(event, events.ScalarEvent):
            is_null = not event.style and event.value in ("", "null", "Null", "NULL")
            end = start + len(self._text[start:end].rstrip())
            node = Node(None if is_null else event.value.translate(_REVEAL), start, end)
        else:
            node = self._collection(event, start, depth)
        if node.size > MAX_VALUES:
            raise self._problem(f"its aliases expand past the limit of {MAX_VALUES:,} values.", index)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, opening: Any, start: int, depth: int) -> Node:
        items = []
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            items.append(self._node(event, depth + 1))
        value = items if isinstance(opening, events.SequenceStartEvent) else self._entries(items)
        size = 1 + sum(item.size for item in items)
        if opening.flow_style:
            return Node(value, start, self._offset + event.end_mark.index, size=size)
        # A block's own end lies past the comments that follow it.
        last = [*value.values()][-1] if isinstance(value, dict) else value[-1]
        return Node(value, start, last.end, is_block=True, size=size)

    def _entries(self, items: list[Node]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._problem(f"a key must be a word. {_QUOTE_IT}", key.start - self._offset)
            if key.value in entries:
                fix = "Write numbers without commas." if key.value.isdigit() else "Keep one."
                raise self._problem(f"`{key.value}` is set twice. {fix}", key.start - self._offset)
            if value.start == value.end:
                # The parser places a value that is left out at whatever comes next.
                after_colon = self._text.find(":", key.end) + 1
                value = Node(None, after_colon, after_colon)
            entries[key.value] = replace(value, key=key)
        return entries
