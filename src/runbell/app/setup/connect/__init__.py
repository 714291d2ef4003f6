"""Registering Runbell's MCP server and skill with an agent."""

import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from runbell.app.agents import catalog, installed
from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.setup.connect.opencode_config import remove_server
from runbell.base.processes import own_command
from runbell.engines.protocol import Site
from runbell.engines.shared.asking import NoAnswer, output_of
from runbell.store.database import get_meta, set_meta

NAME = "runbell"
SKILL = Path(__file__).with_name(NAME)
_TIMEOUT_SECONDS = 120

# What makes `mcp add` and `mcp remove` hold for every project.
_SCOPE = {"opencode": (), "codex": (), "copilot": (), "gemini": ("-s", "user"), "claude": ("-s", "user")}
# These have no command for skills, and read a folder.
_SKILL_FOLDERS = {
    "opencode": ("XDG_CONFIG_HOME", ".config", "opencode/skills"),
    "codex": ("CODEX_HOME", ".codex", "skills"),
    "claude": ("CLAUDE_CONFIG_DIR", ".claude", "skills"),
}
_SKILL_COMMANDS = {
    "copilot": (("skill", "add", str(SKILL / "SKILL.md")), ("skill", "remove", NAME)),
    "gemini": (("skills", "install", str(SKILL), "--consent"), ("skills", "uninstall", NAME)),
}
CONNECTABLE = tuple(_SCOPE)


def server_command(app: App, engine: str) -> list[str]:
    """With the home spelled out, since some agents hand their servers hardly any variables."""
    return own_command("runbell", "--home", str(app.home.root), "mcp", "--client", engine)


def connect(app: App, engine: str) -> None:
    site = _site(app, engine)
    if engine in ("copilot", "claude"):  # they refuse to replace one
        _remove(site, engine)
    program, *arguments = server_command(app, engine)
    command = [program, "--", *arguments] if engine == "gemini" else ["--", program, *arguments]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state:
        # OpenCode may exit holding a lock there, for which its next start would wait a minute.
        env = {"XDG_STATE_HOME": state} if engine == "opencode" else None
        output_of(site, "mcp", "add", *_SCOPE[engine], NAME, *command, env=env)
    if engine in _SKILL_COMMANDS:
        output_of(site, *_SKILL_COMMANDS[engine][0])
    else:
        shutil.copytree(SKILL, _skill_folder(site, engine), dirs_exist_ok=True, copy_function=shutil.copyfile)
    set_meta(app.db, f"connected:{engine}", "yes")


def disconnect(app: App, engine: str) -> None:
    _remove(_site(app, engine), engine)
    set_meta(app.db, f"connected:{engine}", None)


def connected(app: App) -> list[str]:
    return [engine for engine in CONNECTABLE if get_meta(app.db, f"connected:{engine}")]


def _remove(site: Site, engine: str) -> None:
    if engine == "opencode":
        remove_server(site, NAME)
    else:
        _unless_absent(site, "mcp", "remove", *_SCOPE[engine], NAME)
    if engine in _SKILL_COMMANDS:
        _unless_absent(site, *_SKILL_COMMANDS[engine][1])
    else:
        (_skill_folder(site, engine) / "SKILL.md").unlink(missing_ok=True)
        with suppress(OSError):
            _skill_folder(site, engine).rmdir()


def _unless_absent(site: Site, *arguments: str) -> None:
    try:
        output_of(site, *arguments)
    except NoAnswer as error:
        if not re.search(r"not found|No .*(server|skill) (found|named)", str(error)):
            raise


def _site(app: App, engine: str) -> Site:
    authority.permit(app, Action.ADMINISTER)
    # With this shell's PATH too, and outside any project, whose own settings must stay as they are.
    env = installed.environment(app)
    env["PATH"] += os.pathsep + os.environ.get("PATH", "")
    site = catalog.site_of(app, engine, app.home.prompts, env)
    return replace(site, deadline=time.monotonic() + _TIMEOUT_SECONDS)


def _skill_folder(site: Site, engine: str) -> Path:
    variable, default, below = _SKILL_FOLDERS[engine]
    return site.folder(variable, default) / below / NAME
