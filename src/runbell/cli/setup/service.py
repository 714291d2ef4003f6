"""Commands that install the service, and that take it or all of Runbell away."""

import os
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runbell.base.errors import BadInput, RunbellError
from runbell.base.home import Home, short_path
from runbell.cli.common import current_home, json_option, open_app
from runbell.cli.output import clean, hint, print_json, say, warn

if TYPE_CHECKING:
    from runbell.app.service.record import Service


@click.group("service")
def service_command() -> None:
    """Have the system start the daemon, also after a reboot."""


@service_command.command("install")
@click.option(
    "--save-keys/--no-save-keys",
    default=None,
    help="Save this shell's API keys for runs [ask in a terminal].",
)
@click.option("--force", is_flag=True, help="Even if this copy of Runbell is in a cache or temporary folder.")
@json_option
def service_install(save_keys: bool | None, force: bool, as_json: bool) -> None:
    """Install and start it, with this shell's PATH. Repeat it when that changes."""
    from runbell.app.service.environment import keys_only_in_shell, shortfalls
    from runbell.app.service.systems import system_manager
    from runbell.app.setup import daemon_service
    from runbell.base.environment import save_variable

    home, manager = open_app().home, system_manager()
    service = daemon_service.plan(home, manager, allow_cache=force)
    keys, env_file = keys_only_in_shell(home, os.environ), short_path(home.env)
    if keys and save_keys is None and sys.stdin.isatty():
        question = f"Only this shell has {', '.join(keys)}. Save for runs in {env_file}, which is private?"
        save_keys = click.confirm(clean(question), err=True)
    saved, unsaved = (keys, []) if save_keys else ([], keys)
    # First, since the service may start a run at once.
    for name in saved:
        save_variable(home.env, name, os.environ[name])
    if saved:
        hint(f"Saved {', '.join(saved)} in {env_file}.")
    daemon, advice = daemon_service.install(home, manager, service), manager.logout_advice()
    if as_json:
        facts = {"name": service.name, "file": service.file, "pid": daemon.pid, "env": service.env}
        print_json(facts | {"saved_keys": saved, "unsaved_keys": unsaved})
    else:
        say(f"Installed {short_path(service.file)}.")
        say(f"The daemon is running (pid {daemon.pid}), and {manager.title} starts it when you log in.")
    if advice:
        hint(advice)
    for shortfall in shortfalls(home, os.environ):
        hint(shortfall)
    if unsaved:
        warn(
            f"Runs will not get {', '.join(unsaved)}, which only this shell has. "
            "Repeat this with --save-keys, or use `runbell env set NAME`."
        )


@service_command.command("uninstall")
def service_uninstall() -> None:
    """Stop and remove it. Tasks, history and runs in flight stay."""
    from runbell.app import daemon_control

    home = current_home()
    if _remove_service(home) and not daemon_control.running_daemon(home):
        hint("The daemon is not running. `runbell start` runs it until the next reboot.")


@service_command.command("run", hidden=True)
def service_run() -> None:
    """What the service manager starts."""
    from runbell.app import daemon_control
    from runbell.app.service.record import installed_service

    home = current_home()
    # A clean exit: after a failure the manager would keep trying, and undo the next `runbell stop`.
    if daemon_control.running_daemon(home):
        return
    home.create()
    become_service(home.daemon_log, installed_service(home))
    from runbell.daemon.serve import serve

    serve(home)


def become_service(log: Path, service: "Service | None") -> None:
    sys.stdout = sys.stderr = log.open("a", buffering=1, encoding="utf-8")
    if sys.platform == "win32":
        # A child of pythonw has no console, so each program that it started would open a window.
        sys.executable = str(Path(sys.executable).with_name("python.exe"))
    if service:
        os.environ.update(service.env)


