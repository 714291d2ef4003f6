"""Tasks, runs and the daemon as the JSON that every way in shows. Fields may be added, never renamed."""

import os
import time
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal
from zoneinfo import ZoneInfo

import msgspec

from runbell import __version__
from runbell.app import daemon_control, index, placing
from runbell.app.context import App
from runbell.app.service.record import service_state
from runbell.base.home import expand_path
from runbell.store import approvals, history, holiday, limits, notices, tasks, workers
from runbell.store.history import Run
from runbell.store.tasks import TaskRow

if TYPE_CHECKING:
    from runbell.task.model import Task

View = dict[str, Any]
TaskState = Literal["active", "disabled", "paused", "done", "needs_approval", "other_host", "invalid"]
RunStatus = Literal[
    "pending", "running", "completed", "delivered", "failed", "blocked", "cancelled", "unknown", "skipped"
]

_RUN_DETAILS = (
    "cwd",
    "prompt_source",
    "message_id",
    "output_path",
    "origin",
    "worktree",
    "changes",
    "caution",
    "verify",
    "pull_request",
    "requested",
    "revision",
    "worker",
)


def iso(moment: float | datetime | None, zone: str) -> str | None:
    if moment is None:
        return None
    seconds = moment.timestamp() if isinstance(moment, datetime) else moment
    local = datetime.fromtimestamp(seconds, ZoneInfo(zone))
    return local.isoformat(timespec="milliseconds" if local.microsecond else "seconds")


def catch_up(app: App, now: float) -> None:
    """Take in edits, results and the end of a pause, which a stopped daemon has not."""
    index.refresh(app, now)
    take_in_results(app, now)
    if holiday.get(app.db):
        from runbell.app.pausing import lift_if_over

        lift_if_over(app, now)


def take_in_results(app: App, now: float) -> None:
    if history.running(app.db):
        from runbell.app.results import collect  # slow to load, and seldom needed

        collect(app, now)


def task_list(app: App, now: float) -> list[View]:
    catch_up(app, now)
    rows = tasks.listing(app.db)
    if asked_for := approvals.requests(app.db).keys() - {row.name.partition("@")[0] for row in rows}:
        rows = sorted(
            [*rows, *(row for name in asked_for for row in _requested(app, name, now))],
            key=lambda row: row.name,
        )
    return _task_views(app, rows, history.headline_runs(app.db), now)


def matching(
    listed: list[View], words: str, *, state: str | None, engine: str | None, project: str | None
) -> list[View]:
    """`project` is a task's directory."""
    wanted = {
        name: value for name, value in {"state": state, "engine": engine, "cwd": project}.items() if value
    }

    def has_words(task: View) -> bool:
        text = f"{task['name']} {task['description'] or ''} {task['summary'] or ''} {task['cwd']}".casefold()
        return all(word in text for word in words.casefold().split())

    return [
        task
        for task in listed
        if all(task[name] == value for name, value in wanted.items()) and (not words or has_words(task))
    ]


def rows_to_show(app: App, name: str, now: float) -> list[TaskRow]:
    """As `index.find_rows`, with a task that an agent has only asked for."""
    catch_up(app, now)
    return _requested(app, name, now) or index.find_rows(app, name, now)


def _requested(app: App, name: str, now: float) -> list[TaskRow]:
    if name not in approvals.requests(app.db):
        return []
    from runbell.app.drafts import new_request, requested_row

    return [requested_row(app, request, now)] if (request := new_request(app, name, now)) else []


def task_view(app: App, row: TaskRow, now: float) -> View:
    """With the prompt, every key, the rules in effect and the next three times."""
    from runbell.app.timers import upcoming

    run = history.unfinished_of(app.db, row.name) or history.latest(app.db, row.name)
    (view,) = _task_views(app, [row], {row.name: run} if run else {}, now)
    view["next_runs"] = [iso(slot, row.zone) for slot in upcoming(app, row, now, 3)]
    if row.error:
        return view | {"prompt": None}
    if row.has_webhook:
        from runbell.app.webhooks import url_of

        view["webhook_url"] = url_of(app, row.name)
    keys: View = msgspec.to_builtins(row.task)
    keys["permissions"] = keys["permissions"] or (
        "full" if row.engine in ("shell", "vscode") else "workspace"
    )
    return (
        view
        | {key: value for key, value in keys.items() if key not in view}
        | {"rules": rules_in_effect(row.task)}
    )


