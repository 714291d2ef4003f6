"""How much an agent or a run may put into a task without a person."""

import dataclasses
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from runbell.app.context import App
from runbell.app.edits.callers import Enclosing, enclosing_run
from runbell.base.errors import BadInput
from runbell.base.home import expand_path, short_path
from runbell.base.macos import real_path
from runbell.compat.schedulers.opencode_settings import reshapes_built_in_agents
from runbell.compat.times import parsed
from runbell.engines.registry import get_engine
from runbell.library.agents import find_agents
from runbell.store import task_rows
from runbell.task.ceiling import OPENCODE_WORKSPACE, PRESETS, Ceiling
from runbell.task.engines import EDITORS, SCRIPTS, is_built_in
from runbell.task.file import fan_out
from runbell.task.model import Task
from runbell.task.names import TaskName, normal_name

# A run hands these down, since a task without them would be freer than it is.
_INHERITED = ("permissions", "opencode_permission", "worktree", "budget")
# An edit may leave these as a person set them. Other keys past the ceiling would lend their power to whatever
# prompt or schedule the edit brings.
_KEPT = ("agent", "budget", "notify", "webhook")
# The person set them for a task with these. Elsewhere the same name is another agent, and with other rules
# a webhook starts more.
_KEPT_WITH = ("engine", "fallback", "cwd", "worktree", "rules", "opencode_permission")
# As in Copilot Scheduler. Providers suspend accounts for what looks like automated use in bulk.
_FOR_CHAT = {"jitter": "10m", "max_runs_per_day": 24}


def needs_approval(app: App, task: Task, name: str = "") -> list[str]:
    """Why an MCP client's request must wait for a person."""
    if not app.client:
        return []
    inside = enclosing_run(app)
    project = real_path(inside.spec.cwd) if inside else app.client.project
    usual = app.settings.usual_task
    ceiling = Ceiling(app.settings.config.mcp.max_permissions, project, usual, app.client.granted)
    sharing = task_rows.with_session(app.db, task.session_name) if task.session_name else []
    above = (row.name for row in sharing if row.base_name != name and ceiling.excess(row.task))
    joined = (f"it joins the session of `{other}`" for other in above)
    own = dataclasses.replace(
        ceiling, granted=ceiling.granted | {*_approved(app, name, task), *_plain_agent(app, task)}
    )
    return [*own.excess(task), *lifted_totals(app, name, task, inside), *joined]


def _approved(app: App, name: str, task: Task) -> Iterator[tuple[str, str]]:
    """What the task has already, and an edit therefore does not add."""
    rows = [row for row in task_rows.named(app.db, normal_name(name)) if row.parsed.present]
    if not rows or any(row.parsed.needs_approval or row.parsed.error for row in rows):
        return
    if set(map(_surroundings, fan_out(name, task).values())) == {_surroundings(row.task) for row in rows}:
        yield from ((key, "*") for key in _KEPT if getattr(task, key) == getattr(rows[0].task, key))


def _surroundings(task: Task) -> str:
    return repr([getattr(task, key) for key in _KEPT_WITH])  # as text, since the order of rules matters


def _plain_agent(app: App, task: Task) -> Iterator[tuple[str, str]]:
    """A built-in one, unless files redefine it or the person's usual one might be stricter."""
    if app.settings.usual_task.agent or not is_built_in(task.engine, task.agent):
        return
    for each in fan_out("", task).values():
        cwd = expand_path(each.cwd) if isinstance(each.cwd, str) else app.home.work_folders
        if str(task.agent).lower() in map(str.lower, find_agents(cwd, os.environ)):
            return
        if "opencode_permission" in get_engine(str(task.engine)).keys and reshapes_built_in_agents(cwd):
            return
    yield "agent", str(task.agent)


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
    if (
        app.client
        and given.get("engine", keys.get("engine") or app.settings.defaults.get("engine")) in EDITORS
    ):
        keys |= _protection_for_chat(app, given)
    return {name: value for name, value in keys.items() if value and name not in given}


def _protection_for_chat(app: App, given: dict[str, Any]) -> dict[str, Any]:
    with suppress(BadInput, TypeError):  # which saving it explains
        if parsed(given.get("schedule") or "once").is_one_time:
            return {}
    keys = {key: value for key, value in _FOR_CHAT.items() if key not in {*given, *app.settings.defaults}}
    if keys:
        stated = " and ".join(f"`{key}: {value}`" for key, value in keys.items())
        app.remarks.append(f"To protect the account that Chat uses, it has {stated}. Tell the person.")
    return keys


def _stated(value: Any) -> Any:
    plain = msgspec.to_builtins(value)
    return {name: each for name, each in plain.items() if each} or True if isinstance(plain, dict) else plain


def beyond_run(inside: Enclosing, name: str | None, task: Task) -> list[str]:
    own = inside.spec.task
    if task.may_schedule and name != TaskName.of(inside.run.task).base:
        return ["`may_schedule` is never handed on"]
    if inside.spec.engine in SCRIPTS:  # a script can do whatever its owner can
        return []
    ceiling = Ceiling(own.rules.preset, real_path(inside.spec.cwd), own)
    # Leaving out what the run has, such as its `env`, asks for no more.
    blank = Task(schedule="manual")
    left_out = {
        (key, "*")
        for key in task.__struct_fields__
        if key not in _INHERITED and getattr(task, key) == getattr(blank, key)
    }
    return dataclasses.replace(ceiling, granted=frozenset({OPENCODE_WORKSPACE, *left_out})).excess(task)
