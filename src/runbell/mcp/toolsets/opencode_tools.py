"""The tools of opencode-scheduled-tasks, which answer in text. A one-off's id is its task's name."""
# ruff: noqa: A002

import os
import time
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.edits import ceilings, task_edits
from runbell.app.requests import imported_jobs
from runbell.app.tasks.sources import added_sources
from runbell.app.views import task_views
from runbell.base.errors import BadInput
from runbell.base.home import expand_path, short_path
from runbell.base.vocabulary import State, Status
from runbell.compat import times
from runbell.compat.schedulers import opencode_tasks
from runbell.compat.times import utc_text
from runbell.mcp.toolset import Toolset, about
from runbell.mcp.toolsets import shims
from runbell.store import history, task_rows
from runbell.store.task_rows import TaskRow
from runbell.task.ceiling import OPENCODE_WORKSPACE
from runbell.task.frontmatter import split_markdown
from runbell.timing.forms import At, Once
from runbell.timing.moments import parse_moment
from runbell.timing.zones import find_zone

TOOLS = Toolset(
    "Schedules OpenCode runs, unattended. A run knows nothing of this conversation, so write prompts that "
    "stand alone.",
    in_place_of={"list": "list_tasks", "runs": "task_history"},
    old_stores=lambda _: [opencode_tasks.usual_folder().with_name(opencode_tasks.DATABASE)],
)
_STATUSES = {"delivered": "completed", "blocked": "failed", "unknown": "failed"}


@TOOLS.tool("adds")
def schedule_task(
    app: App,
    prompt: str,
    description: str,
    cwd: str,
    scheduled_at: Annotated[str, about("ISO 8601; local time unless it has an offset.")],
    session_name: Annotated[str | None, about("Continue the session of this name.")] = None,
    model: Annotated[str | None, about("provider/model")] = None,
    agent: str | None = None,
    permission: Annotated[str | None, about("OpenCode's permission rules, as JSON.")] = None,
) -> str:
    """Schedule one run. Files outside `cwd` are refused unless `permission` allows `external_directory`."""
    assert app.client
    now, zone = time.time(), find_zone(app.settings.zone)
    moment = parse_moment(scheduled_at, zone)
    folder = short_path(os.path.abspath((app.client.project or Path.cwd()) / expand_path(cwd)))
    keys = opencode_tasks.one_off_keys(folder, session_name, model, agent, permission)
    del keys["permissions"]  # what agents may ask for decides that
    # The settings' exceptions must not lift a limit that the person set for such tasks.
    usual = app.settings.defaults | ceilings.usual_keys(app, {})
    if not usual.keys() & {"permissions", "opencode_permission"}:
        keys = opencode_tasks.with_inherited_rules(keys)
        app.client = replace(app.client, granted=app.client.granted | {OPENCODE_WORKSPACE})
    rows = shims.create(app, description, {"schedule": times.at(moment.astimezone(zone))} | keys, prompt, now)
    outcome = shims.outcome_of_saving(app, rows, now)
    warnings = [*outcome.get("warnings", ()), *opencode_tasks.rule_notes(keys)]
    return "\n".join(
        [
            outcome.get("message", "Task scheduled."),
            f"  ID: {rows[0].name}",
            f"  Description: {description}",
            f"  Scheduled for: {utc_text(moment)}",
            f"  Working directory: {folder}",
            *(f"Warning: {each}" for each in warnings),
        ]
    )


@TOOLS.tool("reads")
def list_tasks(
    app: App,
    status: Annotated[Literal["all", "pending", "completed", "failed"], about("Of one-offs.")] = "all",
    type: Literal["all", "recurring", "oneoff"] = "all",
) -> str:
    """Recurring tasks with their next and last runs, and one-offs."""
    rows, sections = shims.all_rows(app, time.time()), []
    if type != "oneoff":
        recurring = [row for row in rows if not _is_one_off(row)]
        enabled = sum(map(shims.is_on, recurring))
        heading = (
            f"Recurring tasks: {len(recurring)} ({enabled} enabled, {len(recurring) - enabled} disabled)"
        )
        sections.append([heading, *(_recurring_line(app, row) for row in recurring)])
    if type != "recurring":
        found = [(row, _one_off_status(app, row)) for row in rows if _is_one_off(row)]
        lines = [_one_off_line(row, own) for row, own in found if status in ("all", own)]
        sections.append([f"One-off tasks: {len(lines)}" + (f" {status}" if status != "all" else ""), *lines])
    return "\n\n".join("\n".join(section) for section in sections)


