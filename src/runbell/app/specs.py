"""From a task to the RunSpec of one attempt."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from runbell.app import daemon_control, placing
from runbell.app.context import App
from runbell.app.pins import approved_prompts
from runbell.base.environment import inherited, read_env_file
from runbell.base.errors import BadInput
from runbell.base.home import expand_path
from runbell.engines.registry import AGENT_NAMES, usable_agents
from runbell.run.spec import Choice, RunSpec
from runbell.store import history, sessions
from runbell.store.tasks import TaskRow
from runbell.task.model import Task
from runbell.task.parts import EngineName

MAX_LAST_OUTPUT = 20_000
SESSION_FULL = "The session had reached its context limit, so it starts afresh with the last answer."


def build_spec(
    app: App, row: TaskRow, *, run_id: int, marker: str, scheduled_at: float, choice: int = 0
) -> RunSpec:
    first = engine_of(app, row.task)
    # The supervisor needs neither, and both hold secrets.
    task = replace(row.task.choices(cast(EngineName, first))[choice], notify=None, webhook=False)
    engine, run, given = task.engine or first, history.get(app.db, run_id), history.input_of(app.db, run_id)
    checks = ("stop_when",) if given.has_passed else ("stop_when", "only_if")
    last = history.latest_completed(app.db, row.name)
    queued = history.latest_queued(app.db, row.name) if task.deliver == "queue" else None
    named_session = sessions.get(app.db, engine, task.session_name) if task.session_name else None
    return RunSpec(
        run_id=run_id,
        marker=marker,
        name=row.name,
        task=task,
        engine=engine,
        program=app.settings.config.program(engine),
        cwd=str(directory_of(app, row)),
        cwd_is_private=row.cwd is None,
        zone=row.zone,
        scheduled_at=scheduled_at,
        session_id=task.session_id or named_session,
        last_run_at=last.started_at if last else None,
        last_output=(history.texts(app.db, last.id).output or "")[:MAX_LAST_OUTPUT] if last else "",
        input=given.text,
        input_from=given.origin,
        checks=checks if run and not run.forced else (),
        last_revision=_last_revision(app, row) if task.only_if else None,
        starts_afresh=bool(task.session_name and not named_session and run and _was_full(app, run)),
        has_overall_usd_cap=bool(app.settings.config.budget.daily_usd),
        requested=Choice(first, row.task.model) if choice else None,
        home=str(app.home.root),
        prompt_dirs=app.settings.config.prompt_dirs,
        url=app.settings.config.url(engine),
        approved_prompts=approved_prompts(app, row) if task.prompt_file else None,
        message_id=f"runbell-{marker.partition('/')[0]}",
        last_queued=(queued.session_id or "", f"runbell-{queued.folder_name}")
        if queued and queued.engine == engine
        else None,
    )


def _last_revision(app: App, row: TaskRow) -> str | None:
    latest = history.latest_queued if row.task.deliver == "queue" else history.latest_completed
    last = latest(app.db, row.name)
    return last.facts.get("revision") if last else None


def _was_full(app: App, run: history.Run) -> bool:
    return any(SESSION_FULL in each.note_list for each in (run, history.started_before(app.db, run)) if each)


def engine_of(app: App, task: Task) -> str:
    if task.worker:
        return task.engine or placing.first_agent_at(app, task.worker, time.time()) or AGENT_NAMES[0]
    # With no agent anywhere, the first is named so that the run is blocked with the PATH that was searched.
    return task.engine or first_agent(app, task.env.get("PATH")) or AGENT_NAMES[0]


def directory_of(app: App, row: TaskRow) -> Path:
    return expand_path(row.cwd) if row.cwd else app.home.work_folders / row.name


def daemon_environment(app: App) -> dict[str, str]:
    """This process's environment, with the running daemon's PATH."""
    daemon = daemon_control.running_daemon(app.home)
    return inherited(os.environ) | ({"PATH": daemon.search_path} if daemon else {})


def search_path(app: App) -> str:
    """The PATH on which a run looks for its program."""
    with suppress(BadInput):  # the run itself reports a broken env file
        if saved := read_env_file(app.home.env).get("PATH"):
            return saved
    return daemon_environment(app).get("PATH", os.defpath)


def installed_agents(app: App, path: str | None = None) -> list[str]:
    return list(_installed_agents(app, path))


def _installed_agents(app: App, path: str | None) -> Iterator[str]:
    path, env = path or search_path(app), daemon_environment(app)
    with suppress(BadInput):
        env |= read_env_file(app.home.env)
    return usable_agents(app.settings.config, path, env)


def first_agent(app: App, path: str | None = None) -> str | None:
    return next(_installed_agents(app, path), None)


def agent_for_new_task(app: App) -> str | None:
    """The first that is not known to be signed out, or else the first."""
    return min(installed_agents(app), key=lambda name: bool(history.signed_out(app.db, name)), default=None)
