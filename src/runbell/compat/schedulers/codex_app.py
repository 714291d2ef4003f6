"""The Codex app's automations."""

import os
import re
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from runbell.base.errors import BadInput
from runbell.base.home import expand_path
from runbell.compat import files, times
from runbell.compat.jobs import Job, Record, Store, Tool, not_carried, read_jobs
from runbell.library.folders import project_folders, user_folder
from runbell.task.ceiling import PRESETS
from runbell.timing.zones import find_zone

TOOL = Tool("codex-app", "The Codex app", "pause or delete each one under Automations.")
FILE = "automation.toml"
# Its sandbox keeps commands in the directory and off the network, which only leaving them out equals.
_PRESETS = {"read-only": "read_only", "workspace-write": "edit", "danger-full-access": "full"}


def usual_folder() -> Path:
    return user_folder(os.environ, "CODEX_HOME", ".codex") / "automations"


def read(file: Path, zone: str = "UTC") -> Store:
    stored = _read_toml(file)
    if "prompt" not in stored and "rrule" not in stored:
        raise BadInput(f"{file} is no automation of the Codex app: it has neither `prompt` nor `rrule`.")
    if stored.get("version", 1) not in (1, "1"):
        raise files.unknown_version(file, stored["version"], "automations of version 1")
    notes = [
        "Some versions of the app read a rule's hours as UTC. If these times are off, set `timezone: UTC`."
    ]
    return Store(TOOL, file, read_jobs([stored], file, partial(_fill, file, zone)), notes)


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(files.read_bytes(file).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise files.damaged(file, "it is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise files.damaged(file, f"not valid TOML ({error})") from None


def _fill(file: Path, zone: str, record: Record, job: Job) -> None:
    record.ignore("version")
    job.prompt, is_active = record.need("prompt", str), record.need("status", str).upper() == "ACTIVE"
    job.keys = {"schedule": _schedule(record, zone, job), "enabled": is_active, "engine": "codex"}
    if file.with_name("memory.md").exists():
        job.notes.append(
            "Its memory.md does not carry over. Set `memory: true`, and copy it to where `runbell get` says."
        )
    kind = record.get("kind", str) or "cron"
    if kind == "heartbeat":
        job.keys |= {"deliver": "queue", "session_id": record.need("target_thread_id", str)}
        job.notes.append("Its prompt is queued into its thread, and is answered while that is open in Codex.")
        return
    if kind != "cron":
        raise BadInput(f"Its `kind`, {kind}, is unknown.")
    folders = list(dict.fromkeys(record.get("cwds", list[str]) or ()))
    paths = list(map(expand_path, folders))
    job.keys |= {
        "cwd": folders[0] if len(folders) == 1 else folders,
        "model": record.get("model", str),
        "effort": record.get("reasoning_effort", str),
        "permissions": _preset(file, paths, job),
        "worktree": _has_worktree(record.get("execution_environment", str), paths, job) or None,
    }


def _schedule(record: Record, zone: str, job: Job) -> str | list[str]:
    lines = record.need("rrule", str).strip().splitlines()
    rule = "\n".join(lines).upper()
    if "DTSTART" not in rule and "COUNT=" in rule:
        # Counted from now, runs that it has had would be made again.
        made = times.instant(record.need("created_at", int)).astimezone(find_zone(zone))
        lines = [f"DTSTART:{made:%Y%m%dT%H%M}00", f"RRULE:{rule.removeprefix('RRULE:')}"]
        job.notes.append("The file does not say when its rule began, so it counts from when it was made.")
    elif "DTSTART" not in rule and re.search(r"INTERVAL=(?!1\b)", rule):
        job.notes.append("The file does not say when its rule began, so it counts from now.")
    return lines[0] if len(lines) == 1 else lines


def _has_worktree(environment: str | None, folders: list[Path], job: Job) -> bool:
    if environment in ("local", "worktree"):
        return environment == "worktree"
    if environment:
        job.notes.append(not_carried("execution_environment", environment))
    # Before there was a choice, the app never worked in a repository's own checkout.
    return any(map(files.is_in_repository, folders))


def _preset(file: Path, folders: list[Path], job: Job) -> str:
    """A project's settings may tighten it, but not loosen it."""
    automations = Path(os.path.abspath(file)).parent.parent
    home = (automations if automations.name == "automations" else usual_folder()).parent
    projects = (each / ".codex" for folder in folders for each in project_folders(folder))
    modes = [_sandbox_mode(home) or "workspace-write", *filter(None, map(_sandbox_mode, projects))]
    mode = min(modes, key=lambda each: PRESETS.index(_PRESETS.get(each, "read_only")))
    if (preset := _PRESETS.get(mode, "read_only")) != "full":
        job.notes.append(
            f"The app's {mode} sandbox does not carry over, so commands may only read. "
            "To allow others, set `permissions.allow_commands`, or `permissions: workspace`."
        )
    return preset


def _sandbox_mode(folder: Path) -> str | None:
    settings = Record(_read_toml(config) if os.path.exists(config := folder / "config.toml") else {})
    profile = settings.part("profiles").part(str(settings.get("profile", str)))
    return profile.get("sandbox_mode", str) or settings.get("sandbox_mode", str)
