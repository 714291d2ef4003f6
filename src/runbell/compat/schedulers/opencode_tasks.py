"""opencode-scheduled-tasks: its folder of recurring tasks, and its database of one-offs and sessions."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from runbell.base.errors import BadInput
from runbell.compat import files, times
from runbell.compat.foreign import MOVE_IT, ForeignDialect, task_files
from runbell.compat.jobs import Job, Record, Store, Tool, read_jobs
from runbell.compat.schedulers import opencode_rules, opencode_settings
from runbell.library.folders import user_folder
from runbell.library.markdown import read_markdown
from runbell.task.problem import Problem
from runbell.timing.durations import parse_duration

TOOL = Tool(
    "opencode-scheduled-tasks",
    "opencode-scheduled-tasks",
    "run `npx opencode-scheduler --uninstall` (for its newer package, `bunx opencode-tasks --uninstall`), "
    "and take the plugin out of opencode.json.",
)
DATABASE = ".tasks.db"
SKILL = Path(__file__).with_name("opencode_skill.md")
# OpenCode's defaults allow commands and edits, and ask before leaving the directory.
EVERY_TASK = {"engine": "opencode", "permissions": "workspace", "missed_within": "any"}
_NEWEST_SCHEMA = 2
_AS_THEY_ARE = ("description", "schedule", "cwd", "session_name", "model", "agent", "timeout", "enabled")


def usual_folder() -> Path:
    return Path.home() / ".config" / "opencode" / "tasks"


def skill_file() -> Path:
    return user_folder(os.environ, "XDG_CONFIG_HOME", ".config") / "opencode/skills/scheduled-tasks/SKILL.md"


def find_folder(path: Path) -> Path | None:
    for folder in (path, path / "tasks"):
        is_usual = folder.parts[-2:] == ("opencode", "tasks") or folder == usual_folder().resolve()
        if folder.is_dir() and (is_usual or (folder.name == "tasks" and (folder.parent / DATABASE).exists())):
            return folder
    # Not at the top of a repository, where such a file would get a stranger's task past approval.
    return path if not (path / ".git").exists() and any(map(_is_task, task_files(path))) else None


def _is_task(file: Path) -> bool:
    with suppress(BadInput):
        keys = read_markdown(file)[0]
        return {"schedule", "cwd"} <= keys.keys() and "engine" not in keys
    return False


class OpenCodeTasks(ForeignDialect):
    tool = TOOL
    schedules = r"[0-9*]\S*(\s+[^\s:]+){4}"
    keys: ClassVar = {key: key for key in _AS_THEY_ARE} | {"permission": "opencode_permission"}

    @property
    def depends_on(self) -> list[Path]:
        return opencode_settings.users_files()

    @property
    def fixed(self) -> dict[str, Any]:
        return dict(EVERY_TASK)

    def meaning(self, own: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(own.get("cwd"), str):
            raise Problem("must name one directory, such as `cwd: ~/projects/my-app`.", ("cwd",))
        rules = {"opencode_permission": opencode_rules.as_mapping(own.get("permission"))}
        return with_inherited_rules({key: own.get(key) for key in _AS_THEY_ARE} | rules)

    def spelling(self, key: str, value: Any) -> dict[str, Any]:
        if key == "schedule" and value and not (value := times.as_cron(value)):
            raise Problem(f"{TOOL.title} reads one line of cron, and this is none. {MOVE_IT}", (key,))
        if key == "timeout" and value and not re.fullmatch(r"[0-9]+[smh]", value):
            value = times.length(round(parse_duration(value).total_seconds()), "hms")
        if key == "cwd" and value == "~":  # YAML's null
            value = "~/"
        return {"permission" if key == "opencode_permission" else key: value}

    def notes(self, settings: Mapping[str, Any]) -> list[str]:
        keys = self.meaning(self.own_keys(settings))
        is_cron = re.fullmatch(self.schedules, schedule := str(keys["schedule"]))
        return [*super().notes(settings), *rule_notes(keys), *(times.cron_notes(schedule) if is_cron else ())]

    def takeover(self) -> Store:
        store = super().takeover()
        if (database := self.folder.parent / DATABASE).exists():
            with files.tables_of(database) as tables:
                stored = read_database(database, tables)
            store.sessions = stored.sessions
            if any(not job.fault for job in stored.jobs):
                store.notes.append(
                    f"Its pending one-offs are not in the folder: `runbell import {database}`."
                )
        return store

    def store(self) -> Store:
        store = super().store()
        store.notes.clear()  # an import reads the database as well
        return store


def one_off_keys(
    cwd: str, session_name: str | None, model: str | None, agent: str | None, permission: str | None
) -> dict[str, Any]:
    keys = {"cwd": cwd, "session_name": session_name, "model": model, "agent": agent}
    return EVERY_TASK | keys | {"opencode_permission": opencode_rules.from_json(permission)}


def with_inherited_rules(keys: dict[str, Any]) -> dict[str, Any]:
    rules = opencode_rules.over_the_users(keys["opencode_permission"], keys["cwd"], _agent_of(keys))
    return keys | {"opencode_permission": rules}


def rule_notes(keys: dict[str, Any]) -> list[str]:
    return list(opencode_rules.notes(keys["opencode_permission"], keys["cwd"], _agent_of(keys)))


def _agent_of(keys: dict[str, Any]) -> str | None:
    return agent if isinstance(agent := keys.get("agent"), str) else None


def read_database(path: Path, tables: files.Tables) -> Store:
    if "oneoff_tasks" not in tables.names:
        raise BadInput(f"{path} is not the database of {TOOL.title}: it has no table of one-offs.")
    for version in (row.get("version") for row in tables.rows("schema_version")):
        if not isinstance(version, int) or version > _NEWEST_SCHEMA:
            raise files.unknown_version(path, version, f"{TOOL.title} up to version {_NEWEST_SCHEMA}")
    sessions = {
        str(row["session_name"]): str(row["session_id"])
        for row in tables.rows("session_map")
        if row.get("session_name") and row.get("session_id")
    }
    return Store(TOOL, path, read_jobs(tables.rows("oneoff_tasks"), path, _one_off), sessions=sessions)


def _one_off(record: Record, job: Job) -> None:
    if (status := record.need("status", str)) != "pending":
        raise BadInput(f"This one-off is {status}, not pending.")
    record.ignore("description", "session_mode", "created_by_session", "pid")
    job.prompt = record.need("prompt", str)
    chosen = (record.get(key, str) for key in ("session_name", "model", "agent", "permission"))
    job.keys = {"schedule": times.at(times.instant(record.need("scheduled_at", str)))}
    job.keys |= with_inherited_rules(one_off_keys(record.need("cwd", str), *chosen))
    job.notes += rule_notes(job.keys)
