"""The command line of codex-cli-schedule, over the same operations as its tools. It prints JSON."""

import json
import os
from pathlib import Path
from typing import Any

import click

from runbell import __version__
from runbell.base.errors import BadInput
from runbell.cli.common import current_home, open_app, wake_daemon
from runbell.cli.migration.imports import mention_import
from runbell.cli.output import print_json, warn
from runbell.cli.tasks.options import combined

_MOST_BYTES = 1024**2


def _choose_home(ctx: click.Context, _option: click.Parameter, home: str | None) -> None:
    root = ctx.find_root()
    root.obj = home or root.obj or os.environ.get("CODEX_SCHEDULE_HOME")


_home_option = click.option(
    "--home",
    type=click.Path(),
    expose_value=False,
    callback=_choose_home,
    help="Runbell's home [CODEX_SCHEDULE_HOME, else the usual one].",
)


@click.group("codex-schedule")
@_home_option
@click.version_option(__version__, "-V", "--version", message="runbell %(version)s")
def codex_schedule_command() -> None:
    """Take the commands of codex-cli-schedule."""


_schedule_options = combined(
    click.option(
        "--json", "as_json", metavar="JSON|@FILE", help="What the MCP tool takes; flags override it."
    ),
    click.option("--name"),
    click.option("--prompt"),
    click.option("--prompt-file", type=click.Path(path_type=Path), help="Copy the prompt from this file."),
    click.option("--at", metavar="TIME", help="Once, at a time with an offset."),
    click.option("--every", metavar="LENGTH", help="Such as 30s, 5m, 2h or 1d."),
    click.option("--cron", metavar="EXPRESSION"),
    click.option("--timezone", help="Of --cron [UTC]."),
    click.option("--session", metavar="ID", help="Queue into this session."),
    click.option("--new", is_flag=True, help="Queue into a new session each time."),
    click.option("--cwd", type=click.Path(), help="Of a new session [this directory]."),
    click.option("--model", help="Of a new session."),
    click.option("--pause", is_flag=True),
    click.option("--enable", is_flag=True),
)
_daemon_options = combined(
    click.option("--port", type=click.IntRange(0, 65535), help="Of the dashboard and the HTTP API."),
    click.option("--codex", metavar="PROGRAM", help="Saved as `engines.codex.program`."),
)


@codex_schedule_command.command("create")
@_schedule_options
def create(**flags: Any) -> None:
    """Schedule a prompt."""
    sent = _payload(flags)
    needs = {"name": "--name", "prompt": "--prompt or --prompt-file", "trigger": "--at, --every or --cron"}
    for key, fix in (needs | {"target": "--session or --new"}).items():
        if key not in sent:
            raise BadInput(f"The {key} is missing. Give {fix}.")
    _call("schedule_create", sent)


codex_schedule_command.add_command(create, "add")


@codex_schedule_command.command("list")
def list_schedules() -> None:
    """Show all schedules."""
    _call("schedule_list", {})


@codex_schedule_command.command("get")
@click.argument("schedule_id")
def get(schedule_id: str) -> None:
    """Show one."""
    _call("schedule_get", {"id": schedule_id})


@codex_schedule_command.command("update")
@click.argument("schedule_id")
@_schedule_options
@click.option("--version", type=int, help="Refuse unless it is still at this version.")
def update(schedule_id: str, version: int | None, **flags: Any) -> None:
    """Change, pause or enable one."""
    patch = _payload(flags)
    if isinstance(inner := patch.get("patch"), dict):  # all that the tool takes, and not just its patch
        if patch.pop("id", schedule_id) != schedule_id:
            raise BadInput(f"The `id` in --json is not {schedule_id}. Correct it, or leave it out.")
        expected = patch.pop("expectedVersion", None)
        version = expected if version is None else version
        patch = inner | {key: value for key, value in patch.items() if key != "patch"}
    _call("schedule_update", {"id": schedule_id, "patch": patch, "expected_version": version})


@codex_schedule_command.command("delete")
@click.argument("schedule_id")
def delete(schedule_id: str) -> None:
    """Remove one. Its runs stay on record."""
    _call("schedule_delete", {"id": schedule_id})


@codex_schedule_command.command("runs")
@click.argument("schedule_id", required=False)
@click.option("--limit", type=int, default=100, show_default=True)
def runs(schedule_id: str | None, limit: int) -> None:
    """Show deliveries, newest first."""
    _call("schedule_runs", {"schedule_id": schedule_id, "limit": limit})


