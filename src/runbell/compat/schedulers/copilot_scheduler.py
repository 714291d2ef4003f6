"""Copilot Scheduler: its tasks, as stored and as its tools take them."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from runbell.base.errors import BadInput
from runbell.compat import times
from runbell.compat.jobs import Job, Record, Store, Tool, not_carried, read_jobs, shown, task_name
from runbell.compat.schedulers.copilot_settings import (
    PREFIX,
    as_runbells,
    notes_on,
    overall_limit,
    settings_in,
)
from runbell.library.folders import settings_folder
from runbell.task.dialect import Timer
from runbell.timing.timetable import Timetable

TOOL = Tool(
    "copilot-scheduler",
    "Copilot Scheduler",
    "in VS Code, set `copilotScheduler.enabled` to false, or uninstall the extension.",
)
FILE = "scheduledTasks.json"
BELOW_USER = f"globalStorage/yamapan.copilot-scheduler/{FILE}"
_EDITIONS = ("Code", "Code - Insiders", "VSCodium")
_BOOKKEEPING = ("nextRun", "lastFiredDueAt", "modelName", "modelFamily", "modelVersion")


def usual_files() -> Iterator[Path]:
    users = [settings_folder(os.environ) / edition / "User" for edition in _EDITIONS]
    return (user / BELOW_USER for user in (*users, Path.home() / ".vscode-server/data/User"))


def is_task(entry: dict[str, Any]) -> bool:
    return bool(entry.keys() & {"cronExpression", "runAt", "promptSource"})


def window(start: str | None, end: str | None) -> str | None:
    return f"{start or '00:00'}-{end or '24:00'}" if start or end else None


def cron_lines(expression: str, job: Job | None = None) -> str | list[str]:
    lines = [times.cron_line(line, job) for line in expression.splitlines() if line.strip()]
    return lines[0] if len(lines) == 1 else lines


def read(path: Path, entries: list[Any]) -> Store:
    folder, notes = Path(os.path.abspath(path)).parent, []
    file = (folder.parent.parent if folder.parent.name == "globalStorage" else folder) / "settings.json"
    if not file.exists():
        notes.append(f"There is no {file}, so its default settings and this machine's zone are used.")
    users, workspaces = settings_in(file), dict[str, dict[str, Any]]()
    jobs = read_jobs(entries, path, partial(_fill, users, workspaces))
    if most := overall_limit(Record(users, PREFIX)):
        notes.append(
            f"It ran at most {most} a day, all tasks together. "
            f"`runbell config set max_runs_per_day {most}` does that for all of Runbell's."
        )
    notes += notes_on(users)
    notes += [f"In {folder}: {note}" for folder, own in workspaces.items() for note in notes_on(own)]
    return Store(TOOL, path, jobs, notes, settings=as_runbells(users, list(workspaces.values())))


def _workspace_of(task: Record) -> str | None:
    scope, workspace = task.get("scope", str), task.get("workspacePath", str)
    if scope not in (None, "global", "workspace"):
        raise BadInput(f"Its `scope` is {shown(scope)}, and neither global nor workspace.")
    if scope == "workspace" and not workspace:
        raise BadInput("It belongs to a workspace, and has no `workspacePath`.")
    return None if scope == "global" else workspace


def _fill(users: dict[str, Any], workspaces: dict[str, dict[str, Any]], task: Record, job: Job) -> None:
    """Adds its workspace's settings to `workspaces`."""
    if workspace := _workspace_of(task):
        workspaces[workspace] = settings_in(Path(workspace, ".vscode", "settings.json"))
    settings = Record(users | workspaces.get(workspace or "", {}), PREFIX)

    def own_or_usual(key: str, kind: type[Any], default: Any) -> Any:
        given = (task.get(key, kind), settings.get(key, kind))
        return next((each for each in given if each not in (None, "default")), default)

    task.ignore(*_BOOKKEEPING)
    job.prompt = task.get("prompt", str) or ""
    is_enabled, has_run = task.get("enabled", bool) is not False, bool(task.get("lastRun", str))
    if run_at := task.get("runAt", str):
        task.ignore("cronExpression")
        schedule: str | list[str] = times.at_with_offset(run_at, "runAt")
        job.timer = Timer(is_spent=has_run and not is_enabled and not task.get("nextRun", str))
    else:
        schedule = cron_lines(task.need("cronExpression", str), job)
    if is_enabled and settings.get("enabled", bool) is False:
        is_enabled = False
        job.notes.append(
            f"It is disabled, since `{PREFIX}enabled` is false. `runbell enable` switches it on."
        )
    jitter = own_or_usual("jitterSeconds", int, 600)
    skips = settings.get("missedRunPolicy", str) == "skip"
    job.keys = {
        "schedule": schedule,
        "timezone": settings.get("timezone", str),
        "enabled": is_enabled,
        "engine": "vscode",
        "cwd": workspace,
        "agent": task.get("agent", str),
        "model": task.get("model", str),
        "effort": task.get("modelReasoningEffort", str),
        "session_name": task_name(job.title) if own_or_usual("chatSession", str, "") == "continue" else None,
        "auto_mode": task.get("autoMode", bool) or None,
        "jitter": times.length(jitter) if jitter else None,
        "window": window(task.get("allowedTimeStart", str), task.get("allowedTimeEnd", str)),
        "max_runs_per_day": _daily_limit(task, settings, schedule),
        "when_done": "delete" if task.get("afterRun", str) == "delete" else None,
        "manual_run": "advance" if settings.get("manualRunNextRunPolicy", str) == "advance" else "from_now",
        "attachments": [Record(each).need("path", str) for each in task.get("attachments", list) or ()],
    } | ({"missed": "skip_if_stopped"} if skips else {"missed_within": "any"})
    if (vendor := task.get("modelVendor", str)) not in (None, "copilot"):
        job.notes.append(not_carried("modelVendor", vendor))
    if task.get("promptSource", str) in ("local", "global"):
        file = task.need("promptPath", str).replace("\\", "/")
        job.keys["prompt_file"] = file.removeprefix((workspace or "\0").replace("\\", "/").rstrip("/") + "/")
        if job.prompt.strip() and settings.get("promptFileFallback", str) in (None, "snapshot"):
            job.keys["prompt_fallback"] = "snapshot"


def _daily_limit(task: Record, settings: Record, schedule: str | list[str]) -> int | None:
    """The limit for all tasks goes on each one that would pass it alone."""
    own, overall = task.get("maxExecutionsPerDay", int) or None, overall_limit(settings)
    if overall <= 0 or (own and own <= overall):
        return own
    start = datetime(2030, 1, 1, tzinfo=UTC) - timedelta(seconds=1)
    slots = Timetable(times.parsed(schedule), ZoneInfo("UTC"), start).upcoming(start, min(overall, 1440) + 1)
    return overall if len(slots) > overall and slots[-1] - slots[0] < timedelta(days=1) else own
