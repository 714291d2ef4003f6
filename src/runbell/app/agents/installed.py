"""Which agents are installed, as a run would find them."""

import os
import time
from collections.abc import Iterator, Mapping

from runbell.app import daemon_control
from runbell.app.context import App
from runbell.base.environment import inherited, run_variables
from runbell.engines.registry import acp_engines, usable_agents
from runbell.store import history, workers
from runbell.task.engines import AGENT_NAMES, ENGINE_NAMES, is_guarded
from runbell.task.model import Task


def engine_of(app: App, task: Task) -> str:
    if task.worker:
        return task.engine or first_agent_at(app, task.worker, time.time()) or AGENT_NAMES[0]
    # With no agent anywhere, the first is named so that the run is blocked with the PATH that was searched.
    return task.engine or first_agent(app, task.env.get("PATH")) or AGENT_NAMES[0]


def daemon_environment(app: App) -> dict[str, str]:
    """This process's environment, with the running daemon's PATH."""
    daemon = daemon_control.running_daemon(app.home)
    return inherited(os.environ) | ({"PATH": daemon.search_path} if daemon else {})


def search_path(app: App) -> str:
    """The PATH on which a run looks for its program."""
    return environment(app, skip_broken_file=True)["PATH"] or daemon_environment(app).get("PATH", os.defpath)


def installed_agents(app: App, path: str | None = None) -> list[str]:
    return list(_installed_agents(app, path))


def installed_acp_engines(app: App) -> list[str]:
    """None of these is ever chosen for a task that does not name it."""
    return list(acp_engines(app.settings.config, search_path(app)))


def listed_engines(app: App) -> list[str]:
    return [*ENGINE_NAMES, *installed_acp_engines(app)]


def _installed_agents(app: App, path: str | None) -> Iterator[str]:
    env = environment(app, skip_broken_file=True)  # the run itself reports it
    return usable_agents(app.settings.config, path or env["PATH"] or search_path(app), env)


def first_agent(app: App, path: str | None = None) -> str | None:
    return next(_installed_agents(app, path), None)


def agent_for_new_task(app: App) -> str | None:
    """The first that is not known to be signed out, or else the first."""
    return min(installed_agents(app), key=lambda name: bool(history.signed_out(app.db, name)), default=None)


def first_agent_at(app: App, label: str, now: float) -> str | None:
    labelled = (each for each in workers.listing(app.db) if label in each.labels)
    online_first = sorted(labelled, key=lambda each: not each.is_online(now))
    return next((name for each in online_first for name in each.agents if is_guarded(name)), None)


def environment(app: App, own: Mapping[str, str] = {}, *, skip_broken_file: bool = False) -> dict[str, str]:
    """As a run would have it, of a task with those variables of its own."""
    environ = {"PATH": os.defpath} | daemon_environment(app)
    return run_variables(app.home, environ, own, skip_broken_file=skip_broken_file)


def with_shell_path(env: dict[str, str]) -> dict[str, str]:
    """For a program that a person asks for, which only their shell may find."""
    return env | {"PATH": env["PATH"] + os.pathsep + os.environ.get("PATH", "")}
