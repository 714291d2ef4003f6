"""Permissions in words, and what is wrong with them on any engine."""

from typing import TYPE_CHECKING

from runbell.engines.guard.commands import DEFAULT_DENIED, denied_patterns

if TYPE_CHECKING:  # the hook loads this module, without site-packages
    from runbell.task.permissions import Permissions


def describe_rules(rules: "Permissions") -> list[str]:
    from runbell.engines.guard.readers import PROGRAMS

    places = "anywhere" if rules.preset == "full" else f"in {', '.join(['the directory', *rules.allow_dirs])}"
    commands = ", ".join([*rules.allow_commands, f"those that only read there (git, {', '.join(PROGRAMS)})"])
    others = "allowed" if rules.may_run_any_command else "denied"
    others += ", but for those that the provider runs" if rules.is_confined else ""
    lines = [
        f"Files: {'read and change' if rules.may_edit else 'read'} {places}",
        f"Commands: {'any' if rules.may_run_any_command else commands}",
        f"Denied commands: {', '.join(denied_patterns(rules.deny_commands)) or 'none'}",
        f"Web and other tools: {others}",
        f"Questions: {'one ends the run' if rules.questions else 'denied'}",
    ]
    lines += [f"Tool {name}: {action}" for name, action in rules.tools.items()]
    return lines + describe_sandbox(rules)


def describe_sandbox(rules: "Permissions") -> list[str]:
    places = ", ".join(["the directory", *rules.allow_dirs])
    if rules.is_confined:
        return [
            f"Confined: nothing can read or write your files outside {places}",
            "Network: closed, but for " + ", ".join(["an agent's model", *rules.allow_hosts]),
        ]
    return [f"Sandbox: nothing can write outside {places}, the engine's own state"] if rules.sandbox else []


def rule_faults(rules: "Permissions") -> dict[str, str]:
    """By key, rules that would silently do nothing."""
    if rules.allow_hosts and not rules.is_confined:
        return {"permissions.allow_hosts": "only `confined` closes the network. Add `preset: confined`."}
    for key in ("allow_commands", "deny_commands", "allow_dirs"):
        if any(not entry.strip(" !") for entry in getattr(rules, key)):
            return {f"permissions.{key}": "an entry is empty. Quote one that starts with `!` or `#`."}
    for at, pattern in enumerate(rules.deny_commands):
        if denied_patterns(rules.deny_commands[: at + 1]) == denied_patterns(rules.deny_commands[:at]):
            defaults = ", ".join(DEFAULT_DENIED)
            return {
                "permissions.deny_commands": f"`{pattern}` removes nothing. The defaults are: {defaults}."
            }
    return {}
