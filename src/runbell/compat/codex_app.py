"""The Codex app's automations."""

import os
import re
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from runbell.base.errors import BadInput
from runbell.compat import files
from runbell.compat.jobs import Job, Record, Store, Tool, read_jobs
from runbell.library.folders import user_folder

TOOL = Tool("codex-app", "The Codex app", "pause or delete each one under Automations.")
FILE = "automation.toml"
# Its sandbox keeps commands in the directory and off the network, which only leaving them out equals.
_PRESETS = {"read-only": "read_only", "workspace-write": "edit", "danger-full-access": "full"}


def usual_folder() -> Path:
    return user_folder(os.environ, "CODEX_HOME", ".codex") / "automations"


def read(file: Path) -> Store:
    stored = _read_toml(file)
    if "prompt" not in stored and "rrule" not in stored:
        raise BadInput(f"{file} is no automation of the Codex app: it has neither `prompt` nor `rrule`.")
    if stored.get("version", 1) not in (1, "1"):
        raise files.unknown_version(file, stored["version"], "automations of version 1")
    notes = [
        "Some versions of the app read a rule's hours as UTC. If these times are off, set `timezone: UTC`."
    ]
    return Store(TOOL, file, read_jobs([stored], file, partial(_fill, file)), notes)


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(files.read_bytes(file).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise files.damaged(file, "it is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise files.damaged(file, f"not valid TOML ({error})") from None


def _fill(file: Path, record: Record, job: Job) -> None:
    record.ignore("version")
    job.prompt, rule = record.need("prompt", str), record.need("rrule", str).strip()
    is_active = record.need("status", str).upper() == "ACTIVE"
    job.keys = {
        "schedule": rule.splitlines() if "\n" in rule else rule,
        "enabled": is_active,
        "engine": "codex",
    }
    if "DTSTART" not in rule.upper() and re.search(r"(?i)INTERVAL=(?!1\b)|COUNT=", rule):
        job.notes.append("The file does not say when its rule began, so it counts from now.")
    if file.with_name("memory.md").exists():
        job.notes.append(
            "Its memory.md does not carry over. `session_name` or `{{last_output}}` can stand in."
        )
    kind = record.get("kind", str) or "cron"
    if kind == "heartbeat":
        job.keys |= {"deliver": "queue", "session_id": record.need("target_thread_id", str)}
        job.notes.append("Its prompt is queued into its thread, and is answered while that is open in Codex.")
        return
    if kind != "cron":
        raise BadInput(f"Its `kind`, {kind}, is unknown.")
    folders = list(dict.fromkeys(record.get("cwds", list[str]) or ()))
    job.keys |= {
        "cwd": folders[0] if len(folders) == 1 else folders,
        "model": record.get("model", str),
        "effort": record.get("reasoning_effort", str),
        "permissions": _preset(file, job),
        "worktree": record.get("execution_environment", str) == "worktree" or None,
    }


def _preset(file: Path, job: Job) -> str:
    automations = Path(os.path.abspath(file)).parent.parent
    config = (automations if automations.name == "automations" else usual_folder()).parent / "config.toml"
    settings = _read_toml(config) if config.exists() else {}
    profile = Record(settings).part("profiles").part(str(settings.get("profile")))
    mode = profile.get("sandbox_mode", str) or str(settings.get("sandbox_mode", "workspace-write"))
    if (preset := _PRESETS.get(mode, "read_only")) != "full":
        job.notes.append(
            f"The app's {mode} sandbox does not carry over, so commands may only read. "
            "To allow others, set `permissions.allow_commands`, or `permissions: workspace`."
        )
    return preset
