"""Registering Runbell's MCP server and skill with an agent."""

import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from runbell.app.agents import catalog, installed
from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.base.clock import awake_seconds
from runbell.base.processes import own_command
from runbell.engines.protocol import Connection, Site
from runbell.engines.registry import get_engine
from runbell.engines.shared.asking import NoAnswer, output_of
from runbell.store.database import get_meta, set_meta
from runbell.task.engines import ENGINE_NAMES

NAME = "runbell"
SKILL = Path(__file__).with_name(NAME)
_TIMEOUT_SECONDS = 120
_CONNECTIONS = {name: how for name in ENGINE_NAMES if (how := get_engine(name).connection)}
CONNECTABLE = tuple(_CONNECTIONS)


def server_command(app: App, engine: str) -> list[str]:
    """With the home spelled out, since some agents hand their servers hardly any variables."""
    return own_command("runbell", "--home", str(app.home.root), "mcp", "--client", engine)


def connect(app: App, engine: str) -> None:
    site, how = _site(app, engine), _CONNECTIONS[engine]
    if not how.replaces:
        _remove(site, how)
    program, *arguments = server_command(app, engine)
    command = [program, "--", *arguments] if how.program_before_dashes else ["--", program, *arguments]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        env = {how.throwaway_folder: folder} if how.throwaway_folder else None
        output_of(site, "mcp", "add", *how.scope, NAME, *command, env=env)
    if skill := _skill_folder(site, how):
        shutil.copytree(SKILL, skill, dirs_exist_ok=True, copy_function=shutil.copyfile)
    else:
        output_of(site, *(word.format(SKILL) for word in how.add_skill))
    set_meta(app.db, f"connected:{engine}", "yes")


def disconnect(app: App, engine: str) -> None:
    _remove(_site(app, engine), _CONNECTIONS[engine])
    set_meta(app.db, f"connected:{engine}", None)


def connected(app: App) -> list[str]:
    return [engine for engine in CONNECTABLE if get_meta(app.db, f"connected:{engine}")]


def _remove(site: Site, how: Connection) -> None:
    if how.remove_server:
        how.remove_server(site, NAME)
    else:
        _unless_absent(site, "mcp", "remove", *how.scope, NAME)
    if skill := _skill_folder(site, how):
        (skill / "SKILL.md").unlink(missing_ok=True)
        with suppress(OSError):
            skill.rmdir()
    else:
        _unless_absent(site, *how.remove_skill, NAME)


def _unless_absent(site: Site, *arguments: str) -> None:
    try:
        output_of(site, *arguments)
    except NoAnswer as error:
        if not re.search(r"not found|No .*(server|skill) (found|named)", str(error)):
            raise


def _site(app: App, engine: str) -> Site:
    authority.permit(app, Action.ADMINISTER)
    env = installed.with_shell_path(installed.environment(app))
    # Outside any project, whose own settings must stay as they are.
    site = catalog.site_of(app, engine, app.home.prompts, env)
    return replace(site, deadline=awake_seconds() + _TIMEOUT_SECONDS)


def _skill_folder(site: Site, how: Connection) -> Path | None:
    return site.folder(*how.skill_folder[:2]) / how.skill_folder[2] / NAME if how.skill_folder else None
