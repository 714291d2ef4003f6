"""The tools of Copilot Scheduler. A task's id is its name in Runbell."""
# ruff: noqa: A002

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from runbell.app.agents import catalog, installed
from runbell.app.context import App, View
from runbell.app.edits import authority, task_edits
from runbell.app.edits.authority import Action
from runbell.app.requests import imported_jobs, inputs
from runbell.app.runs.runner import attempt_folder
from runbell.app.views import task_views
from runbell.base.errors import BadInput
from runbell.base.home import expand_path, short_path
from runbell.base.macos import real_path
from runbell.base.vocabulary import State, Status, Trigger
from runbell.compat.jobs import stated
from runbell.compat.schedulers import copilot_fields, copilot_scheduler
from runbell.compat.schedulers.copilot_fields import Fields, Scope, Updates
from runbell.compat.times import utc_text
from runbell.engines.registry import engine_names
from runbell.mcp import answers
from runbell.mcp.toolset import Toolset, about, camel_case
from runbell.mcp.toolsets import shims
from runbell.store import history, task_rows
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow
from runbell.task.model import Task

TOOLS = Toolset(
    "Schedules prompts, later or repeatedly. List the tasks before changing one, to be sure of its id.",
    in_place_of=dict.fromkeys(("list", "get", "runs", "logs", "models", "agents"), "scheduler_query")
    | {"update": "scheduler_update_task"},
    granted=frozenset({("engine", "vscode")}),
    spell=camel_case,
    old_stores=lambda _: copilot_scheduler.usual_files(),
)
_STATUSES = {"delivered": "success", "completed": "success"}
_SEMANTICS = "`success` means that the prompt was sent. Only `completed: true` says that it was answered."
_NEEDS = {"get": "id", "preview_cron": "cronExpression"}


@TOOLS.tool("reads")
def scheduler_query(
    app: App,
    kind: Literal["list", "get", "history", "preview_cron", "list_models", "list_agents"],
    scope: Literal["global", "workspace", "all"] = "all",
    enabled_only: bool = False,
    id: Annotated[str, about("For `get`.")] = "",
    task_id: Annotated[str, about("For `history`.")] = "",
    limit: Annotated[int, Meta(ge=1, le=500)] = 50,
    cron_expression: str = "",
    count: Annotated[int, Meta(ge=1, le=20)] = 5,
    timezone: str | None = None,
) -> View:
    """Read tasks, their history, a cron's coming times, or the models and agents. `list` has only a preview
    of each prompt, which must never be written back."""
    now = time.time()
    if kind in _NEEDS and not (id if kind == "get" else cron_expression.strip()):
        raise BadInput(f"The kind `{kind}` needs `{_NEEDS[kind]}`.")
    if kind == "list":
        found = [_task(app, row) for row in shims.all_rows(app, now) if shims.is_on(row) or not enabled_only]
        found = [task for task in found if scope in ("all", task.get("scope"))]
        return {"ok": True, "count": len(found), "tasks": found}
    if kind == "get":
        row = _find(app, id, now)
        return {"ok": True, "task": _task(app, row) | {"prompt": row.task.prompt}}
    if kind == "history":
        return _history(app, task_id, limit, now)
    if kind == "preview_cron":
        coming = inputs.preview(
            app, copilot_scheduler.cron_lines(cron_expression), timezone, now, count=count
        )
        return {"ok": True, "timezone": coming.timezone, "runs": list(map(utc_text, coming.slots))}
    if (engine := _engine(app)) not in engine_names(app.settings.config):
        raise BadInput(f"There is no engine `{engine}` to ask. Start this server with --client ENGINE.")
    offered = catalog.catalog_of(app, engine, _project(app) or Path.home(), installed.environment(app))
    if kind == "list_agents":
        return {"ok": True, "agents": [{"id": agent} for agent in offered.agents]}
    models = [
        {"id": model, "supportedReasoningEfforts": efforts} for model, efforts in offered.models.items()
    ]
    return {"ok": True, "models": models}


@TOOLS.tool("adds")
def scheduler_create_task(
    app: App,
    name: str,
    prompt: str,
    scope: Annotated[Scope, about("`workspace` runs in this project, `global` in none.")],
    spread: Fields,
    enabled: bool = True,
) -> View:
    """Schedule a prompt, with `cronExpression`, or with `runAt` for one run."""
    if not (spread.cron_expression or spread.run_at):
        raise BadInput("Give `cronExpression`, or `runAt` for one run.")
    now, keys = time.time(), copilot_fields.keys_of(spread, name, scope, Task(schedule="manual"))
    keys |= {"engine": _engine(app), "cwd": _cwd(app, scope), "enabled": None if enabled else False}
    if spread.jitter_seconds == 0:  # or it would get the usual one
        keys["jitter"] = "0s"
    return _saved(app, "create", shims.create(app, name, keys, prompt, now), now)


@TOOLS.tool("destroys")
def scheduler_update_task(app: App, id: str, updates: Updates) -> View:
    """Change only what `updates` holds. An empty text clears a field."""
    row = _find(app, id, now := time.time())
    scope: Scope = "workspace" if row.parsed.cwd else "global"
    keys = copilot_fields.keys_of(updates, row.name, updates.scope or scope, row.task)
    keys |= stated({"description": updates.name, "prompt": updates.prompt})
    if updates.scope not in (None, scope):
        keys["cwd"] = _cwd(app, updates.scope)
    return _saved(app, "update", inputs.update(app, row.name, keys, now, None), now)


