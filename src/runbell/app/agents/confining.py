"""`confined` is what Runbell recommends, wherever it works."""

from typing import Any

from runbell.app.agents.installed import search_path
from runbell.app.context import App
from runbell.run.confinement.availability import why_unavailable
from runbell.task.engines import EDITORS
from runbell.task.model import Task


def works_here(app: App) -> bool:
    return not why_unavailable({"PATH": search_path(app)})


def as_it_works_here(app: App, keys: dict[str, Any]) -> dict[str, Any]:
    """A template's keys. Where its task could never run confined, it is `workspace`, which `create` says."""
    rules = keys.get("permissions")
    is_confined = isinstance(rules, dict) and rules.get("preset") == "confined"
    return keys | {"permissions": "workspace"} if is_confined and not works_here(app) else keys


def remark_on(app: App, task: Task) -> str | None:
    """For a task whose commands nothing holds."""
    rules = task.rules
    has_commands = task.verify or task.stop_when or task.only_if not in (None, "changed")
    if rules.is_confined or not (rules.may_run_any_command or has_commands):
        return None
    reach = "read your keys and reach the network" if rules.sandbox else "do whatever you can"
    can_be = (
        task.engine not in EDITORS and task.deliver == "run" and not task.may_schedule and works_here(app)
    )
    fix = " `--permissions confined` would hold them in." if can_be else ""
    return f"It is unconfined: its commands can {reach}.{fix}"
