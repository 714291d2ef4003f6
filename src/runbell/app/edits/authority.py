"""Who is asking, and what they may do to tasks: a person anything, an agent or a run up to a ceiling."""

import dataclasses
import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from runbell.app.context import App
from runbell.app.runs.runner import attempt_folder
from runbell.base.environment import RUN_MARKER
from runbell.base.errors import Forbidden
from runbell.base.home import short_path
from runbell.run.spec import RunSpec
from runbell.store import history, runs
from runbell.store.history import Run
from runbell.task.ceiling import OPENCODE_WORKSPACE, PRESETS, Ceiling
from runbell.task.model import Task

MOST_FOR_A_RUN = 10
# A run hands these down, since a task without them would be freer than it is.
_INHERITED = ("permissions", "opencode_permission", "worktree", "budget")
_NO_MAY_SCHEDULE = (
    "A scheduled run may not create, change or start tasks unless its own has `may_schedule: true`. "
    "It may always disable or delete its own task. Say in the answer what should be scheduled."
)


class Enclosing(NamedTuple):
    run: Run
    spec: RunSpec


def enclosing_run(app: App) -> Enclosing | None:
    """The run that this process is part of. By ancestry too: MCP servers do not get its variables."""
    marker, running = os.environ.get(RUN_MARKER), history.running(app.db)
    if running:
        import psutil

        ancestors = {each.pid: each.create_time() for each in psutil.Process().parents()}
    for run in running:
        folder = attempt_folder(app.home, run)
        started = folder.read_started()
        is_above = started and started.pid in ancestors and ancestors[started.pid] < started.at + 2
        if is_above or (marker or "").partition("/")[0] == run.folder_name:
            return Enclosing(run, folder.read_spec())
    if marker:
        raise Forbidden(_NO_MAY_SCHEDULE)
    return None


def require_person(app: App, what: str) -> None:
    try:
        is_person = not app.client and not enclosing_run(app)
    except Forbidden:
        is_person = False
    if not is_person:
        raise Forbidden(f"Only a person may {what}, and this is inside a scheduled run.")


def permit(app: App, name: str | None = None, *, ends_it: bool = False) -> Enclosing | None:
    """Raises unless the caller may act on tasks at all. Returns the run whose limits then apply."""
    inside = enclosing_run(app)
    if inside and ends_it and name in (inside.run.task, inside.run.task.partition("@")[0]):
        return None
    if app.client and app.settings.error:
        raise Forbidden(f"Nothing may be changed until the settings can be read: {app.settings.error}")
    if app.client and not app.settings.config.mcp.write_tools:
        raise Forbidden(
            "Agents may only read here (`[mcp] write_tools = false`), so nothing was done. "
            "Tell the person, who can use the `runbell` command or the dashboard."
        )
    if inside and not inside.spec.task.may_schedule:
        raise Forbidden(_NO_MAY_SCHEDULE)
    return inside


def admit(app: App, name: str | None = None, task: Task | None = None, *, ends_it: bool = False) -> None:
    """As `permit`, for one action that is about to happen. `task` is what would then run."""
    if not (inside := permit(app, name, ends_it=ends_it)):
        return
    if task and (excess := _beyond_run(inside, name, task)):
        raise Forbidden(
            f"A run may schedule only up to its own permissions, and {'; '.join(excess)}. Ask for less."
        )
    if not runs.count_scheduling(app.db, inside.run, MOST_FOR_A_RUN):
        raise Forbidden(f"A run may create, change or start tasks {MOST_FOR_A_RUN} times, and this one has.")


def needs_approval(app: App, task: Task) -> list[str]:
    """Why an MCP client's request must wait for a person."""
    if not app.client:
        return []
    inside = enclosing_run(app)
    project = Path(os.path.realpath(inside.spec.cwd)) if inside else app.client.project
    usual = msgspec.convert({"schedule": "manual"} | app.settings.defaults, Task)
    return Ceiling(app.settings.config.mcp.max_permissions, project, usual, app.client.granted).excess(task)


def usual_keys(app: App, given: dict[str, Any]) -> dict[str, Any]:
    """What a new task gets from its caller, so that asking for nothing special stays under the ceiling."""
    keys: dict[str, Any] = {}
    if client := app.client:
        keys = {"engine": client.engine, "cwd": client.project and short_path(client.project)}
        most = app.settings.config.mcp.max_permissions
        if PRESETS.index(most) < PRESETS.index("workspace") and "permissions" not in app.settings.defaults:
            keys["permissions"] = most
    if inside := enclosing_run(app):
        own = inside.spec.task
        keys["cwd"] = short_path(inside.spec.cwd)
        if inside.spec.engine != "shell":
            keys["engine"] = inside.spec.engine
            keys |= {name: _stated(getattr(own, name)) for name in _INHERITED if getattr(own, name)}
    if given.get("deliver") == "queue" or given.get("engine", keys.get("engine")) in ("shell", "vscode"):
        keys.pop("permissions", None)
    return {name: value for name, value in keys.items() if value and name not in given}


def _stated(value: Any) -> Any:
    plain = msgspec.to_builtins(value)
    return {name: each for name, each in plain.items() if each} or True if isinstance(plain, dict) else plain


def _beyond_run(inside: Enclosing, name: str | None, task: Task) -> list[str]:
    own = inside.spec.task
    if task.may_schedule and name != inside.run.task.partition("@")[0]:
        return ["`may_schedule` is never handed on"]
    if inside.spec.engine == "shell":  # a script can do whatever its owner can
        return []
    ceiling = Ceiling(own.rules.preset, Path(os.path.realpath(inside.spec.cwd)), own)
    # Leaving out what the run has, such as its `env`, asks for no more.
    blank = Task(schedule="manual")
    left_out = {
        (key, "*")
        for key in task.__struct_fields__
        if key not in _INHERITED and getattr(task, key) == getattr(blank, key)
    }
    return dataclasses.replace(ceiling, granted=frozenset({OPENCODE_WORKSPACE, *left_out})).excess(task)