@TOOLS.tool("destroys")
def scheduler_delete_task(app: App, id: str) -> View:
    """Remove a task for good. Its history stays."""
    (row, *_) = task_edits.delete(app, _name_of(app, id, now := time.time()), now)
    return {"ok": True, "action": "delete", "task": {"id": row.name, "name": row.title}}


@TOOLS.tool("adds")
def scheduler_set_task_enabled(app: App, id: str, enabled: bool) -> View:
    """Switch a task's schedule on or off."""
    row = task_views.rows_to_show(app, _name_of(app, id, now := time.time()), now)[0]
    if enabled:
        shims.refuse_if_spent(row, "runAt")
    return _saved(
        app, "enable" if enabled else "disable", task_edits.set_enabled(app, row.name, enabled, now), now
    )


@TOOLS.tool("adds")
def scheduler_run_task(app: App, id: str) -> View:
    """Run a task now, even a disabled one, which stays so. Call it again only if `retrySafe`."""
    authority.permit(app, Action.START)
    row, project = _find(app, id, time.time()), _project(app)
    if shims.is_spent(row) and copilot_fields.run_at_of(row.task, row.parsed.zone):
        return _refusal("oneTimeCompleted", "It has had its one run. Give it a new `runAt` to run it again.")
    if row.parsed.cwd and not (project and real_path(expand_path(row.parsed.cwd)).is_relative_to(project)):
        return _refusal("workspaceMismatch", f"It belongs to {row.parsed.cwd}. Run it from there.")
    run = answers.started_run(app, row.name)
    task_edits.remove_spent_files(app, time.time())
    after, sent = task_rows.get(app.db, row.name), run["prompt_sent"]
    semantics = "prompt_dispatched" if sent else "unknown" if sent is None else "not_dispatched"
    return {
        "ok": bool(sent),
        "action": "run",
        "executionSemantics": "pending" if run["status"] == Status.PENDING else semantics,
        "retrySafe": run["retry_safe"] and run["status"] != Status.PENDING,
        "enabledStateChanged": shims.is_on(row) != bool(after and shims.is_on(after)),
        # Its file goes once the run has ended.
        "taskDeleted": not after or (bool(after.parsed.delete_when_done) and after.state == State.DONE),
        "task": _task(app, after or row),
        "message": " ".join(filter(None, (run.get("error"), run["message"]))),
    }


def _refusal(reason: str, message: str) -> View:
    return {"ok": False, "reason": reason, reason: True, "retrySafe": False, "message": message}


def _engine(app: App) -> str:
    return (app.client and app.client.engine) or "vscode"


def _project(app: App) -> Path | None:
    return app.client.project if app.client else None


def _cwd(app: App, scope: Scope | None) -> str | None:
    if scope == "global":
        return None
    if not (project := _project(app)):
        raise BadInput("No workspace is open. Use the scope `global`.")
    return short_path(project)


def _name_of(app: App, id: str, now: float) -> str:
    task_views.catch_up(app, now)
    return imported_jobs.name_now(app, copilot_scheduler.TOOL.name, id)


def _find(app: App, id: str, now: float) -> TaskRow:
    return shims.valid_row(app, _name_of(app, id, now), now)


def _saved(app: App, action: str, rows: list[TaskRow], now: float) -> View:
    return shims.outcome_of_saving(app, rows, now) | {
        "ok": True,
        "action": action,
        "task": _task(app, rows[0]),
    }


def _task(app: App, row: TaskRow) -> View:
    run = history.latest_started(app.db, row.name)
    view = {"id": row.name, "name": row.title, "enabled": shims.is_on(row), "state": row.state}
    if row.parsed.error:
        return view | {"error": row.parsed.error}
    task = row.task
    moments = {"nextRun": row.next_slot, "lastRun": run.started_at if run else None}
    return (
        view
        | copilot_fields.fields_of(task, row.parsed.zone)
        | stated({name: utc_text(moment) for name, moment in moments.items()})
        | {"promptPreview": inputs.preview_of(task.prompt), "promptLength": len(task.prompt)}
    )


def _history(app: App, task_id: str, limit: int, now: float) -> View:
    chosen = history.Filter(_name_of(app, task_id, now) or None)
    if not (total := history.count(app.db, chosen)) and chosen.task:
        task_views.rows_to_show(app, chosen.task, now)
    entries = [_entry(app, run) for run in history.page(app.db, chosen, limit)]
    counts = {"total": total, "count": len(entries), "hasMore": len(entries) < total}
    return {"ok": True} | counts | {"statusSemantics": _SEMANTICS, "entries": entries}


def _entry(app: App, run: Run) -> View:
    task, zone = _task_of(app, run)
    return stated(
        {
            "taskId": run.task,
            "taskName": (task and task.description) or run.task,
            "runAt": task and copilot_fields.run_at_of(task, zone),
            "trigger": "manual" if run.trigger == Trigger.MANUAL else "auto",
            "status": _STATUSES.get(run.status, run.status),
            "completed": run.status == Status.COMPLETED,
            "dueAt": utc_text(run.scheduled_at),
            "executedAt": utc_text(run.started_at),
            "detail": run.error or run.reason,
        }
    )


def _task_of(app: App, run: Run) -> tuple[Task | None, str]:
    """As it ran, for as long as its logs are kept: the task may be gone."""
    with suppress(OSError, ValueError):
        spec = attempt_folder(app.home, run).read_spec()
        return spec.task, spec.zone
    row = task_rows.get(app.db, run.task)
    return (row.task, row.parsed.zone) if row and row.parsed.definition else (None, "UTC")
