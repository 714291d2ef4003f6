"""The tools of codex-cli-schedule. A schedule is a task that queues into Codex; its id is its name."""
# ruff: noqa: A002

import time
from itertools import islice
from typing import Annotated, Any
from urllib.parse import urlsplit

from msgspec import Meta

from runbell.app.context import App, View
from runbell.app.edits import task_edits
from runbell.app.requests import imported_jobs, inputs
from runbell.app.views import status_views, task_views
from runbell.base.errors import BadInput, NotFound
from runbell.compat.schedulers import codex_schedule
from runbell.compat.schedulers.codex_schedule import Payload, Target, Trigger
from runbell.compat.times import utc_text
from runbell.mcp.toolset import Toolset, camel_case
from runbell.mcp.toolsets import shims
from runbell.store import history
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow

TOOLS = Toolset(
    "Queues prompts into Codex sessions, later or repeatedly. `queued` means that the session accepted one; "
    "it is answered while that session is open.",
    in_place_of={"list": "schedule_list", "get": "schedule_get", "update": "schedule_update"},
    granted=frozenset({("session_id", "*"), ("deliver", "queue")}),
    spell=camel_case,
    old_stores=lambda home: {home.root / codex_schedule.DATABASE, codex_schedule.usual_database()},
)


class Patch(Payload):
    name: str | None = None
    prompt: str | None = None
    trigger: Trigger | None = None
    target: Target | None = None
    enabled: bool | None = None


@TOOLS.tool("adds")
def schedule_create(
    app: App, name: str, prompt: str, trigger: Trigger, target: Target, enabled: bool = True
) -> View:
    """Schedule a prompt for an existing session, or for a new read-only one each time."""
    now = time.time()
    keys = (
        trigger.keys() | target.keys() | codex_schedule.EVERY_TASK | {"enabled": None if enabled else False}
    )
    return _saved(app, shims.create(app, name, keys, _not_empty(prompt), now), now)


@TOOLS.tool("reads")
def schedule_list(app: App) -> list[View]:
    """All schedules, also those that are paused or over."""
    return [_schedule(row) for row in shims.all_rows(app, time.time()) if _is_schedule(row)]


@TOOLS.tool("reads")
def schedule_get(app: App, id: str) -> View:
    """One schedule, with its `version`."""
    return _schedule(_find(app, id, time.time()))


@TOOLS.tool("destroys")
def schedule_update(app: App, id: str, patch: Patch, expected_version: int | None = None) -> View:
    """Change what `patch` holds. `enabled` pauses or resumes."""
    row = _find(app, id, now := time.time())
    keys: dict[str, Any] = {"description": patch.name} if patch.name else {}
    keys |= patch.trigger.keys() if patch.trigger else {}
    keys |= patch.target.keys() if patch.target else {}
    keys |= {"prompt": _not_empty(patch.prompt)} if patch.prompt is not None else {}
    if patch.enabled is not None:
        if patch.enabled and not patch.trigger:
            shims.refuse_if_spent(row, "trigger")
        keys["enabled"] = patch.enabled
    if not keys:
        raise BadInput("Nothing to change. Give a name, a prompt, a trigger, a target or `enabled`.")
    rows = inputs.update(app, row.name, keys, now, expected_version)
    if patch.enabled and rows[0].progress.paused:
        rows = task_edits.set_enabled(app, row.name, True, now)
    return _saved(app, rows, now)


@TOOLS.tool("destroys")
def schedule_delete(app: App, id: str) -> View:
    """Remove a schedule. Its runs stay on record, and what is queued stays queued."""
    name = _find(app, id, now := time.time()).name
    task_edits.delete(app, name, now)
    return {"deleted": name, "inFlight": bool(history.running_of(app.db, name))}


@TOOLS.tool("reads")
def schedule_runs(
    app: App, schedule_id: str | None = None, limit: Annotated[int, Meta(ge=1, le=1000)] = 100
) -> list[View]:
    """Deliveries, newest first."""
    now = time.time()
    known = {row.name for row in shims.all_rows(app, now) if _is_schedule(row)}
    if name := schedule_id and imported_jobs.name_now(app, codex_schedule.TOOL.name, schedule_id):
        if not history.latest(app.db, name):
            _find(app, name, now)
        return list(map(_run, history.recent(app.db, name, limit)))
    runs = shims.all_runs(app, None)
    own = (
        run for run in runs if run.task in known or (run.engine == "codex" and run.facts.get("message_id"))
    )
    return list(map(_run, islice(own, limit)))


@TOOLS.tool("reads")
def scheduler_status(app: App) -> View:
    """Whether the scheduler is running."""
    status = status_views.status_view(app, time.time())
    port = urlsplit(status["url"]).port if status["url"] else None
    return {"running": status["running"], "pid": status["pid"], "port": port, "dataDir": status["home"]}


def _not_empty(prompt: str) -> str:
    if not prompt.strip():
        raise BadInput("The prompt is empty. Say what the session should do.")
    return prompt


def _is_schedule(row: TaskRow) -> bool:
    return bool(row.parsed.definition) and codex_schedule.is_schedule(row.task)


def _find(app: App, id: str, now: float) -> TaskRow:
    task_views.catch_up(app, now)
    row = task_views.rows_to_show(app, imported_jobs.name_now(app, codex_schedule.TOOL.name, id), now)[0]
    if not _is_schedule(row):
        raise NotFound(
            row.parsed.error or f"`{row.name}` is a task of Runbell's that does not queue into Codex."
        )
    return row


def _saved(app: App, rows: list[TaskRow], now: float) -> View:
    return shims.outcome_of_saving(app, rows, now) | _schedule(rows[0])


def _schedule(row: TaskRow) -> View:
    return {
        "id": row.name,
        "name": row.title,
        "prompt": row.task.prompt,
        "trigger": codex_schedule.trigger_of(row.task, row.parsed.zone),
        "target": codex_schedule.target_of(row.task),
        "enabled": shims.is_on(row),
        "version": row.parsed.version,
        "nextRunAt": utc_text(row.next_slot),
        "updatedAt": utc_text(row.parsed.changed_at or None),
        "state": row.state,
    }


def _run(run: Run) -> View:
    return {
        "id": str(run.id),
        "scheduleId": run.task,
        "scheduledAt": utc_text(run.scheduled_at),
        "startedAt": utc_text(run.started_at),
        "finishedAt": utc_text(run.finished_at),
        "status": codex_schedule.RUN_STATUSES.get(run.status, run.status),
        "reason": run.reason,
        "sessionId": run.session_id,
        "clientUserMessageId": run.facts.get("message_id"),
        "error": run.error,
    }
