"""The flags of `create` and `update`, and the changes to a task file that they stand for."""

import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from runbell.base.errors import BadInput
from runbell.base.home import expand_path, short_path
from runbell.cli.output import hint

if TYPE_CHECKING:
    from runbell.task.problem import KeyPath

F = TypeVar("F", bound=Callable[..., Any])

_TIMING_FLAGS = ("schedule", "cron", "every", "at", "in")
_KEY_FLAGS = {
    "engine": "What runs it: an agent such as opencode, or shell.",
    "model": "The engine's model.",
    "effort": "The model's reasoning effort.",
    "agent": "A custom agent of the engine.",
    "permissions": "read_only, edit, confined, workspace or full.",
    "timezone": "IANA zone, such as Europe/Paris.",
    "timeout": "Longest a run may take, such as 30m.",
    "session_name": "Continue one session across runs.",
    "deliver": "run, or queue the prompt into a session that a terminal owns.",
    "description": "A note for people.",
}


def combined(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator for these options, which `--help` lists in this order."""

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


task_options = combined(
    click.option(
        "--schedule", multiple=True, help='Any schedule form, such as "weekdays at 9:00". Repeatable.'
    ),
    click.option("--cron", metavar="EXPR", help="A 5-field cron expression."),
    click.option("--every", metavar="DURATION", help="An exact interval, such as 90m."),
    click.option("--at", metavar="TIME", help='Once, at a time such as 2030-09-26T21:00 or "tomorrow 8am".'),
    click.option("--in", "in", metavar="DURATION", help="Once, after this long."),
    click.option("--prompt", help="What the agent is asked; for shell, the script."),
    click.option(
        "--prompt-file",
        type=click.Path(allow_dash=True),
        help="Copy the prompt from this file, or - for stdin. The key prompt_file reads one at each run.",
    ),
    click.option(
        "--cwd", multiple=True, type=click.Path(), help="Working directory. Repeat it for one task in each."
    ),
    *(click.option(f"--{key.replace('_', '-')}", help=text) for key, text in _KEY_FLAGS.items()),
    click.option(
        "--session", metavar="ID", help="Continue this session; `current` is the calling agent's own."
    ),
    click.option(
        "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Any other key. Repeatable."
    ),
)


def changes_from(flags: dict[str, Any], zone: str, now: float) -> "dict[KeyPath, Any]":
    """`zone` is the one that the task has if the flags set none."""
    from runbell.task.edit import parse_assignment

    changes: dict[KeyPath, Any] = {}
    assigned = dict(map(parse_assignment, flags["assignments"]))
    if schedule := _schedule(flags, flags["timezone"] or assigned.get(("timezone",)) or zone, now):
        changes["schedule",] = schedule
    if folders := [short_path(os.path.abspath(expand_path(folder))) for folder in flags["cwd"]]:
        changes["cwd",] = folders[0] if len(folders) == 1 else folders
    if flags["session"] == "current":
        from runbell.app.agents.open_sessions import calling_session

        changes |= {(key,): value for key, value in calling_session(os.environ, flags["engine"]).items()}
    elif flags["session"]:
        changes["session_id",] = flags["session"]
    changes |= {(key,): flags[key] for key in _KEY_FLAGS if flags[key] is not None}
    return changes | assigned


def prompt_from(flags: dict[str, Any]) -> str | None:
    from runbell.task.file import MAX_TASK_BYTES, read_task_text

    prompt: str | None = flags["prompt"]
    if (file := flags["prompt_file"]) is None:
        return prompt
    if prompt is not None:
        raise BadInput("Give either --prompt or --prompt-file, not both.")
    if file != "-":
        return read_task_text(Path(file))
    try:
        # One byte past the limit is enough to have the task refused.
        data = sys.stdin.buffer.read(MAX_TASK_BYTES + 1)
        return data.decode(errors="strict" if len(data) <= MAX_TASK_BYTES else "replace")
    except UnicodeDecodeError:
        raise BadInput("The prompt on standard input is not UTF-8 text.") from None


def _schedule(flags: dict[str, Any], zone_name: str, now: float) -> str | list[str] | None:
    from runbell.app.views.forecasts import pinned_down
    from runbell.base.clock import from_epoch
    from runbell.timing.durations import parse_duration
    from runbell.timing.moments import understand_moment
    from runbell.timing.zones import find_zone

    given = [flag for flag in _TIMING_FLAGS if flags[flag] not in (None, ())]
    if len(given) > 1:
        raise BadInput(
            f"--{given[0]} and --{given[1]} both set the schedule. Keep one, or repeat --schedule."
        )
    match given:
        case []:
            return None
        case ["schedule"]:
            forms = list(flags["schedule"])
            return forms if len(forms) > 1 else pinned_down(forms[0], str(zone_name), now)
        case ["cron"]:
            return str(flags["cron"])
        case ["every"]:
            return f"every {flags['every']}"
    zone = find_zone(str(zone_name))
    if given == ["at"]:
        moment = understand_moment(flags["at"], zone, from_epoch(now)).astimezone(zone)
        hint(f"--at is read as {moment:%A %Y-%m-%d %H:%M:%S} ({zone.key}).")
    else:
        moment = (from_epoch(math.ceil(now)) + parse_duration(flags["in"])).astimezone(zone)
    return f"at {moment.isoformat(timespec='seconds')}"