@TOOLS.tool("destroys")
def cancel_task(app: App, id: Annotated[str, about("A one-off's id, or a recurring task's name.")]) -> str:
    """Cancel a pending one-off, or disable a recurring task."""
    row = task_views.rows_to_show(app, _name_of(app, id, now := time.time()), now)[0]
    if _is_one_off(row) and (status := _one_off_status(app, row)) != "pending":
        raise BadInput(f"`{row.name}` is {status}, and only a pending one-off can be cancelled.")
    if row.file:
        task_edits.set_enabled(app, row.name, False, now)
    else:  # it was only asked for
        task_edits.delete(app, row.name, now)
    return f"Cancelled the one-off task {row.name}." if _is_one_off(row) else f"Disabled the task {row.name}."


@TOOLS.tool("reads")
def task_history(app: App, task_name: str, limit: Annotated[int, Meta(ge=1, le=500)] = 10) -> str:
    """A task's runs, newest first."""
    name = _name_of(app, task_name, now := time.time())
    if not (runs := history.recent(app.db, name, limit)):
        return f"{task_views.rows_to_show(app, name, now)[0].name} has not run yet."
    lines = [f"History of {name}:"]
    for run in runs:
        facts = {
            "finished": utc_text(run.finished_at),
            "session": run.session_id,
            "error": run.error or run.reason,
        }
        told = "".join(f"  {label}: {value}" for label, value in facts.items() if value)
        lines.append(
            f"  {utc_text(run.started_at or run.scheduled_at)}  {_STATUSES.get(run.status, run.status)}{told}"
        )
    return "\n".join(lines)


@TOOLS.tool("reads")
def get_task_instructions(app: App) -> str:
    """How to write a recurring task's file."""
    text = split_markdown(opencode_tasks.SKILL.read_text(encoding="utf-8"))[1]
    usual = short_path(opencode_tasks.usual_folder())
    if folders := [each.folder for each in added_sources(app) if each.format == opencode_tasks.TOOL.name]:
        return text.replace(usual, short_path(folders[0]))
    return f"{text}\n\nThat folder is not read yet. Ask the person to run `runbell source add {usual}`."


def _name_of(app: App, written: str, now: float) -> str:
    """A file's task goes by its name alone."""
    task_views.catch_up(app, now)
    sources = (each for each in added_sources(app) if each.format == opencode_tasks.TOOL.name)
    names = (written, *(source.task_name(written) for source in sources))
    found = (name for name in names if (row := task_rows.get(app.db, name)) and row.parsed.present)
    return next(found, None) or imported_jobs.name_now(app, opencode_tasks.TOOL.name, written)


def _is_one_off(row: TaskRow) -> bool:
    return bool(row.parsed.schedule) and isinstance(times.only_form(row.parsed.schedule or ""), At | Once)


def _one_off_status(app: App, row: TaskRow) -> str:
    if not shims.is_spent(row):
        return "pending" if row.parsed.enabled else "cancelled"
    run = history.latest(app.db, row.name)
    if not run or run.status == Status.SKIPPED:
        return "failed" if row.parsed.enabled else "cancelled"
    return _STATUSES.get(run.status, run.status)


def _one_off_line(row: TaskRow, status: str) -> str:
    moment = utc_text(times.only_moment(row.parsed.schedule or "", row.parsed.zone)) or "at once"
    waits = ", needs approval" if row.parsed.needs_approval else ""
    return f'  {row.name}  "{row.title}"  scheduled: {moment}  {status}{waits}'


def _recurring_line(app: App, row: TaskRow) -> str:
    state = f"next: {utc_text(row.progress.next_at) or 'by hand'}" if row.state == State.ACTIVE else row.state
    run = history.latest_started(app.db, row.name)
    last = f"   last: {_STATUSES.get(run.status, run.status)} {utc_text(run.started_at)}" if run else ""
    return f"  {row.name:<26} {state}{f': {row.parsed.error}' if row.parsed.error else ''}{last}"
