"""Runs as JSON."""

import time
from typing import Literal

import msgspec

from runbell.app.context import App, View
from runbell.base.clock import iso
from runbell.store import history, notices, task_rows
from runbell.store.history import Run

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
    "applied",
)


def take_in_results(app: App, now: float) -> None:
    if history.running(app.db):
        from runbell.app.runs.results import collect  # slow to load, and seldom needed

        collect(app, now)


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
    if (
        run.reason != "usage_limit"
        or not (row := task_rows.get(app.db, run.task))
        or not row.parsed.definition
    ):
        return None
    from runbell.app.agents.fallbacks import choose

    return choose(app, row.task, run, time.time()).held_until


def notice_view(app: App, notice: notices.Notice) -> View:
    facts = {
        name: getattr(notice, name)
        for name in ("task", "run_id", "kind", "service", "state", "attempts", "error")
    }
    return facts | {"created_at": iso(notice.created_at, app.settings.zone)}


def inbox_view(app: App, run: Run) -> View:
    return run_view(app, run) | {"output": history.texts(app.db, run.id).output}
