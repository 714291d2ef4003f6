"""OpenClaw's cron jobs."""

from pathlib import Path
from typing import Any

from runbell.base.errors import BadInput
from runbell.compat import times
from runbell.compat.jobs import ONLY_READS, Job, Record, Store, Tool, not_carried, read_jobs
from runbell.task.dialect import Timer

TOOL = Tool("openclaw", "OpenClaw", "run `openclaw cron disable ID` for each job.")
DATABASE = "openclaw.sqlite"


def usual_files() -> list[Path]:
    return [Path.home() / ".openclaw" / "cron" / "jobs.json", Path.home() / ".openclaw" / "state" / DATABASE]


def is_job(entry: dict[str, Any]) -> bool:
    return "payload" in entry or "sessionTarget" in entry


def database_refusal(path: Path) -> BadInput:
    return BadInput(
        f"{path} is the database of a newer OpenClaw, which Runbell does not read. "
        "Save each job with `openclaw automations get ID > job.json`, and import that."
    )


def read(path: Path, entries: list[Any]) -> Store:
    return Store(TOOL, path, read_jobs(entries, path, _fill))


def _fill(record: Record, job: Job) -> None:
    record.ignore("wakeMode")
    payload, state = record.part("payload"), record.part("state")
    state.ignore()
    if (kind := payload.need("kind", str)) not in ("systemEvent", "agentTurn"):
        raise BadInput(f"Its payload is of the kind `{kind}`, and is no prompt.")
    job.prompt = payload.need("text" if kind == "systemEvent" else "message", str)
    job.timer = Timer(times.epoch(state.get("nextRunAtMs", int)))
    seconds = payload.get("timeoutSeconds", int)
    job.keys = _timing(record.part("schedule"), job) | {
        "description": record.get("description", str),
        "enabled": record.get("enabled", bool),
        "permissions": "read_only",
        "timeout": times.length(seconds) if seconds else None,
        "when_done": "delete" if record.get("deleteAfterRun", bool) else None,
    }
    if (agent := record.get("agentId", str)) not in (None, "main"):
        job.notes.append(not_carried("agentId", agent))
    if (target := record.get("sessionTarget", str)) not in (None, "isolated"):
        job.notes.append(f"{not_carried('sessionTarget', target)} Each run starts a session of its own.")
    if (delivery := record.get("delivery", dict)) and delivery.get("mode") != "none":
        job.notes.append(f"{not_carried('delivery', delivery)} `notify` can send the answer.")
    job.notes.append(ONLY_READS)


def _kind_of(schedule: Record, has_expression: bool) -> str:
    if has_expression:
        return "cron"
    return "every" if schedule.get("everyMs", int) else "at"


def _timing(schedule: Record, job: Job) -> dict[str, Any]:
    # Older versions wrote `cron` for `expr`, and could leave the kind out.
    expression = schedule.get("expr", str) or schedule.get("cron", str)
    match schedule.get("kind", str) or _kind_of(schedule, bool(expression)):
        case "at":
            return {
                "schedule": times.at(times.instant(schedule.get("atMs", int) or schedule.need("at", str)))
            }
        case "every":
            if anchor := schedule.get("anchorMs", int):
                job.timer = Timer(times.epoch(anchor))
            return {"schedule": f"every {times.length(schedule.need('everyMs', int) / 1000)}"}
        case "cron":
            stagger = schedule.get("staggerMs", int)
            return {
                "schedule": times.cron_line(expression or schedule.need("expr", str), job),
                "timezone": schedule.get("tz", str),
                "jitter": times.length(stagger / 1000) if stagger else None,
            }
        case kind:
            raise BadInput(f"Its schedule is of the kind `{kind}`, which Runbell lacks.")
