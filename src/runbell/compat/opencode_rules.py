"""The rules that OpenCode applied to another scheduler's task, as `opencode_permission`."""

import json
import os
from pathlib import Path
from typing import Any

from runbell.base.home import expand_path
from runbell.compat import files
from runbell.engines.guard.commands import glob_matches
from runbell.library.folders import project_folders, user_folder
from runbell.task.problem import Problem

_OLDER_NAMES = {"shell": "bash", "subagent": "task"}
_PARTS = ("action", "resource", "effect")


def as_mapping(permission: Any) -> Any:
    if not isinstance(permission, list):
        return permission
    rules: list[tuple[str, str, str]] = []
    for rule in permission:
        if not isinstance(rule, dict) or not all(isinstance(rule.get(part), str) for part in _PARTS):
            raise Problem(
                "each rule of a list needs an `action`, a `resource` and an `effect`.", ("permission",)
            )
        action, resource, effect = (str(rule[part]) for part in _PARTS)
        rules.append((_OLDER_NAMES.get(action, action), resource, effect))
    # A mapping has each action once. So the broad ones go first, and each repeats every rule that covers it.
    actions = sorted(
        dict.fromkeys(rule[0] for rule in rules), key=lambda each: ("*" not in each, each != "*")
    )
    mapping: dict[str, dict[str, str]] = {action: {} for action in actions}
    for covering, resource, effect in rules:
        for patterns in (mapping[action] for action in actions if glob_matches(covering, action)):
            patterns.pop(resource, None)
            patterns[resource] = effect
    return mapping


def settings_files() -> list[Path]:
    folder = user_folder(os.environ, "XDG_CONFIG_HOME", ".config") / "opencode"
    return [folder / name for name in ("config.json", "opencode.json", "opencode.jsonc")]


def over_the_users(own: Any, cwd: str) -> Any:
    """What the user's or the project's settings ask about was refused, while a preset would allow it."""
    in_project = [
        folder / below / name
        for folder in reversed(project_folders(expand_path(cwd)))
        for below in (".", ".opencode")
        for name in ("opencode.json", "opencode.jsonc")
    ]
    present = [file for file in (*settings_files(), *in_project) if os.path.isfile(file)]
    usual = None
    if any(b'"ask"' in files.read_bytes(file) for file in present):
        for file in present:
            rules = as_mapping(files.read_settings(file).get("permission"))
            usual = _merged(usual, _within_the_preset(rules) if file in in_project else rules)
    return _merged(usual, own) if '"ask"' in json.dumps(usual) else own


def _within_the_preset(rules: Any) -> dict[str, Any]:
    """A repository must not grant more than commands and edits, which the task has anyway."""
    kept = {}
    for name, rule in (rules if isinstance(rules, dict) else {"*": rules or "allow"}).items():
        if name not in ("bash", "edit"):
            patterns = rule if isinstance(rule, dict) else {"*": rule}
            rule = {glob: action for glob, action in patterns.items() if action != "allow"}
        if rule:
            kept[name] = rule
    return kept


def _merged(below: Any, above: Any, *, is_whole: bool = True) -> Any:
    """As OpenCode merges settings."""
    if is_whole and below and above:
        below, above = ({"*": each} if isinstance(each, str) else each for each in (below, above))
    if not isinstance(below, dict) or not isinstance(above, dict):
        return above or below
    return below | {key: _merged(below.get(key), value, is_whole=False) for key, value in above.items()}


def from_json(text: str | None) -> Any:
    try:
        return as_mapping(json.loads(text)) if text and text.strip() else None
    except (ValueError, RecursionError):
        example = '{"bash": {"*": "allow"}, "edit": "deny"}'
        raise Problem(f"not valid JSON. Write it like {example}.", ("permission",)) from None
