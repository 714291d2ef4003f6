"""How much an agent or a run may put into a task without a person."""

import dataclasses
import math
import os
from pathlib import Path
from typing import Any

import msgspec

from runbell.app.context import App
from runbell.app.edits.callers import Enclosing, enclosing_run
from runbell.base.home import short_path
from runbell.store import task_rows
from runbell.task.ceiling import OPENCODE_WORKSPACE, PRESETS, Ceiling
from runbell.task.engines import EDITORS, SCRIPTS
from runbell.task.model import Task
from runbell.task.names import TaskName, normal_name

# A run hands these down, since a task without them would be freer than it is.
_INHERITED = ("permissions", "opencode_permission", "worktree", "budget")


def needs_approval(app: App, task: Task, name: str = "") -> list[str]:
    """Why an MCP client's request must wait for a person."""
    if not app.client:
        return []
    inside = enclosing_run(app)
    project = Path(os.path.realpath(inside.spec.cwd)) if inside else app.client.project
    usual = app.settings.usual_task
    ceiling = Ceiling(app.settings.config.mcp.max_permissions, project, usual, app.client.granted)
    sharing = task_rows.with_session(app.db, task.session_name) if task.session_name else []
    above = (row.name for row in sharing if row.base_name != name and ceiling.excess(row.task))
    joined = (f"it joins the session of `{other}`" for other in above)
    return [*ceiling.excess(task), *lifted_totals(app, name, task, inside), *joined]


def lifted_totals(app: App, name: str | None, task: Task, inside: Enclosing | None) -> list[str]:
    """Raising a task's total is as good as `reset --budget`, which only a person may do."""
    named = task_rows.named(app.db, normal_name(name or ""))
    rows = [row for row in named if row.parsed.present and row.parsed.definition]
    is_remade = not rows and inside and name == TaskName.of(inside.run.task).base
    if inside and is_remade and any(_totals(inside.spec.task).values()):
        return ["making its own task anew would count its total budget afresh"]
    caps, asked = _totals(rows[0].task) if rows else {}, _totals(task)
    return [f"it lifts `budget.{key}`" for key, cap in caps.items() if cap and (asked[key] or math.inf) > cap]


def _totals(task: Task) -> dict[str, float | None]:
    return {key: getattr(task.budget, key, None) for key in ("total_usd", "total_tokens")}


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
        if inside.spec.engine not in SCRIPTS:
            keys["engine"] = inside.spec.engine
            keys |= {name: _stated(getattr(own, name)) for name in _INHERITED if getattr(own, name)}
    if given.get("deliver") == "queue" or given.get("engine", keys.get("engine")) in SCRIPTS + EDITORS:
        keys.pop("permissions", None)
    return {name: value for name, value in keys.items() if value and name not in given}


def _stated(value: Any) -> Any:
    plain = msgspec.to_builtins(value)
    return {name: each for name, each in plain.items() if each} or True if isinstance(plain, dict) else plain


def beyond_run(inside: Enclosing, name: str | None, task: Task) -> list[str]:
    own = inside.spec.task
    if task.may_schedule and name != TaskName.of(inside.run.task).base:
        return ["`may_schedule` is never handed on"]
    if inside.spec.engine in SCRIPTS:  # a script can do whatever its owner can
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