@codex_schedule_command.command("start")
@_daemon_options
def start(port: int | None, codex: str | None) -> None:
    """Start the daemon."""
    from runbell.app import daemon_control

    _configure(codex, port)
    daemon_control.start(current_home())
    _call("scheduler_status", {})


@codex_schedule_command.command("serve")
@_daemon_options
def serve(port: int | None, codex: str | None) -> None:
    """Be the daemon, in the foreground."""
    from runbell.daemon.serve import serve

    _configure(codex)
    serve(current_home(), port)


@codex_schedule_command.command("stop")
def stop() -> None:
    """Stop the daemon, which also runs Runbell's other tasks."""
    from runbell.app import daemon_control

    print_json({"stopped": bool(daemon_control.stop(current_home()))})


@codex_schedule_command.command("status")
def status() -> None:
    """Show whether the daemon is running."""
    _call("scheduler_status", {})


@codex_schedule_command.command("mcp")
def mcp() -> None:
    """Be its MCP server."""
    from runbell.mcp.server import serve

    serve(current_home(), "codex", "codex", Path.cwd())


# That tool takes it after a command too.
for _command in set(codex_schedule_command.commands.values()):
    _home_option(_command)


def _call(name: str, sent: dict[str, Any]) -> None:
    from runbell.compat.schedulers.codex_schedule import DATABASE, usual_database
    from runbell.mcp.toolsets.codex_tools import TOOLS

    app, tool = open_app(), TOOLS.tools[name]
    has_own_home = click.get_current_context().find_root().obj
    mention_import(app, app.home.root / DATABASE if has_own_home else usual_database())
    answer = tool.function(app, **tool.parameters.read(sent))
    for warning in answer.pop("warnings", ()) if isinstance(answer, dict) else ():
        warn(warning)
    print_json(answer)
    if name in ("schedule_create", "schedule_update"):
        wake_daemon(app)


def _configure(codex: str | None, port: int | None = None) -> None:
    from runbell.app.configuring import change_config

    (home := current_home()).create()
    if codex:
        change_config(
            home, ("engines", "codex", "program"), os.path.abspath(codex) if os.sep in codex else codex
        )
    if port is not None:
        change_config(home, ("web", "port"), port)


def _payload(flags: dict[str, Any]) -> dict[str, Any]:
    from runbell.base.files import read_text
    from runbell.timing.durations import parse_duration

    given = {name for name, value in flags.items() if value is not None and value is not False}
    for rivals in (
        {"at", "every", "cron"},
        {"session", "new"},
        {"pause", "enable"},
        {"prompt", "prompt_file"},
    ):
        if len(both := sorted(given & rivals)) > 1:
            raise BadInput(f"Give only one of --{' and --'.join(both).replace('_', '-')}.")
    for name, needed in {"timezone": "cron", "cwd": "new", "model": "new"}.items():
        if name in given and needed not in given:
            raise BadInput(f"--{name} goes with --{needed}. Give that too.")
    sent = _json_of(flags["as_json"]) | {name: flags[name] for name in given & {"name", "prompt"}}
    if "prompt_file" in given:
        sent["prompt"] = read_text(flags["prompt_file"], limit=_MOST_BYTES)
    if "at" in given:
        sent["trigger"] = {"type": "at", "at": flags["at"]}
    if "every" in given:
        if (seconds := parse_duration(flags["every"]).total_seconds()) < 1 or seconds % 1:
            raise BadInput("--every takes whole seconds, at least one. Write it like 30s, 5m, 2h or 1d.")
        sent["trigger"] = {"type": "every", "seconds": seconds}
    if "cron" in given:
        sent["trigger"] = {"type": "cron", "expression": flags["cron"], "timezone": flags["timezone"]}
    if "session" in given:
        sent["target"] = {"type": "existing", "sessionId": flags["session"]}
    if "new" in given:
        sent["target"] = {"type": "new", "cwd": flags["cwd"] or os.getcwd(), "model": flags["model"]}
    return sent | ({"enabled": flags["enable"]} if given & {"pause", "enable"} else {})


def _json_of(written: str | None) -> dict[str, Any]:
    from runbell.compat.files import read_json

    try:
        sent = read_json(Path(written[1:])) if written and written[0] == "@" else json.loads(written or "{}")
    except (ValueError, RecursionError) as error:
        raise BadInput(f"--json is not valid JSON ({error}). For a file, write --json @FILE.") from None
    if not isinstance(sent, dict):
        raise BadInput('--json takes an object, such as {"prompt": "Check the build"}.')
    return sent
