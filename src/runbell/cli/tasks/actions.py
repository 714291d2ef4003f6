"""Commands that act on a task as a whole."""

import time
from pathlib import Path

import click

from runbell.base.vocabulary import State
from runbell.cli.common import json_option, name_argument, open_app, version_option
from runbell.cli.display import print_tasks_json
from runbell.cli.output import hint, print_json, say, warn
from runbell.cli.tasks.edits import report_saved


@click.command("enable")
@name_argument
@version_option
@json_option
def enable_command(name: str, if_version: int | None, as_json: bool) -> None:
    """Let a task's schedule fire, from now on."""
    from runbell.app.edits import task_edits

    app = open_app()
    report_saved(
        app, "Enabled", task_edits.set_enabled(app, name, True, time.time(), if_version=if_version), as_json
    )


@click.command("disable")
@name_argument
@version_option
@json_option
def disable_command(name: str, if_version: int | None, as_json: bool) -> None:
    """Stop a task's schedule from firing."""
    from runbell.app.edits import task_edits

    app, now = open_app(), time.time()
    rows = task_edits.set_enabled(app, name, False, now, if_version=if_version)
    if as_json:
        print_tasks_json(app, rows, now)
    else:
        say(f"Disabled {name}")
    if rows[0].state == State.NEEDS_APPROVAL:
        hint("It still waits for approval. `runbell approve NAME --reject` turns it down.")


@click.command("reset")
@name_argument
@click.option("--session", is_flag=True, help="Also forget its named session, so that it starts afresh.")
@click.option("--budget", is_flag=True, help="Also count its total budget from nothing again.")
@json_option
def reset_command(name: str, session: bool, budget: bool, as_json: bool) -> None:
    """Clear a task's failures, its pause and any usage limit on it."""
    from runbell.app.edits import task_edits
    from runbell.app.requests import follow_ups

    app = open_app()
    for forgotten in follow_ups.forget_named(app, name, time.time()) if session else ():
        hint(f"Forgot the session `{forgotten}`.")
    report_saved(app, "Reset", task_edits.reset(app, name, time.time(), budget=budget), as_json)


@click.command("copy")
@name_argument
@click.argument("new_name")
@json_option
def copy_command(name: str, new_name: str, as_json: bool) -> None:
    """Copy a task under a new name, switched off."""
    from runbell.app.edits import task_edits

    app, now = open_app(), time.time()
    rows = task_edits.copy(app, name, new_name, now)
    if as_json:
        print_tasks_json(app, rows, now)
    else:
        say(f"Copied {name} to {new_name}. The copy is disabled until `runbell enable {new_name}`.")


@click.command("move")
@name_argument
@click.argument("new_name", required=False)
@click.option("--to", "source", metavar="SOURCE", help="Into this source, or `home`.")
@click.option("--project", is_flag=True, help="Into this repository's .runbell/tasks.")
@json_option
def move_command(name: str, new_name: str | None, source: str | None, project: bool, as_json: bool) -> None:
    """Rename a task or move it to another source, with its history.

    NEW_NAME is NAME or SOURCE/NAME.
    """
    from runbell.app.edits import task_edits
    from runbell.app.requests import source_changes

    app, now = open_app(), time.time()
    if project:
        source = source_changes.project_source(app, Path.cwd(), now).name
    if source:
        is_home = source == "home" and source not in app.settings.config.sources
        new_name = f"{'' if is_home else source}/{new_name or ''}"
    if not new_name:
        raise click.UsageError("Give a NEW_NAME, --to SOURCE or --project.")
    rows = task_edits.move(app, name, new_name, now)
    if as_json:
        print_tasks_json(app, rows, now)
    else:
        say(f"Moved {name} to {rows[0].base_name}")
    for remark in app.remarks:
        warn(remark)


@click.command("delete")
@name_argument
@version_option
@json_option
def delete_command(name: str, if_version: int | None, as_json: bool) -> None:
    """Remove a task's file. Its history stays."""
    from runbell.app.edits import task_edits
    from runbell.app.runs import results, runner
    from runbell.store import history

    app, now = open_app(), time.time()
    rows = task_edits.delete(app, name, now, if_version=if_version)
    if as_json:
        print_json({"deleted": [row.name for row in rows]})
    else:
        say(f"Deleted {name} with its file. Its history stays in `runbell runs`.")
    if rows[0].parsed.linked:
        hint("Only the link was removed, not the file that it led to.")
    results.collect(app, now)
    for run in filter(None, (history.running_of(app.db, row.name) for row in rows)):
        if not runner.is_only_prepared(app.home, run, time.time()):
            hint(f"Run {run.id} is still going. `runbell cancel {run.id}` stops it.")
