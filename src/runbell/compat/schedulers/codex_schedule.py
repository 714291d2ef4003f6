"""codex-cli-schedule: its `trigger` and `target`, both ways, and its stored schedules."""

import os
import sys
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Literal

import msgspec

from runbell.base.errors import BadInput
from runbell.base.home import expand_path
from runbell.compat import files, times
from runbell.compat.jobs import Job, Record, Store, Tool, read_jobs, stated
from runbell.task.dialect import Timer
from runbell.task.model import Task
from runbell.timing.forms import Interval

TOOL = Tool(
    "codex-cli-schedule",
    "codex-cli-schedule",
    "run `codex mcp remove codex_schedule`, since its server starts it again, then `codex-schedule stop`.",
)
HOME_VARIABLE = "CODEX_SCHEDULE_HOME"
DATABASE = "schedules.sqlite"
EVERY_TASK = {"engine": "codex", "deliver": "queue", "missed_within": "any"}
RUN_STATUSES = {
    "delivered": "queued",
    "pending": "dispatching",
    "running": "dispatching",
    "blocked": "failed",
}


class Payload(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    def require(self, kind: str, needed: str, *optional: str) -> None:
        sent = stated(msgspec.to_builtins(self)).keys() - {"type"}
        if needed not in sent:
            raise BadInput(f"{kind} needs `{needed}`.")
        for name in sent - {needed, *optional}:
            raise BadInput(f"{kind} takes no `{name}`. Leave it out.")


class Trigger(Payload):
    type: Literal["at", "every", "cron"]
    at: Annotated[str | None, msgspec.Meta(description="With an offset: 2030-09-26T21:00:00+09:00.")] = None
    seconds: Annotated[int, msgspec.Meta(ge=1, le=10**9)] | None = None
    expression: str | None = None
    timezone: Annotated[str | None, msgspec.Meta(description="Of the cron expression; else UTC.")] = None

    def keys(self, job: Job | None = None) -> dict[str, Any]:
        fields = {"at": ("at",), "every": ("seconds",), "cron": ("expression", "timezone")}
        self.require(f"The trigger `{self.type}`", *fields[self.type])
        if self.expression:
            return {"schedule": times.cron_line(self.expression, job), "timezone": self.timezone or "UTC"}
        schedule = (
            times.at_with_offset(self.at, "at") if self.at else f"every {times.length(self.seconds or 0)}"
        )
        return {"schedule": schedule, "timezone": None}


class Target(Payload):
    type: Literal["existing", "new"]
    session_id: str | None = None
    cwd: Annotated[str | None, msgspec.Meta(description="Of a new session; absolute.")] = None
    model: str | None = None

    def keys(self) -> dict[str, Any]:
        fields = {"existing": ("sessionId",), "new": ("cwd", "model")}
        self.require(f"The target `{self.type}`", *fields[self.type])
        keys = {"session_id": self.session_id, "model": self.model}
        if self.cwd and not any(kind(self.cwd).is_absolute() for kind in (PurePosixPath, PureWindowsPath)):
            return keys | {"cwd": os.path.abspath(expand_path(self.cwd))}
        return keys | stated({"cwd": self.cwd})


def is_schedule(task: Task) -> bool:
    return task.engine == "codex" and task.deliver == "queue"


def trigger_of(task: Task, zone: str) -> dict[str, Any]:
    if moment := times.only_moment(task.schedule_text, zone):
        return {"type": "at", "at": moment.isoformat()}
    if isinstance(form := times.only_form(task.schedule_text), Interval):
        return {"type": "every", "seconds": int(form.length.total_seconds())}
    expression = times.as_cron(task.schedule_text) or task.schedule_text
    return {"type": "cron", "expression": expression, "timezone": zone}


def target_of(task: Task) -> dict[str, Any]:
    if task.session_id:
        return {"type": "existing", "sessionId": task.session_id}
    cwd = str(expand_path(task.cwd)) if isinstance(task.cwd, str) else None
    return stated({"type": "new", "cwd": cwd, "model": task.model})


def usual_database() -> Path:
    data = os.environ.get("LOCALAPPDATA") if sys.platform == "win32" else None
    usual = Path(data or Path.home() / ".local" / "share", TOOL.name)
    return expand_path(os.environ.get(HOME_VARIABLE) or str(usual)) / DATABASE


def read(path: Path, entries: list[Any]) -> Store:
    note = f"While {HOME_VARIABLE} is set, `runbell codex-schedule` shows only the tasks of that home."
    return Store(TOOL, path, read_jobs(entries, path, _fill), [note] if HOME_VARIABLE in os.environ else [])


def read_database(path: Path, tables: files.Tables) -> Store:
    return read(path, [files.parsed_column(row.get("document")) for row in tables.rows("schedules")])


def _fill(record: Record, job: Job) -> None:
    record.ignore("version")
    job.prompt, trigger = record.need("prompt", str), record.need("trigger", Trigger)
    job.keys = trigger.keys(job) | record.need("target", Target).keys() | EVERY_TASK
    job.keys["enabled"] = record.get("enabled", bool)
    job.timer = Timer(times.epoch(record.get("nextRunAt", str)))
