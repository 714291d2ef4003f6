"""What many commands share: the home, a few options, and the notices about the daemon."""

import sys
import time
from typing import TYPE_CHECKING

import click

from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.cli.output import hint, warn, when

if TYPE_CHECKING:
    from runbell.app.context import App
    from runbell.store.history import Run


# These only read, or their use case asks `authority` itself. Any other command is for a person alone.
_OPEN_TO_RUNS = {
    "runbell": """list get why check next runs show logs diff inbox missed usage status doctor engines models
        agents skills templates config create update edit enable disable reset copy move delete run cancel
        reply apply undo forget open pause resume approve webhook ui import mcp start opencode-scheduler
        backup""",
    "config": "get",
    "env": "list",
    "notify": "log",
    "source": "list add remove",
    "codex-schedule": "create add list get update delete runs status mcp",
}
_FOR_A_FULL_DISK = ("list", "get", "why", "runs", "show", "logs", "diff", "status", "stop", "forget")


def current_home() -> Home:
    """A command's only way to the home, so a new command is refused to runs until it is listed."""
    context = click.get_current_context()
    home, group = Home(context.find_root().obj), context.parent and context.parent.command.name
    if group and context.info_name not in _OPEN_TO_RUNS.get(group, "").split():
        from runbell.app.edits.authority import permit_administration

        permit_administration(home)
    return home


def open_app() -> "App":
    from runbell.app.context import App

    context = click.get_current_context()
    app = App(current_home(), may_lag=context.info_name in _FOR_A_FULL_DISK)

    @context.call_on_close
    def close() -> None:
        app.db.close()
        if app.lags:
            warn(
                f"Nothing can be saved in {app.home.root}, so the latest edits and results may be missing. "
                "Free some space: `runbell forget NAME --all` removes a task's history and logs."
            )

    return app


def _complete_name(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    from runbell.task.names import is_task_file

    files = Home(ctx.find_root().params.get("home")).tasks.glob("*.md")
    return sorted(file.stem for file in files if is_task_file(file.name) and file.stem.startswith(typed))


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
version_option = click.option(
    "--if-version", type=int, help="Refuse unless the task is still at this version."
)
limit_option = click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    callback=lambda _, __, limit: min(limit, 10**9),  # SQLite's numbers end somewhere
)
name_argument = click.argument("name", shell_complete=_complete_name)
optional_name_argument = click.argument("name", required=False, shell_complete=_complete_name)
run_argument = click.argument("run", shell_complete=_complete_name)


def wake_daemon(app: "App") -> None:
    """For a command whose work is already saved: a daemon that is down is a warning, not a failure."""
    from runbell.app import daemon_control

    try:
        if not daemon_control.wake(app.home):
            warn(daemon_control.NOT_RUNNING)
    except RunbellError as error:
        warn(error)


def mention_service(app: "App") -> None:
    from runbell.app.service.record import service_state

    state, warning = service_state(app.home)
    if warning:
        (warn if state == "broken" else hint)(warning)


def mention_pause(app: "App") -> None:
    from runbell.base.clock import iso
    from runbell.store import global_pause

    if pause := global_pause.current(app.db, time.time()):
        until = f" until {when(iso(pause.until, app.settings.zone))}" if pause.until else ""
        hint(f"Everything is paused{until}. `runbell resume` lets tasks run again.")


def mention_drift(app: "App") -> None:
    from runbell.app.agents import drift

    for text in (*drift.of_agents(app), *drift.of_keys(app)):
        warn(text)


def mark_seen(app: "App", run: "Run") -> None:
    """Only a terminal has a person before it. Changes stay in the inbox, since they wait for a decision."""
    if run.unread and not run.commit_hash and sys.stdout.isatty():
        from runbell.app.requests.run_control import mark_read

        with app.catching_up():
            mark_read(app, [run])