def rules_in_effect(task: "Task") -> list[str]:
    from runbell.engines.guard.describe import describe_rules, describe_sandbox

    if task.engine == "shell":
        return describe_sandbox(task.rules) or ["A script can do whatever you can."]
    if task.engine == "vscode":
        return ["Chat's own approval settings apply."]
    if task.deliver == "queue":
        return ["A queued prompt runs under its session's own settings."]
    from runbell.task.servers import named_servers

    rules = list(describe_rules(task.rules))
    if task.engine in ("codex", "claude") and not task.rules.may_run_any_command:
        from runbell.engines.guard.reading import READERS

        rules.insert(2, f"Commands that read files there: {', '.join(READERS)}")
    if servers := ", ".join(named_servers(task.mcp)):
        rules.append(f"MCP servers: {servers}" + ("" if task.rules.may_run_any_command else ", and no other"))
    if task.opencode_permission:
        rules.append(f"Then OpenCode's own rules: {msgspec.json.encode(task.opencode_permission).decode()}")
    return rules


def run_view(app: App, run: Run, *, with_texts: bool = False) -> View:
    zone = app.settings.zone
    view = (
        {
            "id": run.id,
            "task": run.task,
            "status": run.status,
            "reason": run.reason,
            "trigger": run.trigger,
            "count": run.count,
            "scheduled_at": iso(run.scheduled_at, zone),
            "last_scheduled_at": iso(run.last_scheduled_at or run.scheduled_at, zone),
            "not_before": iso(held_until(app, run) or run.not_before, zone)
            if run.status == "pending"
            else None,
            "started_at": iso(run.started_at, zone),
            "finished_at": iso(run.finished_at, zone),
            "attempts": run.attempt,
            "engine": run.engine,
            "model": run.model,
            "session_id": run.session_id,
            "usage": msgspec.json.decode(run.usage) if run.usage else None,
            "denials": msgspec.json.decode(run.denials),
            "branch": run.branch,
            "commit": run.commit_hash,
            "error": run.error,
            "notes": run.note_list,
            "unread": bool(run.unread),
            "attachments": [],
        }
        | dict.fromkeys(_RUN_DETAILS)
        | run.facts
    )
    if not with_texts:
        return view
    told = [notice_view(app, notice) for notice in notices.of_run(app.db, run.id)]
    return view | history.texts(app.db, run.id)._asdict() | {"notifications": told}


def held_until(app: App, run: Run) -> float | None:
    if run.reason != "usage_limit" or not (row := tasks.get(app.db, run.task)) or not row.definition:
        return None
    from runbell.app.choosing import choose

    return choose(app, row.task, run, time.time()).held_until


def notice_view(app: App, notice: notices.Notice) -> View:
    facts = {
        name: getattr(notice, name)
        for name in ("task", "run_id", "kind", "service", "state", "attempts", "error")
    }
    return facts | {"created_at": iso(notice.created_at, app.settings.zone)}


def inbox_view(app: App, run: Run) -> View:
    return run_view(app, run) | {"output": history.texts(app.db, run.id).output}


