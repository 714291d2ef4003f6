"""Finding other schedulers' stores, and telling by its content whose a file is."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from runbell.base.errors import BadInput, NotFound
from runbell.compat import files, folders
from runbell.compat.jobs import Store, Tool
from runbell.compat.schedulers import (
    claude,
    codex_app,
    codex_schedule,
    copilot_scheduler,
    gemini_scribe,
    hermes,
    openclaw,
    opencode_manager,
    opencode_tasks,
)

_SEE = "docs/how-to/migrating.md lists what can be imported."
# By a file's name, whose it should be.
_OWNERS = {
    copilot_scheduler.FILE: copilot_scheduler.TOOL,
    claude.CODE_FILE: claude.CODE,
    claude.DESKTOP_FILE: claude.DESKTOP,
    opencode_manager.FILE: opencode_manager.TOOL,
    opencode_tasks.DATABASE: opencode_tasks.TOOL,
    codex_schedule.DATABASE: codex_schedule.TOOL,
}
_IN_A_PROJECT = f".claude/{claude.CODE_FILE}"
_BELOW_A_FOLDER = (
    *_OWNERS,
    "jobs.json",
    "cron/jobs.json",
    f"state/{openclaw.DATABASE}",
    f"data/{opencode_manager.FILE}",
    _IN_A_PROJECT,
    *(f"{folder}{copilot_scheduler.BELOW_USER}" for folder in ("", "User/")),
    *claude.DESKTOP_LISTS,
    *(f"{folder}{codex_app.FILE}" for folder in ("", "*/", "automations/*/")),
    *(f"{folder}{claude.SKILL_FILE}" for folder in ("", "*/", "scheduled-tasks/*/")),
)

Reader = Callable[[], Store]


def readers_at(path: Path, zone: str) -> list[Reader]:
    """One for each store, so that a damaged one stops no other. `zone` is the machine's."""
    path = Path(os.path.realpath(path))
    if not path.exists():
        raise NotFound(f"{path} does not exist. With no path, `runbell import` looks in the usual places.")
    if not path.is_dir():
        return [partial(_read_file, path, zone)]
    readers: list[Reader] = []
    if recognised := folders.recognise(path):
        # A vault holds notes of any name, and a SKILL.md or jobs.json among them is nobody's task.
        dialect, found = recognised[0], list(path.glob(_IN_A_PROJECT))
        readers.append(dialect.store)
        if dialect.tool == opencode_tasks.TOOL:
            found += dialect.folder.parent.glob(opencode_tasks.DATABASE)
    else:
        found = [file for pattern in _BELOW_A_FOLDER for file in sorted(path.glob(pattern))]
    if not (readers := readers + [partial(_read_file, file, zone) for file in dict.fromkeys(found)]):
        raise NotFound(f"{path} holds no other scheduler's jobs. {_SEE}")
    return readers


def usual_places() -> Iterator[Path]:
    places = [
        opencode_tasks.usual_folder(),
        opencode_tasks.usual_folder().with_name(opencode_tasks.DATABASE),
        *gemini_scribe.known_vaults(),
        *copilot_scheduler.usual_files(),
        codex_schedule.usual_database(),
        *filter(_may_be_managers, opencode_manager.usual_files()),
        *sorted(codex_app.usual_folder().glob(f"*/{codex_app.FILE}")),
        *claude.usual_code_files(),
        *claude.usual_desktop_files(),
        *sorted(claude.usual_skills().glob(f"*/{claude.SKILL_FILE}")),
        *openclaw.usual_files(),
        hermes.usual_file(),
    ]
    return filter(os.path.exists, places)


def _may_be_managers(path: Path) -> bool:
    return path.name == opencode_manager.FILE  # many programs have a DATABASE_PATH


def _read_file(path: Path, zone: str) -> Store:
    if path.name == claude.SKILL_FILE:
        return claude.read_skill(path)
    if path.suffix == ".toml":
        return codex_app.read(path, zone)
    if path.suffix == ".md":
        raise BadInput(f"{path} is one task. Import its folder, or save it among Runbell's own tasks.")
    if files.is_database(path):
        store = _read_database(path)
    elif path.suffix in (".db", ".sqlite"):
        raise files.damaged(path, "it is not an SQLite database")
    else:
        store = _read_json(path, files.read_json(path), zone)
    if (owner := _owner_of(path)) and owner != store.tool and store.jobs:
        store.notes.append(
            f"{path} is where {owner.title} keeps its jobs, but is a file of {store.tool.title}."
        )
    return store


def _owner_of(path: Path) -> Tool | None:
    homes = {".openclaw": openclaw.TOOL, ".hermes": hermes.TOOL}
    return homes.get(path.parent.parent.name) or _OWNERS.get(path.name)


def _not_a_store(path: Path, why: str) -> BadInput:
    whose = owner.title if (owner := _owner_of(path)) else "a scheduler that Runbell knows"
    return BadInput(f"{path} is not a file of {whose}, so it may be another program's: {why}. {_SEE}")


def _read_database(path: Path) -> Store:
    if path.name == openclaw.DATABASE:
        raise openclaw.database_refusal(path)
    with files.tables_of(path) as tables:
        if "oneoff_tasks" in tables.names:
            return opencode_tasks.read_database(path, tables)
        if "schedule_jobs" in tables.names:
            return opencode_manager.read_database(path, tables)
        if {"schedules", "daemon_lease"} <= tables.names:
            return codex_schedule.read_database(path, tables)
        raise _not_a_store(path, f"its tables are {', '.join(sorted(tables.names)[:8]) or 'none'}")


def _read_json(path: Path, stored: Any, zone: str) -> Store:
    wrappers = [
        key for key in ("tasks", "scheduledTasks", "jobs") if isinstance(stored, dict) and key in stored
    ]
    wrapper = next(iter(wrappers), None)
    entries = stored[wrapper] if wrapper else [stored] if isinstance(stored, dict) else stored
    if not isinstance(entries, list):
        raise _not_a_store(path, "it holds no list of jobs")
    if wrapper and stored.get("version", 1) not in (1, "1"):
        raise files.unknown_version(path, stored["version"], "lists of jobs of version 1")

    def has(is_theirs: Callable[[dict[str, Any]], bool]) -> bool:
        return any(is_theirs(entry) for entry in entries if isinstance(entry, dict))

    if wrapper == "scheduledTasks":
        return claude.read_desktop(path, entries)
    if not entries and path.name == copilot_scheduler.FILE:
        return copilot_scheduler.read(path, entries)  # for its settings
    if not entries:
        return Store(_owner_of(path) or Tool("unknown", "Another scheduler", ""), path, [])
    if has(lambda entry: "cron" in entry and "prompt" in entry):
        return claude.read_code(path, entries, zone)
    if has(openclaw.is_job):
        return openclaw.read(path, entries)
    if has(hermes.is_job):
        return hermes.read(path, entries)
    if has(lambda entry: "trigger" in entry and "target" in entry):
        return codex_schedule.read(path, entries)
    if not wrapper and has(copilot_scheduler.is_task):
        return copilot_scheduler.read(path, entries)
    raise _not_a_store(path, "its entries have other keys")
