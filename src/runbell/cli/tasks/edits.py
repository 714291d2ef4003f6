"""Commands that write a task's keys and prompt."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runbell.base.errors import BadInput, RunbellError
from runbell.base.home import short_path
from runbell.base.vocabulary import State
from runbell.cli.common import (
    json_option,
    mention_drift,
    mention_pause,
    mention_service,
    name_argument,
    open_app,
    version_option,
    wake_daemon,
)
from runbell.cli.display import print_tasks_json, task_fields
from runbell.cli.output import complain, hint, print_fields, say, warn
from runbell.cli.tasks.options import changes_from, prompt_from, task_options
from runbell.task.engines import SCRIPTS

if TYPE_CHECKING:
    from runbell.app.context import App
    from runbell.store.task_rows import TaskRow
    from runbell.task.permissions import Permissions


@click.command("create")
@click.argument("name")
@task_options
@click.option("--template", help="Start from one of `runbell templates`. Other flags override it.")
@click.option("--project", is_flag=True, help="Keep it in this repository's .runbell/tasks, to be committed.")
@json_option
def create_command(name: str, template: str | None, project: bool, as_json: bool, **flags: Any) -> None:
    """Save a new task, to run in the current directory."""
    from runbell.app.agents import confining
    from runbell.app.edits import callers, task_edits
    from runbell.app.requests import inputs, source_changes

    app, prompt = open_app(), prompt_from(flags)
    now, defaults = time.time(), app.settings.defaults
    changes = changes_from(flags, defaults.get("timezone", app.settings.zone), now)
    if template:
        changes, prompt = inputs.from_template(app, template, changes, prompt)
    if (
        not {key[0] for key in changes} & {"schedule", "after", "webhook", "watch"}
        and "schedule" not in defaults
    ):
        raise BadInput("Say when it runs, with --schedule, --cron, --every, --at or --in.")
    if not (prompt or "").strip() and not changes.get(("prompt_file",)):
        raise BadInput("Say what it does, with --prompt, --prompt-file or --template.")
    if project:
        name = source_changes.project_source(app, Path.cwd(), now).task_name(name)
        changes.setdefault(("cwd",), short_path(Path.cwd()))
    # A run's worktree is about to go, and a source's tasks know their own directory.
    if "/" not in name and not callers.enclosing_run(app):
        changes.setdefault(("cwd",), defaults.get("cwd") or short_path(Path.cwd()))
    rows = task_edits.create(app, name, changes, prompt or "", now)
    report_saved(app, "Created", rows, as_json)
    if remark := confining.remark_on(app, rows[0].task):
        hint(remark)
    if any(row.state == State.ACTIVE and (row.progress.next_at or row.parsed.watches) for row in rows):
        mention_service(app)


@click.command("update")
@name_argument
@task_options
@click.option("--unset", multiple=True, metavar="KEY", help="Remove a key. Repeatable.")
@version_option
@json_option
def update_command(
    name: str, unset: tuple[str, ...], if_version: int | None, as_json: bool, **flags: Any
) -> None:
    """Change a task's keys or prompt, keeping the rest of its file."""
    from runbell.app.edits import task_edits
    from runbell.app.views import override_views, task_views
    from runbell.task.edit import parse_key

    app, prompt = open_app(), prompt_from(flags)
    now = time.time()
    row = task_views.rows_to_show(app, name, now)[0]
    changes = changes_from(flags, row.parsed.zone if row.parsed.definition else app.settings.zone, now)
    changes = dict.fromkeys(map(parse_key, unset)) | changes
    if not changes and prompt is None:
        raise BadInput("Nothing to change. Give a flag such as --schedule, --prompt or --set KEY=VALUE.")
    saved = task_edits.update(app, name, changes, prompt, now, if_version=if_version)
    report_saved(app, "Updated", saved, as_json)
    if ("permissions",) in changes and row.parsed.definition and saved[0].parsed.definition:
        _tell_dropped_rules(row.task.rules, saved[0].task.rules)
    for remark in override_views.remarks_on_editing(app, row.name, [key[0] for key in changes]):
        hint(remark)


def _tell_dropped_rules(before: "Permissions", after: "Permissions") -> None:
    rules = ("deny_commands", "ask_commands", "tools", "sandbox")
    if dropped := [f"`{rule}`" for rule in rules if getattr(before, rule) and not getattr(after, rule)]:
        warn(
            f"That replaced all of `permissions`, so the task no longer has {' or '.join(dropped)}. "
            "`--set permissions.preset=NAME` changes only the preset."
        )


@click.command("edit")
@name_argument
def edit_command(name: str) -> None:
    """Open a task in $EDITOR; it is saved only if it is valid."""
    import shutil
    import sys
    import tempfile

    from runbell.app.edits import authority, task_edits, task_files
    from runbell.task.file import read_task_text

    app = open_app()
    authority.permit(app, authority.Action.REWRITE)  # before an editor is started
    row = task_files.file_rows(app, name, time.time())[0]
    original = read_task_text(app.home.tasks / row.file)
    draft = Path(tempfile.mkdtemp(prefix="runbell-edit-"), "task.md")
    draft.write_bytes(original.encode())
    while True:
        try:
            click.edit(filename=str(draft))
            if (text := read_task_text(draft)) == original:
                say("Nothing was changed.")
            else:
                rows = task_edits.replace_text(app, name, text, time.time(), if_version=row.parsed.version)
                report_saved(app, "Updated", rows, as_json=False)
            break
        except RunbellError as error:
            complain(error)
            if not (
                isinstance(error, BadInput)
                and sys.stdin.isatty()
                and click.confirm("Edit it again?", default=True)
            ):
                warn(f"The task is as it was. Your text is kept in {draft}.")
                raise click.exceptions.Exit(error.exit_code) from None
    shutil.rmtree(draft.parent)


def report_saved(app: "App", verb: str, rows: "list[TaskRow]", as_json: bool) -> None:
    from runbell.app.tasks import checks
    from runbell.app.views import groups, task_views
    from runbell.engines.registry import get_engine

    now = time.time()
    if as_json:
        print_tasks_json(app, rows, now)
    else:
        task = groups.folded([task_views.task_view(app, row, now) for row in rows])
        say(f"{verb} {task['name']}")
        print_fields(task_fields(task, now))
    if any(row.state == State.ACTIVE for row in rows):
        wake_daemon(app)
        mention_pause(app)
    for text in (remarks := checks.remarks_on_saved(app, rows, now)):
        warn(text)
    agents = [row.parsed.engine for row in rows if row.parsed.engine not in SCRIPTS]
    if any(remarks or (name and get_engine(name).needs_only_key) for name in agents):
        mention_drift(app)