def status_view(app: App, now: float) -> View:
    catch_up(app, now)
    daemon, pause, zone = daemon_control.running_daemon(app.home), holiday.get(app.db), app.settings.zone
    states, pending = tasks.count_by_state(app.db), history.pending(app.db)
    service, service_warning = service_state(app.home)
    return {
        "running": bool(daemon),
        "pid": daemon.pid if daemon else None,
        "url": daemon.url if daemon else None,
        "version": daemon.version if daemon else __version__,
        "started_at": iso(daemon.started_at, zone) if daemon else None,
        "service": service,
        "service_warning": service_warning,
        "home": str(app.home.root),
        "timezone": zone,
        "paused": bool(pause),
        "paused_until": iso(pause.until, zone) if pause else None,
        "next_run": None if pause else iso(tasks.earliest_slot(app.db), zone),
        "tasks": sum(states.values()),
        "tasks_by_state": states,
        "runs_running": len(history.running(app.db)),
        "runs_pending": len(pending),
        "runs_missed": sum(run.reason == "missed" for run in pending),
        "awaiting_approval": states.get("needs_approval", 0) + len(approvals.requests(app.db)),
        "usage_limits": [
            {"engine": each.engine, "model": each.model or None, "until": iso(int(each.until), zone)}
            for each in limits.current(app.db, now)
        ],
        "workers": worker_views(app, now),
        "cluster_error": placing.cluster_fault(app),
        "hooks_url": daemon.hooks_url if daemon else None,
        "web_error": daemon.web_error if daemon else None,
        "error": app.settings.error,
    }


def worker_views(app: App, now: float) -> list[View]:
    """`busy` counts the runs of every home that uses the worker."""
    return [
        {
            "name": worker.name,
            "labels": worker.labels,
            "online": worker.is_online(now),
            "busy": worker.busy,
            "slots": worker.slots,
            "agents": worker.agents,
            "version": worker.version,
            "seen_at": iso(int(worker.seen_at), app.settings.zone),
        }
        for worker in (workers.listing(app.db) if app.settings.config.cluster.address else ())
    ]


def _task_views(app: App, rows: list[TaskRow], last_runs: dict[str, Run], now: float) -> list[View]:
    pause = holiday.current(app.db, now)
    default_engine = None
    if any(row.engine is None for row in rows):
        from runbell.app.specs import first_agent

        default_engine = first_agent(app)
    work_folders = app.home.work_folders if any(row.cwd is None for row in rows) else None
    directories = {cwd: str(expand_path(cwd)) for cwd in {row.cwd for row in rows} if cwd}
    requests, home_tasks = approvals.requests(app.db), str(app.home.tasks)
    views = []
    for row in rows:
        state, run = row.state, last_runs.get(row.name)
        next_run = row.next_at if state == "active" else None
        if pause and next_run is not None:
            state, next_run = "paused", _first_after_pause(app, row.name, now) if pause.until else None
        views.append(
            {
                "name": row.name,
                "description": row.description,
                "schedule": row.schedule.split("\n")
                if row.schedule and "\n" in row.schedule
                else row.schedule,
                "summary": row.summary,
                "timezone": row.zone if row.schedule else None,
                "enabled": bool(row.enabled),
                "state": state,
                "error": row.error,
                "failures": row.failures,
                "next_run": iso(next_run, row.zone),
                "last_run": iso(run.started_at or run.last_scheduled_at or run.scheduled_at, row.zone)
                if run
                else None,
                "last_run_id": run.id if run else None,
                "last_status": run.status if run else None,
                "last_reason": run.reason if run else None,
                "engine": row.engine or (default_engine if row.schedule else None),
                "cwd": directories[row.cwd]
                if row.cwd
                else row.schedule and f"{work_folders}{os.sep}{row.name}",
                "version": row.version,
                "path": os.path.join(home_tasks, row.file) if row.file else None,
                "triggers": ["after"] * bool(row.follows) + ["webhook"] * bool(row.has_webhook),
                "source": row.name.rpartition("/")[0] or None,
                "requested": requests[own].reasons
                if (own := row.name.partition("@")[0]) in requests
                else None,
            }
        )
    return views


def _first_after_pause(app: App, name: str, now: float) -> float | None:
    from runbell.app.timers import upcoming

    row = tasks.get(app.db, name)
    return next((slot.timestamp() for slot in (upcoming(app, row, now, 1) if row else ())), None)


def saved_view(app: App, rows: list[TaskRow], now: float) -> View:
    """The first task of a file that was just written, with what its writer should know."""
    from runbell.app.checking import remarks_on_saved

    return task_view(app, rows[0], now) | {
        "names": [row.name for row in rows],
        "warnings": remarks_on_saved(app, rows, now),
    }
