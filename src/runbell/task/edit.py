"""Changing a task file's text. Only the changed value is rewritten; every other byte stays."""

import io
import json
import re
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML

from runbell.task.frontmatter import Document, Node, canonical, parse_document, parse_value, tidy_prompt
from runbell.task.problem import KeyPath, Problem

Changes = Mapping[KeyPath, Any]  # None removes the key

EMPTY_FILE = "---\n---\n"
# The key that a plain value stands for, where it may be a mapping too.
_SHORT_FOR = {"permissions": "preset", "verify": "command", "after": "task", "notify": "to"}
_LINE_END = re.compile(r"[^\r\n]*(\r\n|\r|\n)")


def rewrite(text: str, changes: Changes, prompt: str | None = None) -> str:
    for key, value in changes.items():
        document = parse_document(text)
        if key[0] == "worktree" and key[1:] and value is None:
            # Losing its last option must not switch it off.
            if not (node := document.root.child("worktree")) or not node.child(key[1]):
                continue
            if len(node.plain()) == 1:
                key, value = key[:1], "true"
        text = _change(document, key, value)
        _confirm(text, _with(document.settings, key, _as_typed(value)), key)
    if prompt is not None:
        document = parse_document(text)
        head = text[: document.body_start].rstrip("\r\n") + document.newline
        text = head + (tidy_prompt(prompt) + "\n").replace("\n", document.newline)
    return text


def parse_assignment(assignment: str) -> tuple[KeyPath, Any]:
    """`KEY=VALUE` from a command line. The value is text, unless it starts as a YAML list, map or string."""
    name, equals, value = assignment.partition("=")
    if not equals or not name.strip():
        raise Problem(f"{assignment!r} is not KEY=VALUE. For example, `--set timeout=30m`.")
    key = parse_key(name)
    return key, parse_value(value) if value.lstrip().startswith(("[", "{", '"', "'")) else value


def parse_key(dotted: str) -> KeyPath:
    first, *rest = dotted.strip().split(".", 2)
    return (canonical(first), *rest)


def _change(document: Document, key: KeyPath, value: Any) -> str:
    text, root = document.text, document.root
    if root.value is not None and not root.is_block:
        return text[: root.start] + _render(_with(root.plain(), key, value)) + text[root.end :]
    parent, (name, *deeper) = root, key
    while deeper and (child := parent.child(name)) and child.is_block and isinstance(child.value, dict):
        parent, (name, *deeper) = child, deeper
    node = parent.child(name)
    if deeper:
        value = _with({name: node.plain()} if node else {}, (name, *deeper), value).get(name)
        if value and name in (*_SHORT_FOR, "worktree"):
            value = {option: _unquoted(each) for option, each in value.items()}
    if not node or not node.key:
        return text if value is None else _append(document, parent, f"{_render(name)}: {_render(value)}")
    after_colon = text.index(":", node.key.end) + 1
    end = after_colon if node.value is None and node.start == node.end else node.end
    if value is None:
        return text[: line_start(text, node.key.start)] + text[_line_end(text, end) :]
    if not text[after_colon : node.start].strip(" \t") and end > after_colon:
        return text[: node.start] + _render(value) + text[end:]
    # The value began on a later line, or was empty. A comment beside the key stays beside it.
    beside_key = text[after_colon : _line_end(text, after_colon)].rstrip()
    comment = beside_key if beside_key.lstrip().startswith("#") and end > after_colon else ""
    return f"{text[:after_colon]} {_render(value)}{comment}{text[end:]}"


def _unquoted(value: Any) -> Any:
    """A switch or a count, so that it is written as one."""
    return (
        json.loads(value)
        if isinstance(value, str) and re.fullmatch("true|false|0|[1-9][0-9]{0,8}", value)
        else value
    )


def _append(document: Document, parent: Node, entry: str) -> str:
    text = document.text
    at = document.yaml_end if parent is document.root else _line_end(text, parent.end - 1)
    indent = parent.start - line_start(text, parent.start) if parent.is_block else 0
    return text[:at] + " " * indent + entry + document.newline + text[at:]


def line_start(text: str, index: int) -> int:
    return max(text.rfind("\n", 0, index), text.rfind("\r", 0, index)) + 1


def _line_end(text: str, index: int) -> int:
    match = _LINE_END.match(text, index)
    return match.end() if match else len(text)


def _render(value: Any) -> str:
    """The value on one line, quoted only where reading it back needs that."""
    if (
        isinstance(value, str)
        and re.fullmatch(r"(?!null$)[\w~/][\w~/.:+, -]*(?<![: ])", value, re.I)
        and ": " not in value
    ):
        return value
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = True
    yaml.width = 2**30
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.yaml_representers = yaml.representer.yaml_representers | {str: _represent_text}
    output = io.StringIO()
    # A bare scalar would be dumped as a whole document, so it goes inside a list.
    is_collection = isinstance(value, Mapping | list | tuple)
    yaml.dump(value if is_collection else [value], output)
    dumped = output.getvalue().strip()
    return dumped if is_collection else dumped[1:-1]


def _represent_text(representer: Any, text: str) -> Any:
    is_word = re.fullmatch(r"[A-Za-z_][\w-]*", text)
    return representer.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_word else '"')


def _with(settings: Any, key: KeyPath, value: Any) -> dict[str, Any]:
    """`settings` as they should be after the change."""
    changed = dict(settings) if isinstance(settings, Mapping) else {}
    alike = (written for written in changed if canonical(written) == key[0])
    name = key[0] if key[0] in changed else next(alike, key[0])
    if key[1:]:
        inner = changed.get(name)
        if key[0] in _SHORT_FOR and isinstance(inner, str | list):
            inner = {_SHORT_FOR[key[0]]: inner}
        value = _with(inner, key[1:], value) or None
    if value is None:
        changed.pop(name, None)
    else:
        changed[name] = value
    return changed


def _as_typed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _as_typed(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_typed(item) for item in value]
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _confirm(text: str, expected: Mapping[str, Any], key: KeyPath) -> None:
    def stated(settings: Any) -> Any:
        if not isinstance(settings, Mapping):
            return settings
        return [(name, stated(value)) for name, value in settings.items() if value is not None]

    try:
        if stated(parse_document(text).settings) == stated(expected):
            return
    except Problem:
        pass
    raise Problem("cannot be changed without disturbing the rest of the file. Use `runbell edit`.", key)
