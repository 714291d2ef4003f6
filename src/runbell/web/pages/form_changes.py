"""From the controls that a person changed to a task's keys. The rest of each value stays as it is written."""

import re
from collections.abc import Mapping
from typing import Any

from runbell.task.edit import SHORT_FOR
from runbell.task.frontmatter import canonical
from runbell.task.problem import Problem

# A file's own value replaces these defaults whole, so a change starts from the default.
_REPLACED_WHOLE = ("permissions", "worktree", "verify", "mcp")


def keys_for(
    changed: Mapping[str, Any],
    shown: Mapping[str, Any],
    written: Mapping[str, Any],
    defaults: Mapping[str, Any],
) -> tuple[dict[str, Any], list[Problem]]:
    """`changed` and `shown` are by control; `written` is the file's frontmatter. None removes a key."""
    written = {name: defaults[name] for name in _REPLACED_WHOLE if name in defaults} | {
        canonical(name): value for name, value in written.items() if value is not None
    }
    keys: dict[str, Any] = {}
    problems = []
    for name in dict.fromkeys(control.partition(".")[0] for control in changed):
        try:
            if name in changed:
                keys[name] = _value(name, changed[name], shown.get(name), written.get(name))
            else:
                keys[name] = _group(name, changed, shown, written.get(name))
            if name == "verify" and keys[name] is None and name in defaults:
                raise Problem("[defaults] in config.toml sets one. To run none here, write `true`.", (name,))
        except Problem as problem:
            problems.append(problem)
    return keys, problems


def _group(name: str, changed: Mapping[str, Any], shown: Mapping[str, Any], written: Any) -> Any:
    short = SHORT_FOR.get(name)
    is_mapping = isinstance(written, Mapping)
    parts = dict(written) if is_mapping else {short: written} if short and written else {}
    for control, value in changed.items():
        group, _, part = control.partition(".")
        if group == name and control != "worktree.on":
            spelt = next((each for each in parts if canonical(each) == part), part)
            parts[spelt] = _value(control, value, shown.get(control), parts.get(spelt)) or None
    parts = {part: value for part, value in parts.items() if value is not None}
    if name == "worktree":
        if changed.get("worktree.on", shown.get("worktree.on")):
            return parts or True
        if any(value for control, value in {**shown, **changed}.items() if control.startswith("worktree.")):
            raise Problem("its options need it. Switch it on, or clear them.", (name, "on"))
        return False
    return parts[short] if list(parts) == [short] and not is_mapping else parts or None


def _value(control: str, value: Any, shown: Any, written: Any) -> Any:
    if control == "mcp":
        return _servers(value, shown or [], written or {})
    if control == "fallback":
        as_written = dict(zip(shown or (), written if isinstance(written, list) else [written], strict=False))
        return [as_written.get(row) or _fallback(row) for row in value] or None
    if isinstance(value, Mapping):
        return _pairs(value, shown or {}, written or {}) or None
    is_one_of_many = control in ("schedule", "cwd", "after.task") and isinstance(value, list)
    if is_one_of_many and len(value) == 1 and not isinstance(written, list):
        return value[0]
    return value if value is False or control == "prompt" else value or None


def _pairs(pairs: Mapping[str, str], shown: Mapping[str, str], written: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: written.get(name, value) if shown.get(name) == value else value for name, value in pairs.items()
    }


def _fallback(row: str) -> dict[str, str]:
    if len(words := row.split()) > 3:
        raise Problem(f"{row!r} has more than an engine, a model and an effort.", ("fallback",))
    return {
        part: word for part, word in zip(("engine", "model", "effort"), words, strict=False) if word != "-"
    }


def _servers(rows: list[dict[str, Any]], shown: list[dict[str, Any]], written: Any) -> Any:
    """In the file's own shape: a mapping by name, or a list of names and definitions."""
    before = {row["name"]: row for row in shown}
    entries = written if isinstance(written, list) else [written] if isinstance(written, str) else None
    old = (
        written
        if entries is None
        else {each if isinstance(each, str) else each.get("name"): each for each in entries}
    )
    servers = {
        row["name"]: old[row["name"]]
        if row == before.get(row["name"])
        else _server(row, before.get(row["name"]), old.get(row["name"]))
        for row in rows
    }
    if len(servers) < len(rows):
        raise Problem("two servers have the same name. Keep one.", ("mcp",))
    if entries is None:  # the form has no row for a server that is switched off
        return {name: each for name, each in old.items() if name in servers or name not in before} | servers
    return [{"name": name} | each if isinstance(each, dict) else name for name, each in servers.items()]


def _server(row: dict[str, Any], before: dict[str, Any] | None, written: Any) -> dict[str, Any] | bool:
    if not row["address"]:
        if row["pairs"]:
            raise Problem(f"`{row['name']}` needs either a `command` or a `url`.", ("mcp",))
        return True
    where, extras = ("url", "headers") if re.match(r"https?:|\{", row["address"]) else ("command", "env")
    server = dict(written) if isinstance(written, Mapping) and where in written else {}
    if not (server and before and before["address"] == row["address"]):
        server = {key: value for key, value in server.items() if key != "args"} | {where: row["address"]}
    if not (before and before["pairs"] == row["pairs"] and server.keys() & {extras, "environment"}):
        server.pop("environment", None)
        server[extras] = row["pairs"]
    return {key: value for key, value in server.items() if value}
