"""Permissions in words, and what is wrong with them on any engine."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from runbell.engines.guard.commands import DEFAULT_DENIED, denied_patterns

if TYPE_CHECKING:  # the hook loads this module, without site-packages
    from runbell.task.permissions import Permissions

# Commands that are of use only with a host, a login or a socket outside.
_NEEDS_A_LOGIN = (
    r"(git (push|pull|fetch|clone)|\w+ (publish|upload|deploy|login)|gh|glab|ssh|scp|rsync|curl|wget"
    r"|docker|podman|kubectl|helm|terraform|tofu|pulumi|ansible|aws|gcloud|az|fly|heroku|vercel"
    r"|psql|mysql|systemctl|sudo)\b"
)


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
    if rules.ask_commands:
        lines.append(f"Commands that wait for a person: {', '.join(rules.ask_commands)}")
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


def rule_faults(rules: "Permissions", is_confined: bool = False) -> dict[str, str]:
    """By key, rules that would silently do nothing."""
    if rules.allow_hosts and not (is_confined or rules.is_confined):
        return {"permissions.allow_hosts": "only `confined` closes the network. Add `preset: confined`."}
    for key in ("allow_commands", "deny_commands", "ask_commands", "allow_dirs"):
        if any(not entry.strip(" !") for entry in getattr(rules, key)):
            return {f"permissions.{key}": "an entry is empty. Quote one that starts with `!` or `#`."}
    for at, pattern in enumerate(rules.deny_commands):
        if denied_patterns(rules.deny_commands[: at + 1]) == denied_patterns(rules.deny_commands[:at]):
            defaults = ", ".join(DEFAULT_DENIED)
            return {
                "permissions.deny_commands": f"`{pattern}` removes nothing. The defaults are: {defaults}."
            }
    return {}


def asked_in_vain(rules: "Permissions") -> Iterator[str]:
    """Allowing a command lifts neither a denial nor the confinement."""
    denied = tuple(each.strip(" *") + " " for each in denied_patterns(rules.deny_commands))
    for pattern in rules.ask_commands:
        command = pattern.replace("*", " ").strip()
        if f"{command} ".startswith(denied):
            yield f"`{pattern}` of `ask_commands` is also denied, so it is never asked for."
        elif rules.is_confined and re.match(_NEEDS_A_LOGIN, command):
            needs = "its login in the task's `env`" + ("" if rules.allow_hosts else ", and `allow_hosts`")
            yield (
                f"`{pattern}` of `ask_commands` stays confined once it is allowed, without your logins, keys "
                f"or sockets, and is likely to fail. Give it {needs}. "
                "Or use `workspace`, or `worktree.pr` to push."
            )
