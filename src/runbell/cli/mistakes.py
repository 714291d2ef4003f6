"""The fix for a command line that click refuses, where the mistake is a usual one."""

import re
import shlex

import click

# What other tools call these commands.
MEANT = {
    "ls": "list",
    "add": "create",
    "new": "create",
    "rm": "delete",
    "remove": "delete",
    "rename": "move",
    "mv": "move",
    "history": "runs",
    "kill": "cancel",
    "help": "--help",
    "version": "--version",
}
# These act on the whole scheduler, and people give them a task's name.
_FOR_ONE_TASK = {"pause": "disable", "resume": "enable", "start": "run", "stop": "cancel", "status": "why"}


def fix_for(error: click.UsageError) -> str | None:
    command = error.ctx.info_name if error.ctx and error.ctx.parent else None
    if isinstance(error, click.NoSuchOption):
        return _for_option(error.option_name, command)
    if extra := re.match(r"Got unexpected extra arguments? \((.*)\)", error.message, re.S):
        if command in _FOR_ONE_TASK:
            instead = f"runbell {_FOR_ONE_TASK[command]} {extra[1]}"
            return f"`{command}` is for the whole scheduler. For one task: {instead}"
        if command in ("create", "update"):
            example = '--schedule "weekdays at 9:00" --prompt "Say hello."'
            return f"Give each value after its flag, and in quotes if it has a space or a `*`: {example}"
        if command == "next":
            return 'Put the schedule in quotes: runbell next "0 9 * * 1-5"'
    if command == "service" and error.message.startswith("No such command"):
        return "It takes `install` or `uninstall`. `runbell status` shows whether it is there."
    return None


def _for_option(option: str, command: str | None) -> str | None:
    if option == "--home":
        return f"It goes before the command: runbell --home PATH {command}"
    if option == "--json" and not command:
        return "It goes after the command: runbell list --json"
    if command in ("create", "update"):
        from runbell.task.values import key_facts

        if facts := key_facts().get(key := option.lstrip("-").replace("-", "_")):
            return f"Set that key with --set {shlex.quote(f'{key}=' + facts['example'])}"
    return None
