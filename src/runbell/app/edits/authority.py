"""Who may do what. Every use case that changes anything asks here first."""

import os
import sqlite3
from contextlib import closing, suppress
from enum import StrEnum

from runbell.app.context import App
from runbell.app.edits.callers import Caller, Enclosing, callers_of, enclosing_run, run_around
from runbell.app.edits.ceilings import beyond_run, lifted_totals
from runbell.base.environment import RUN_MARKER
from runbell.base.errors import Forbidden, RunbellError
from runbell.base.home import Home
from runbell.store import runs
from runbell.store.database import open_database
from runbell.task.model import Task
from runbell.task.names import TaskName

MOST_FOR_A_RUN = 10


class Action(StrEnum):
    """The value is how a refusal names it: "A scheduled run may not ..."."""

    SAVE = "create or change a task"
    DISABLE = "disable a task"
    DELETE = "delete a task"
    RESET = "reset a task"
    RESET_BUDGET = "reset a task's total budget"
    START = "start a run"
    REPLY = "reply to a run"
    CANCEL = "cancel a run"
    REWRITE = "copy, move or replace a task's file"
    PAUSE = "pause everything"
    FORGET = "forget runs"
    APPLY = "apply or push a run's changes"
    UNDO = "undo a run"
    RESUME = "end the pause"
    SETTLE = "settle missed runs"
    MARK_READ = "mark runs as read"
    OPEN = "open a run's session"
    CHANGE_SOURCES = "add or remove a source"
    ACT_AS_EDITOR = "act for an editor's window"
    APPROVE = "approve or reject a task"
    GRANT = "allow what a run was denied"
    ALLOW = "allow a command that a run asks for"
    SEE_SECRET = "get a sign-in link or a webhook's secret"
    BACK_UP_SECRETS = "back up secrets"
    ADMINISTER = "set up, start or stop Runbell"


_PERSON = frozenset({Caller.PERSON})
_OWNER = _PERSON | {Caller.TOKEN}
_NO_AGENT = _OWNER | {Caller.RUN}
_ANYONE = frozenset(Caller)
# An action that is missing here is refused to everyone.
_WHO_MAY = {
    **dict.fromkeys((Action.SAVE, Action.DISABLE, Action.DELETE, Action.RESET), _ANYONE),
    **dict.fromkeys((Action.START, Action.REPLY, Action.CANCEL), _ANYONE),
    **dict.fromkeys((Action.REWRITE, Action.PAUSE, Action.FORGET, Action.APPLY, Action.UNDO), _NO_AGENT),
    **dict.fromkeys((Action.RESUME, Action.SETTLE, Action.MARK_READ, Action.OPEN), _OWNER),
    **dict.fromkeys((Action.CHANGE_SOURCES, Action.ACT_AS_EDITOR), _OWNER),
    **dict.fromkeys(
        (Action.APPROVE, Action.GRANT, Action.ALLOW, Action.SEE_SECRET, Action.ADMINISTER), _PERSON
    ),
    Action.BACK_UP_SECRETS: _PERSON,
    Action.RESET_BUDGET: _PERSON,
}
_FREE_ON_ITS_OWN_TASK = (Action.DISABLE, Action.DELETE, Action.CANCEL)
# These reach into a repository, which a run can otherwise do only if it may run any command.
_USES_GIT = (Action.FORGET, Action.APPLY, Action.UNDO)


def permit(app: App, action: Action, name: str | None = None) -> Enclosing | None:
    """Raises unless the caller may do that, to the task `name`. Returns the run whose limits then apply."""
    callers, inside = callers_of(app), enclosing_run(app)
    _check(action, callers)
    is_own = inside and name in (inside.run.task, TaskName.of(inside.run.task).base)
    if is_own and action in _FREE_ON_ITS_OWN_TASK:
        return None
    if Caller.AGENT in callers and app.settings.error:
        raise Forbidden(f"Nothing may be changed until the settings can be read: {app.settings.error}")
    if Caller.AGENT in callers and not app.settings.config.mcp.write_tools:
        raise Forbidden(
            "Agents may only read here (`[mcp] write_tools = false`), so nothing was done. "
            "Tell the person, who can use the `runbell` command or the dashboard."
        )
    if Caller.RUN in callers and not (inside and inside.spec.task.may_schedule):
        raise Forbidden(
            f"A scheduled run may not {action} unless its own task has `may_schedule: true`. "
            "It may always disable or delete its own task. Say in the answer what should be done."
        )
    if inside and action in _USES_GIT and not inside.spec.task.rules.may_run_any_command:
        raise Forbidden(f"A run under `{inside.spec.task.rules.preset}` may not {action}.")
    return inside


def admit(app: App, action: Action, name: str | None = None, task: Task | None = None) -> None:
    """As `permit`, just before it is done, which counts against a run. `task` is what would then run."""
    if not (inside := permit(app, action, name)):
        return
    if task and (excess := beyond_run(inside, name, task) + lifted_totals(app, name, task, inside)):
        raise Forbidden(
            f"A run may schedule only up to its own permissions, and {'; '.join(excess)}. Ask for less."
        )
    if not runs.count_scheduling(app.db, inside.run, MOST_FOR_A_RUN):
        raise Forbidden(f"A run may create, change or start tasks {MOST_FOR_A_RUN} times, and this one has.")


def may(app: App, action: Action) -> bool:
    with suppress(Forbidden):
        permit(app, action)
        return True
    return False


def permit_administration(home: Home) -> None:
    """Without an `App`, since this must also work while the database does not."""
    is_run = RUN_MARKER in os.environ
    if not is_run and home.database.exists():
        with suppress(RunbellError, sqlite3.Error), closing(open_database(home.database)) as db:
            is_run = bool(run_around(home, db))
    _check(Action.ADMINISTER, {Caller.RUN if is_run else Caller.PERSON})


def _check(action: Action, callers: set[Caller]) -> None:
    if refused := callers - _WHO_MAY.get(action, frozenset()):
        raise Forbidden(f"Only a person may {action}, and this comes from {max(refused)}.")
