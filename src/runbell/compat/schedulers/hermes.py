"""Hermes Agent's cron jobs."""

import os
from pathlib import Path
from typing import Any

from runbell.base.errors import BadInput
from runbell.compat import times
from runbell.compat.jobs import ONLY_READS, Job, Record, Store, Tool, not_carried, read_jobs
from runbell.library.folders import user_folder
from runbell.task.dialect import Timer
from runbell.timing.moments import read_moment

TOOL = Tool("hermes", "Hermes", "run `hermes cron pause ID` for each job.")
_BOOKKEEPING = ("schedule_display", "paused_at", "paused_reason", "origin", "last_run_at", "last_status")


def usual_file() -> Path:
    return user_folder(os.environ, "HERMES_HOME", ".hermes") / "cron" / "jobs.json"


def is_job(entry: dict[str, Any]) -> bool:
    return "prompt" in entry and isinstance(entry.get("schedule"), dict)


def read(path: Path, entries: list[Any]) -> Store:
    return Store(TOOL, path, read_jobs(entries, path, _fill))


def _fill(record: Record, job: Job) -> None:
    record.ignore(*_BOOKKEEPING, "last_error", "last_delivery_error")
    if record.get("no_agent", bool):
        raise BadInput("It runs a script, and no prompt. Make it a task with `engine: shell`.")
    job.prompt, state, repeat = record.need("prompt", str), record.get("state", str), record.part("repeat")
    most, done, skill = repeat.get("times", int), repeat.get("completed", int) or 0, record.get("skill", str)
    schedule, next_run = _schedule(record.part("schedule"), job), record.get("next_run_at", str)
    is_spent = state == "completed" or bool(most and done >= most)
    job.timer = Timer(times.epoch(next_run) if next_run and read_moment(next_run).tzinfo else None, is_spent)
    job.keys = {
        "schedule": schedule,
        "enabled": record.get("enabled", bool) is not False and state != "paused",
        "max_runs": most - done if most and not is_spent and not schedule.startswith("at ") else None,
        "cwd": record.get("workdir", str),
        "skills": record.get("skills", list) or ([skill] if skill else None),
        "permissions": "read_only",
    }
    if script := record.get("script", str):
        job.keys["enabled"] = False
        job.notes.append(f"{not_carried('script', script)} The task is disabled; `only_if` can stand in.")
    if (target := record.get("deliver", object)) not in (None, "local"):
        job.notes.append(f"{not_carried('deliver', target)} `notify` can send the answer.")
    job.notes.append(ONLY_READS)


def _schedule(schedule: Record, job: Job) -> str:
    schedule.ignore("display")
    match schedule.need("kind", str):
        case "once":
            return times.at(read_moment(schedule.need("run_at", str)))
        case "interval":
            return f"every {times.length(60 * schedule.need('minutes', int))}"
        case "cron":
            # Its cron library takes a sixth field as seconds at the end, so none is dropped here.
            expression = schedule.need("expr", str)
            return times.cron_line(expression, job) if len(expression.split()) < 6 else expression
        case kind:
            raise BadInput(f"Its schedule is of the kind `{kind}`, which Runbell lacks.")
