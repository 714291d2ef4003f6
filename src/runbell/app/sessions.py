"""Agents' sessions, as people come to them: the one a command is called from, and that of a run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from runbell.app import catalog, index
from runbell.app.context import App
from runbell.app.specs import engine_of
from runbell.base.errors import BadInput, RunbellError
from runbell.engines.registry import AGENT_NAMES, get_engine
from runbell.store import history, sessions, tasks
from runbell.store.history import Run


class Opening(NamedTuple):
    argv: list[str]
    cwd: Path
    env: dict[str, str]


def calling_session(environ: Mapping[str, str], engine: str | None) -> dict[str, str]:
    """The keys that continue it. It is open, so a prompt is queued into it where the engine allows."""
    variables = {name: variable for name in AGENT_NAMES if (variable := get_engine(name).session_variable)}
    found = {
        name: environ[each]
        for name, each in variables.items()
        if environ.get(each) and engine in (None, name)
    }
    if len(found) > 1:
        raise BadInput(f"This shell is inside both {' and '.join(found)}. Say which with --engine.")
    if not found:
        raise BadInput(
            f"`--session current` works in a command that {', '.join(variables)} runs. Give the session's id."
        )
    ((name, session_id),) = found.items()
    queue = {"deliver": "queue"} if "deliver" in get_engine(name).keys else {}
    return {"engine": name, "session_id": session_id} | queue


def forget_named(app: App, name: str, now: float) -> list[str]:
    """The next run starts a new session. Returns the names that stood for one."""
    rows = [row for row in index.find_rows(app, name, now) if row.definition and row.task.session_name]
    if not rows:
        raise BadInput(f"`{name}` has no `session_name`, so there is no session to forget.")
    for run in (run for row in rows if (run := history.running_of(app.db, row.name))):
        raise RunbellError(f"Run {run.id} is using the session. Wait for it, or cancel it.")
    named = [(engine_of(app, row.task), row.task.session_name or "") for row in rows]
    return [session for engine, session in named if sessions.forget(app.db, engine, session)]


def opening(app: App, run: Run) -> Opening:
    """With the person's own permissions: nothing that was set for the run goes along."""
    if run.finished_at is None:
        raise RunbellError(f"Run {run.id} has not ended. Follow it with `runbell logs -f {run.id}`.")
    if not run.engine or not run.session_id:
        raise RunbellError(f"Run {run.id} has no session to open. `runbell show {run.id}` has what there is.")
    cwd = Path(run.facts.get("cwd") or Path.cwd())
    if not cwd.is_dir():
        raise RunbellError(f"The directory of run {run.id}, {cwd}, is gone.")
    row = tasks.get(app.db, run.task)
    env = catalog.environment(app) | (row.task.env if row and row.definition else {})
    env["PATH"] += os.pathsep + os.environ.get("PATH", "")
    site = catalog.site_of(app, run.engine, cwd, env)
    return Opening(get_engine(run.engine).open_command(site, run.session_id), cwd, site.env)
