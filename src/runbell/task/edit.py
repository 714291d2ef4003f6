"""Changing a task file's text. Only the changed value is rewritten; every other byte stays."""

import json
import re
from collections.abc import Mapping
from typing import Any

from runbell.task.frontmatter import Document, Node, canonical, parse_document, parse_value, tidy_prompt
from runbell.task.problem import KeyPath, Problem
from runbell.task.yaml_text import as_typed, line_end, render, stated, with_entries_changed
from runbell.task.yaml_text import line_start as line_start

Changes = Mapping[KeyPath, Any]  # None removes the key

EMPTY_FILE = "---\n---\n"
# The key that a plain value stands for, where it may be a mapping too.
SHORT_FOR = {"permissions": "preset", "verify": "command", "after": "task", "notify": "to", "output": "path"}


def rewrite(text: str, changes: Changes, prompt: str | None = None) -> str:
    for key, value in changes.items():
        document = parse_document(text)
        if key[0] == "worktree" and key[1:] and value is None:
            # Losing its last option must not switch it off.
            if not (node := document.root.child("worktree")) or not node.child(key[1]):
                continue
            if len(node.plain()) == 1:
                key, value = key[:1], "true"
        expected = _with(document.settings, key, as_typed(value))
        text = _change(document, key, value, by_entry=True)
        if not _reads_as(text, expected):
            text = _change(document, key, value, by_entry=False)
            if not _reads_as(text, expected):
                fix = "Use `runbell edit`."
                raise Problem(f"cannot be changed without disturbing the rest of the file. {fix}", key)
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


def _change(document: Document, key: KeyPath, value: Any, *, by_entry: bool) -> str:
    text, root = document.text, document.root
    if root.value is not None and not root.is_block:
        return text[: root.start] + render(_with(root.plain(), key, value)) + text[root.end :]
    parent, (name, *deeper) = root, key
    while deeper and (child := parent.child(name)) and child.is_block and isinstance(child.value, dict):
        parent, (name, *deeper) = child, deeper
    node = parent.child(name)
    if deeper:
        value = _with({name: node.plain()} if node else {}, (name, *deeper), value).get(name)
        if value and name in (*SHORT_FOR, "worktree"):
            value = {option: _unquoted(each) for option, each in value.items()}
    if not node or not node.key:
        return text if value is None else _append(document, parent, f"{render(name)}: {render(value)}")
    after_colon = text.index(":", node.key.end) + 1
    end = after_colon if node.value is None and node.start == node.end else node.end
    if value is None:
        return text[: line_start(text, node.key.start)] + text[line_end(text, end) :]
    if by_entry and isinstance(node.value, dict | list) and value and isinstance(value, type(node.value)):
        return with_entries_changed(document, node, value)
    if not text[after_colon : node.start].strip(" \t") and end > after_colon:
        return text[: node.start] + render(value) + text[end:]
    # The value began on a later line, or was empty. A comment beside the key stays beside it.
    beside_key = text[after_colon : line_end(text, after_colon)].rstrip()
    comment = beside_key if beside_key.lstrip().startswith("#") and end > after_colon else ""
    return f"{text[:after_colon]} {render(value)}{comment}{text[end:]}"


def _unquoted(value: Any) -> Any:
    """A switch or a count, so that it is written as one."""
    return (
        json.loads(value)
        if isinstance(value, str) and re.fullmatch("true|false|0|[1-9][0-9]{0,8}", value)
        else value
    )


def _append(document: Document, parent: Node, entry: str) -> str:
    text = document.text
    at = document.yaml_end if parent is document.root else line_end(text, parent.end - 1)
    indent = parent.start - line_start(text, parent.start) if parent.is_block else 0
    return text[:at] + " " * indent + entry + document.newline + text[at:]


def _with(settings: Any, key: KeyPath, value: Any) -> dict[str, Any]:
    """`settings` as they should be after the change."""
    changed = dict(settings) if isinstance(settings, Mapping) else {}
    alike = (written for written in changed if canonical(written) == key[0])
    name = key[0] if key[0] in changed else next(alike, key[0])
    if key[1:]:
        inner = changed.get(name)
        if key[0] in SHORT_FOR and isinstance(inner, str | list):
            inner = {SHORT_FOR[key[0]]: inner}
        value = _with(inner, key[1:], value) or None
    if value is None:
        changed.pop(name, None)
    else:
        changed[name] = value
    return changed


def _reads_as(text: str, expected: Mapping[str, Any]) -> bool:
    try:
        return bool(stated(parse_document(text).settings) == stated(expected))
    except Problem:
        return False
