"""Claude Code's tasks in a project, and Claude Desktop's."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from runbell.base.errors import BadInput
from runbell.base.home import expand_path
from runbell.compat import files, times
from runbell.compat.jobs import ONLY_READS, Job, Record, Store, Tool, not_carried, read_jobs
from runbell.library.folders import settings_folder, user_folder
from runbell.library.markdown import read_markdown
from runbell.task.dialect import Timer
from runbell.timing.cron import parse_cron

CODE = Tool("claude-code", "Claude Code", "ask it to delete its scheduled tasks in that project.")
DESKTOP = Tool("claude-desktop", "Claude Desktop", "pause or delete each one in its list of scheduled tasks.")
CODE_FILE, DESKTOP_FILE, SKILL_FILE = "scheduled_tasks.json", "scheduled-tasks.json", "SKILL.md"
# Any other mode asks first, and nobody is there.
_PRESETS = {"acceptEdits": "edit", "bypassPermissions": "full"}
_COWORK = "local-agent-mode-sessions"
DESKTOP_LISTS = [f"{kind}/*/*/{DESKTOP_FILE}" for kind in ("claude-code-sessions", _COWORK)]


def usual_skills() -> Path:
    return user_folder(os.environ, "CLAUDE_CONFIG_DIR", ".claude") / "scheduled-tasks"


def usual_desktop_files() -> Iterator[Path]:
    for pattern in DESKTOP_LISTS:
        yield from sorted((settings_folder(os.environ) / "Claude").glob(pattern))


def usual_code_files() -> Iterator[Path]:
    """Of this directory, and of each project that Claude Code has been used in."""
    projects = [str(Path.cwd())]
    with suppress(BadInput, TypeError):
        projects += files.read_object(user_folder(os.environ, "CLAUDE_CONFIG_DIR") / ".claude.json").get(
            "projects", ()
        )
    return (Path(str(project), ".claude", CODE_FILE) for project in projects)


def read_code(path: Path, entries: list[Any], zone: str) -> Store:
    folder = Path(os.path.abspath(path)).parent
    project = folder.parent if folder.name == ".claude" else folder
    return Store(CODE, path, read_jobs(entries, path, partial(_fill_code, project, ZoneInfo(zone))))


def _fill_code(project: Path, zone: ZoneInfo, record: Record, job: Job) -> None:
    record.ignore("createdBySessionId", "createdByPid", "createdByProcStart", "lastFiredAt")
    job.prompt, schedule = record.need("prompt", str), times.cron_line(record.need("cron", str))
    job.title = f"claude-{job.title}"
    if record.get("recurring", bool):
        job.notes.append("Claude Code ends it after 7 days, and Runbell does not. Set `until` to have that.")
    else:
        made = times.instant(record.need("createdAt", int))
        schedule = times.at((parse_cron(schedule).next_after(made, zone, made) or made).astimezone(zone))
        job.timer = Timer(is_spent=bool(record.get("lastFiredAt", int)))
    job.keys = {"schedule": schedule, "engine": "claude", "cwd": str(project), "permissions": "read_only"}
    job.notes += ["It starts a session of its own, without the conversation that made it.", ONLY_READS]


def read_desktop(path: Path, entries: list[Any]) -> Store:
    return Store(DESKTOP, path, read_jobs(entries, path, partial(_fill_desktop, path)))


def read_skill(file: Path) -> Store:
    """The file holds the prompt. Its schedule, if it has one, is in one of Claude Desktop's lists."""
    real = os.path.realpath(file)
    for listing in usual_desktop_files():
        for entry in files.read_object(listing).get("scheduledTasks") or ():
            if isinstance(entry, dict) and os.path.realpath(expand_path(str(entry.get("filePath")))) == real:
                return read_desktop(listing, [entry])
    return read_desktop(file, [{"id": Path(real).parent.name, "filePath": real}])


def _fill_desktop(listing: Path, record: Record, job: Job) -> None:
    record.ignore("lastRunAt", "lastScheduledFor", "disableJitter", "notifySessionId")
    file = expand_path(record.need("filePath", str))
    job.identity = f"{file.parent.name}:{os.path.realpath(file)}"
    facts, job.prompt = read_markdown(file)
    skill = Record(facts)
    skill.ignore("name")
    mode, folders = record.get("permissionMode", str), record.get("userSelectedFolders", list[str]) or []
    cwd = record.get("cwd", str) or next(iter(folders), None)
    preset = _preset(mode, job, is_cowork=_COWORK in listing.parts or bool(folders))
    others = [each for each in folders if each != cwd]
    job.keys = _desktop_timing(record, skill, job) | {
        "description": skill.get("description", str),
        "enabled": record.get("enabled", bool),
        "engine": "claude",
        "cwd": cwd,
        "model": record.get("model", str) or skill.get("model", str),
        "permissions": {"preset": preset, "allow_dirs": others} if others else preset,
        "worktree": record.get("useWorktree", bool) or None,
    }
    job.notes += skill.left_behind()


def _preset(mode: str | None, job: Job, *, is_cowork: bool) -> str:
    preset = _PRESETS.get(mode or "", "read_only")
    if not mode:
        job.notes.append(ONLY_READS)
    elif mode not in _PRESETS:
        job.notes.append(
            f"{not_carried('permissionMode', mode)} It may only read until you set `permissions`."
        )
    elif is_cowork and preset == "full":
        job.notes.append(
            "Cowork's virtual machine does not carry over, so it may change its folders and run no commands. "
            "To allow them, set `permissions: {preset: workspace, sandbox: true}`."
        )
        return "edit"
    return preset


def _desktop_timing(record: Record, skill: Record, job: Job) -> dict[str, Any]:
    if fire_at := record.get("fireAt", object):
        job.timer = Timer(is_spent=bool(record.get("lastRunAt", object)))
        return {"schedule": times.at(times.instant(fire_at if isinstance(fire_at, int) else str(fire_at)))}
    if cron := record.get("cronExpression", str):
        return {"schedule": times.cron_line(cron, job)}
    if written := skill.get("schedule", str):
        return {"schedule": written, "timezone": skill.get("schedule_tz", str)}
    job.notes.append(
        "No schedule is stored with it, so it runs only by hand. Give it one with `runbell update`."
    )
    return {"schedule": "manual"}