@click.command("uninstall")
@click.option("--purge", is_flag=True, help="Also cancel runs, and delete tasks, history and saved keys.")
@click.option("--yes", is_flag=True, help="Purge without asking.")
def uninstall_command(purge: bool, yes: bool) -> None:
    """Remove the service and daemon; with --purge, all data too.

    Agents that `connect` set up are disconnected.
    """
    from runbell.app import daemon_control
    from runbell.app.service.location import removal_command
    from runbell.app.setup import uninstall

    home = current_home()
    work = uninstall.work_folders(home)
    places = " and ".join(short_path(path) for path in (home.root, *work) if os.path.lexists(path))
    if purge and places:
        uninstall.check_is_home(home)
        if not yes:
            _confirm_purge(places)
    _remove_service(home)
    remove_worker_service(home)
    _disconnect_agents(home)
    if stopped := daemon_control.stop(home):
        say(f"Stopped the daemon (pid {stopped.pid}).")
    if purge:
        _leave_the_cluster(home)
    if purge and (cancelled := uninstall.end_runs(home)):
        say(f"Cancelled {cancelled} {'run' if cancelled == 1 else 'runs'}.")
    _list_branches(home)
    if purge and places:
        click.get_current_context().close()  # and with it the database, which Windows would not delete
        left = uninstall.purge(home, work)
        say(f"Deleted Runbell's files in {places}.")
        for path in left:
            say(f"Kept {short_path(path)}: Runbell did not make all that is there.")
    elif places:
        say(f"Kept {places}; runs in flight go on. `runbell uninstall --purge` deletes tasks and history.")
    say(f"To remove the program itself: {removal_command()}")


def _confirm_purge(places: str) -> None:
    what = f"cancels runs in flight, and deletes the tasks, history, saved keys and work files in {places}"
    if not sys.stdin.isatty():
        raise BadInput(f"--purge {what}. Add --yes to confirm.")
    click.confirm(clean(f"This {what}. Go on?"), abort=True, err=True)


def _remove_service(home: Home) -> bool:
    from runbell.app.service.systems import system_manager
    from runbell.app.setup import daemon_service

    service = daemon_service.uninstall(home, system_manager())
    say(f"Removed the service {short_path(service.file)}." if service else "No service is installed.")
    return bool(service)


def remove_worker_service(home: Home) -> bool:
    from runbell.app.service.systems import system_manager
    from runbell.app.setup import worker_service

    if service := worker_service.uninstall(home, system_manager()):
        say(f"Removed the worker's service {short_path(service.file)}.")
    return bool(service)


def _disconnect_agents(home: Home) -> None:
    """Or an agent's next start would bring the home back, or look for a program that is gone."""
    from runbell.app.setup import connect

    with suppress(RunbellError, sqlite3.Error):
        for engine in connect.connected(app := open_app()) if home.database.exists() else ():
            try:
                connect.disconnect(app, engine)
                say(f"Disconnected {engine}.")
            except RunbellError as error:
                warn(f"The MCP server and skill `runbell` are still in {engine}'s settings: {error}")


def _leave_the_cluster(home: Home) -> None:
    """Nothing is purged under a worker, and runs on other machines are out of reach without the daemon."""
    from runbell.app.setup import worker_service
    from runbell.store import workers

    worker_service.require_stopped(home)
    with suppress(RunbellError, sqlite3.Error):
        for run, _ in workers.awaited(open_app().db) if home.database.exists() else ():
            warn(
                f"Run {run.id} of {run.task} is on a worker, and goes on there until its end or its timeout."
            )


def _list_branches(home: Home) -> None:
    from runbell.app.setup.uninstall import kept_branches

    try:
        branches = kept_branches(home)
    except (RunbellError, sqlite3.Error):
        warn("The history cannot be read, so any git branches that runs left cannot be listed.")
        return
    if branches:
        say("These git branches stay; `git branch -D NAME` removes one:")
    for branch in branches:
        place = f", in {short_path(branch.directory)}" if branch.directory else ""
        say(f"  {branch.name} (task {branch.task}{place})")
