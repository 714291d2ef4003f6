"""Who is asking."""

import os
from enum import StrEnum
from typing import NamedTuple

from runbell.app.context import App
from runbell.app.runs.runner import attempt_folder
from runbell.base.environment import RUN_MARKER
from runbell.base.home import Home
from runbell.run.spec import RunSpec
from runbell.store import history
from runbell.store.database import Database
from runbell.store.history import Run


class Caller(StrEnum):
    PERSON = "a person"  # at a terminal, or in a signed-in browser
    TOKEN = "the API's token"
    AGENT = "an agent"  # over MCP
    RUN = "a scheduled run"  # through the command or over MCP


class Enclosing(NamedTuple):
    run: Run
    spec: RunSpec


def callers_of(app: App) -> set[Caller]:
    """A run that asks over MCP is both an agent and a run, and is held to the limits of each."""
    found = {
        Caller.TOKEN: app.is_for_token,
        Caller.AGENT: app.client,
        Caller.RUN: RUN_MARKER in os.environ or enclosing_run(app),
    }
    return {caller for caller, is_one in found.items() if is_one} or {Caller.PERSON}


def is_agent_or_run(app: App) -> bool:
    return bool(callers_of(app) & {Caller.AGENT, Caller.RUN})


def enclosing_run(app: App) -> Enclosing | None:
    return run_around(app.home, app.db)


def run_around(home: Home, db: Database) -> Enclosing | None:
    """The home's run that this process is part of. By ancestry too: MCP servers do not get its variables."""
    if not (running := history.running(db)):
        return None
    import psutil

    marked = os.environ.get(RUN_MARKER, "").partition("/")[0]
    ancestors = {each.pid: each.create_time() for each in psutil.Process().parents()}
    for run in running:
        folder = attempt_folder(home, run)
        started = folder.read_started()
        is_above = started and started.pid in ancestors and ancestors[started.pid] < started.at + 2
        if is_above or marked == run.folder_name:
            return Enclosing(run, folder.read_spec())
    return None
