"""OpenCode's permission rules as a list, turned into the mapping that `opencode_permission` takes."""

import json
from typing import Any

from runbell.engines.guard.commands import glob_matches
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


def from_json(text: str | None) -> Any:
    try:
        return as_mapping(json.loads(text)) if text and text.strip() else None
    except (ValueError, RecursionError):
        example = '{"bash": {"*": "allow"}, "edit": "deny"}'
        raise Problem(f"not valid JSON. Write it like {example}.", ("permission",)) from None
