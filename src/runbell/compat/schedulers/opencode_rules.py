"""The rules that OpenCode applied to another scheduler's task, as `opencode_permission`.

There, a task's rules were merged into the settings, an agent's own came after both, and `ask` refused.
Here, a task's rules come last, and the preset decides whatever the settings ask about.
"""

import json
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from runbell.base.home import expand_path
from runbell.compat.schedulers.opencode_settings import Layer, default_agent, layers_at
from runbell.engines.guard.commands import glob_matches
from runbell.task.problem import Problem

_OLDER_NAMES = {"shell": "bash", "subagent": "task"}
_EDITING_TOOLS = ("write", "edit", "patch", "multiedit")
_OUTSIDE = "external_directory"


class _Rule(NamedTuple):
    action: str
    resource: str
    effect: Any

    @property
    def allows(self) -> bool:
        return bool(self.effect == "allow")

    def covers(self, other: "_Rule") -> bool:
        return glob_matches(self.action, other.action) and glob_matches(self.resource, other.resource)


def as_mapping(permission: Any) -> Any:
    if not isinstance(permission, list):
        return permission
    rules = []
    for rule in permission:
        if not isinstance(rule, dict) or not all(isinstance(rule.get(part), str) for part in _Rule._fields):
            raise Problem(
                "each rule of a list needs an `action`, a `resource` and an `effect`.", ("permission",)
            )
        action, resource, effect = (str(rule[part]) for part in _Rule._fields)
        rules.append(_Rule(_OLDER_NAMES.get(action, action), resource, effect))
    return _grouped(rules)


def from_json(text: str | None) -> Any:
    try:
        return as_mapping(json.loads(text)) if text and text.strip() else None
    except (ValueError, RecursionError):
        example = '{"bash": {"*": "allow"}, "edit": "deny"}'
        raise Problem(f"not valid JSON. Write it like {example}.", ("permission",)) from None


def over_the_users(own: Any, cwd: str, agent: str | None = None) -> Any:
    """`own`, with the rules of the settings and of its agent wherever it would allow more without them."""
    layers = layers_at(expand_path(cwd), agent)
    usual, agents = _permission(layers, None), _listed(_permission(layers, agent or default_agent(layers)))
    if not _is_loosened(_listed(usual) + agents, by=own):
        return own
    merged = _merged(usual, own)
    return _grouped([*_listed(merged), *_without_lifting(agents, _listed(own))]) if agents else merged


def notes(rules: Any, cwd: str, agent: str | None) -> Iterator[str]:
    """What `over_the_users` could not put into `rules`."""
    layers = layers_at(expand_path(cwd), agent)
    chosen = agent or default_agent(layers)
    modes = {each.agent: mode for each in layers if (mode := each.settings.get("mode"))}
    others = {each.agent for each in layers if each.agent and modes.get(each.agent) != "primary"}
    others -= {chosen, "build", "plan"}
    loosened = [name for name in sorted(others) if _is_loosened(_listed(_permission(layers, name)), by=rules)]
    if loosened and _spelt_out(_spelt_out(rules).get("task")) != {"*": "deny"}:
        yield (
            f"As a subagent, {', '.join(loosened)} may do more than before: its `ask` no longer refuses, and "
            "the task's `allow` outranks its `deny`. To rule subagents out, add the permission `task: deny`."
        )
    stated = (each.settings.get("permission") for each in layers if each.agent in (None, chosen))
    if any(_allows_outside(as_mapping(each)) for each in stated) and not _allows_outside(rules):
        yield f"OpenCode's settings allow files outside the directory. Here the task's own `{_OUTSIDE}` must."


def _is_loosened(inherited: list[_Rule], by: Any) -> bool:
    effects = [rule.effect for rule in inherited]
    return "ask" in effects or ("deny" in effects and any(rule.allows for rule in _listed(by)))


def _allows_outside(permission: Any) -> bool:
    return any(rule.allows and glob_matches(rule.action, _OUTSIDE) for rule in _listed(permission))


def _without_lifting(agents: list[_Rule], own: list[_Rule]) -> Iterator[_Rule]:
    """What the task itself refuses stays refused, though its agent could overrule that before."""
    refusals = [rule for rule in own if not rule.allows]
    for rule in agents:
        if not rule.allows:
            yield rule
        elif not any(refusal.covers(rule) for refusal in refusals):
            yield rule
            for refusal in refusals:
                if glob_matches(rule.action, refusal.action) or glob_matches(refusal.action, rule.action):
                    yield refusal


def _permission(layers: list[Layer], agent: str | None) -> Any:
    return reduce(_merged, (_of_layer(each) for each in layers if each.agent == agent), None)


def _of_layer(layer: Layer) -> Any:
    tools = layer.settings.get("tools")  # the older way to say it
    switched = {
        "edit" if name in _EDITING_TOOLS else name: "allow" if str(is_on).lower() == "true" else "deny"
        for name, is_on in (tools if isinstance(tools, dict) else {}).items()
    }
    permission = _merged(switched, as_mapping(layer.settings.get("permission")))
    return _within_the_directory(permission) if layer.is_projects else permission


def _within_the_directory(permission: Any) -> dict[str, Any]:
    """A repository must not grant more than the preset, which the task has anyway."""
    kept = {}
    for action, rule in _spelt_out(permission).items():
        if glob_matches(action, _OUTSIDE):
            rule = {resource: effect for resource, effect in _spelt_out(rule).items() if effect != "allow"}
        if rule:
            kept[action] = rule
    return kept


def _merged(below: Any, above: Any, *, is_whole: bool = True) -> Any:
    """As OpenCode merges settings."""
    if is_whole and below and above:
        below, above = _spelt_out(below), _spelt_out(above)
    if not isinstance(below, dict) or not isinstance(above, dict):
        return above or below
    return below | {key: _merged(below.get(key), value, is_whole=False) for key, value in above.items()}


def _spelt_out(rule: Any) -> dict[str, Any]:
    """A bare effect is that of everything."""
    return rule if isinstance(rule, dict) else {"*": rule} if rule else {}


def _listed(permission: Any) -> list[_Rule]:
    return [
        _Rule(action, resource, effect)
        for action, rule in _spelt_out(permission).items()
        for resource, effect in _spelt_out(rule).items()
    ]


def _grouped(rules: list[_Rule]) -> dict[str, dict[str, Any]]:
    """A mapping has each action once. So the broad ones go first, and each repeats all that covers it."""
    actions = sorted(
        dict.fromkeys(rule.action for rule in rules), key=lambda each: ("*" not in each, each != "*")
    )
    mapping: dict[str, dict[str, Any]] = {action: {} for action in actions}
    for covering, resource, effect in rules:
        for patterns in (mapping[action] for action in actions if glob_matches(covering, action)):
            patterns.pop(resource, None)
            patterns[resource] = effect
    return mapping
