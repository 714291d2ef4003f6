"""A task as Copilot Scheduler's tools send and show it."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from runbell.base.errors import BadInput
from runbell.base.home import expand_path
from runbell.compat import times
from runbell.compat.jobs import stated, task_name
from runbell.compat.schedulers import copilot_scheduler
from runbell.task.model import Task
from runbell.timing.durations import parse_duration
from runbell.timing.window import parse_window

Scope = Literal["global", "workspace"]


class Attachment(msgspec.Struct, forbid_unknown_fields=True):
    source: Literal["local", "global"]
    path: str


class Fields(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """None leaves a key as it is, and an empty text removes it."""

    cron_expression: Annotated[str | None, Meta(description="One or more lines of cron.")] = None
    run_at: Annotated[str | None, Meta(description="For one run: ISO 8601, with an offset.")] = None
    after_run: Literal["disable", "delete"] | None = None
    prompt_source: Literal["inline", "local", "global"] | None = None
    prompt_path: str | None = None
    agent: str | None = None
    model: str | None = None
    model_reasoning_effort: str | None = None
    model_vendor: str | None = None
    model_fallback: Annotated[bool | None, Meta(description="Use the default model if this one is gone.")] = (
        None
    )
    chat_session: Literal["new", "continue", "default"] | None = None
    auto_mode: bool | None = None
    jitter_seconds: Annotated[int, Meta(ge=0, le=1800)] | None = None
    max_executions_per_day: Annotated[int, Meta(ge=0, le=100)] | None = None
    allowed_time_start: Annotated[str | None, Meta(description="HH:MM")] = None
    allowed_time_end: Annotated[str | None, Meta(description="HH:MM")] = None
    attachments: list[Attachment] | None = None


class Updates(Fields):
    name: str | None = None
    prompt: str | None = None
    scope: Scope | None = None


def keys_of(fields: Fields, title: str, scope: Scope, before: Task) -> dict[str, Any]:
    """What changes, where None removes a key."""
    if scope == "global" and any(each.source == "local" for each in fields.attachments or ()):
        raise BadInput("A global task runs in any workspace, so it cannot attach a `local` file.")
    if fields.model_vendor not in (None, "", "copilot"):
        raise BadInput("A model is chosen by its id alone. Leave `modelVendor` out.")
    sent: dict[str, Any] = {
        "agent": fields.agent,
        "model": fields.model,
        "effort": "" if fields.model == "" else fields.model_reasoning_effort,
        "fallback": fields.model_fallback and [{"model": "default"}],
        "when_done": fields.after_run,
        "session_name": fields.chat_session and task_name(title) if fields.chat_session == "continue" else "",
        "auto_mode": fields.auto_mode,
        "jitter": fields.jitter_seconds and times.length(fields.jitter_seconds),
        "max_runs_per_day": fields.max_executions_per_day,
        "attachments": fields.attachments and [each.path for each in fields.attachments],
    }
    keys = {key: value or None for key, value in sent.items() if value is not None}
    return _schedule(fields) | keys | _window(fields, before) | _prompt_file(fields, before)


def _schedule(fields: Fields) -> dict[str, Any]:
    if fields.run_at and fields.cron_expression:
        raise BadInput("Give `cronExpression` or `runAt`, and not both.")
    if fields.run_at:
        return {"schedule": times.at_with_offset(fields.run_at, "runAt")}
    if fields.cron_expression:
        return {"schedule": copilot_scheduler.cron_lines(fields.cron_expression), "when_done": None}
    if "" in (fields.run_at, fields.cron_expression):
        raise BadInput("That would leave no schedule. Also give `cronExpression` or `runAt`.")
    return {}


def _window(fields: Fields, before: Task) -> dict[str, Any]:
    sent = (fields.allowed_time_start, fields.allowed_time_end)
    ends = (old if new is None else new for old, new in zip(_ends(before), sent, strict=True))
    return {} if sent == (None, None) else {"window": copilot_scheduler.window(*ends)}


def _ends(task: Task) -> list[str | None]:
    if not task.window:
        return [None, None]
    window = parse_window(task.window)
    return [
        f"{end // 3600:02}:{end // 60 % 60:02}" if end % 86_400 else None
        for end in (window.start, window.end)
    ]


def _prompt_file(fields: Fields, before: Task) -> dict[str, Any]:
    if fields.prompt_source == "inline":
        return {"prompt_file": None, "prompt_fallback": None}
    if fields.prompt_source and not (fields.prompt_path or before.prompt_file):
        raise BadInput(f"The `promptSource` {fields.prompt_source} needs a `promptPath`.")
    return {"prompt_file": fields.prompt_path, "prompt_fallback": "snapshot"} if fields.prompt_path else {}


def run_at_of(task: Task, zone: str) -> str | None:
    return times.utc_text(times.only_moment(task.schedule_text, zone))


def fields_of(task: Task, zone: str) -> dict[str, Any]:
    cwd = expand_path(task.cwd) if isinstance(task.cwd, str) else None

    def source_of(path: str) -> str:
        places = (cwd, cwd / ".github" / "prompts") if cwd else ()
        return "local" if any((place / path).exists() for place in places) else "global"

    run_at, (start, end) = run_at_of(task, zone), _ends(task)
    fields = Fields(
        cron_expression=None if run_at else times.as_cron(task.schedule_text) or task.schedule_text,
        run_at=run_at,
        after_run=task.when_done if run_at else None,
        prompt_path=task.prompt_file,
        agent=task.agent,
        model=task.model,
        model_reasoning_effort=task.effort,
        model_fallback=bool(task.fallback),
        chat_session="continue" if task.session_name else "new",
        auto_mode=task.auto_mode,
        jitter_seconds=int(parse_duration(task.jitter or 0).total_seconds()),
        max_executions_per_day=task.max_runs_per_day,
        allowed_time_start=start,
        allowed_time_end=end,
    )
    places = {
        "scope": "workspace" if cwd else "global",
        "workspacePath": cwd and str(cwd),
        "promptSource": source_of(task.prompt_file) if task.prompt_file else "inline",
        "attachments": [{"source": source_of(path), "path": path} for path in task.attachments],
    }
    return stated(msgspec.to_builtins(fields) | places)
