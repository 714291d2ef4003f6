"""The command line of opencode-scheduled-tasks."""

import shutil
import time
from typing import TYPE_CHECKING

import click

from runbell.base.errors import AlreadyExists
from runbell.base.home import short_path
from runbell.cli.common import current_home, open_app
from runbell.cli.migration.imports import mention_import
from runbell.cli.output import hint, say, warn

if TYPE_CHECKING:
    from runbell.app.context import App


@click.command("opencode-scheduler", no_args_is_help=True)
@click.option("--install", is_flag=True, help="Read ~/.config/opencode/tasks, and install Runbell's service.")
@click.option("--uninstall", is_flag=True, help="Remove Runbell's service.")
@click.option("--install-skill", is_flag=True, help="Give OpenCode the skill for scheduling.")
@click.option("--status", is_flag=True, help="Show the scheduler and the tasks.")
@click.option("--list", is_flag=True, help="Show the tasks and their next times.")
@click.option("--run-once", is_flag=True, help="Start what is due, without a daemon.")
@click.option("--force", is_flag=True, help="With --install: as for `runbell service install`.")
@click.option("--save-keys/--no-save-keys", default=None, help="With --install: likewise.")
@click.pass_context
def opencode_scheduler_command(
    ctx: click.Context, /, force: bool, save_keys: bool | None, **flags: bool
) -> None:
    """Take the flags of opencode-scheduled-tasks."""
    from runbell.app.edits.authority import permit_administration
    from runbell.app.scheduler.rounds import tick_once
    from runbell.cli.setup import service
    from runbell.compat.schedulers.opencode_tasks import DATABASE, usual_folder

    if sum(flags.values()) != 1:
        ctx.fail("Give one flag at a time.")
    if not (flags["status"] or flags["list"]):
        permit_administration(current_home())
    if not flags["uninstall"]:
        mention_import(open_app(), usual_folder().with_name(DATABASE))
    if flags["install"]:
        _read_folder(open_app())
        ctx.invoke(service.service_install, save_keys=save_keys, force=force, as_json=False)
    elif flags["uninstall"]:
        ctx.invoke(service.service_uninstall)
    elif flags["install_skill"]:
        _install_skill()
    elif flags["run_once"]:
        _read_folder(app := open_app())
        started = tick_once(app)
        for run in started or ():
            say(f"Started run {run.id} of {run.task}.")
        if started is None:
            hint("The daemon is running, and starts what is due.")
    else:
        _show(open_app(), with_scheduler=flags["status"])


def _is_read(app: "App") -> bool:
    from runbell.app.tasks.sources import added_sources
    from runbell.compat.schedulers.opencode_tasks import usual_folder

    return usual_folder().resolve() in (source.folder for source in added_sources(app))


def _read_folder(app: "App") -> None:
    from runbell.app.requests import source_changes
    from runbell.compat.schedulers.opencode_tasks import usual_folder

    if _is_read(app):
        return
    usual_folder().mkdir(parents=True, exist_ok=True)
    try:
        source = source_changes.add(app, usual_folder(), time.time())
    except AlreadyExists:
        hint(f"The tasks of {short_path(usual_folder())} were imported, so the folder itself is not read.")
        return
    say(f"Added {short_path(source.folder)} as `{source.name}`.")
    for remark in app.remarks:
        warn(remark)


def _install_skill() -> None:
    from runbell.compat.schedulers.opencode_tasks import SKILL, skill_file

    skill_file().parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(SKILL, skill_file())
    say(f"Installed {short_path(skill_file())}.")
    hint("For the tools that it names: `opencode mcp add scheduler -- runbell mcp --tools opencode`.")


def _show(app: "App", *, with_scheduler: bool) -> None:
    from runbell.app import daemon_control
    from runbell.app.requests import imported_jobs
    from runbell.app.service.record import installed_service
    from runbell.compat.schedulers.opencode_tasks import usual_folder
    from runbell.mcp.toolsets.opencode_tools import list_tasks

    if with_scheduler:
        service, daemon = installed_service(app.home), daemon_control.running_daemon(app.home)
        say(f"Scheduler: {'' if service else 'not '}installed, {'' if daemon else 'not '}running")
        say(f"  Service: {short_path(service.file)}\n" if service else "")
    say(list_tasks(app, status="pending"))
    if usual_folder().is_dir() and not _is_read(app):
        stores = imported_jobs.import_from(app, usual_folder(), time.time(), dry_run=True).stores[:1]
        if unread := [each for _, outcomes in stores for each in outcomes if each.result == "imported"]:
            say(f"\nIn {short_path(usual_folder())}, and not run until you use --install: {len(unread)}")
            for each in unread:
                say(f"  {each.name:<26} {each.summary if each.enabled else 'disabled'}")
