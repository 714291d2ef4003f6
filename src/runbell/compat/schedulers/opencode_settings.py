"""OpenCode's own settings and custom agents, as far as they bear on permissions."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from runbell.base.errors import BadInput
from runbell.compat import files
from runbell.library.folders import project_folders, user_folder
from runbell.library.markdown import read_markdown

_NAMES = ("opencode.json", "opencode.jsonc")
_AGENT_FOLDERS = ("agent", "agents", "mode", "modes")
# Most files have none of these, and are then not parsed at all.
_ABOUT_PERMISSIONS = re.compile(rb"""\b(permission|tools|default_agent)["']?\s*:""")


class Layer(NamedTuple):
    """What one file says, of every agent or of one. Later layers win."""

    settings: dict[str, Any]
    is_projects: bool
    agent: str | None = None


def settings_files() -> list[Path]:
    return [_users_folder() / name for name in ("config.json", *_NAMES)]


def users_files() -> list[Path]:
    """With the folders, which change when an agent is added."""
    folders = [_users_folder() / name for name in _AGENT_FOLDERS]
    return [*settings_files(), *folders, *(file for _, file in _agent_files(_users_folder()))]


def layers_at(cwd: Path, agent: str | None) -> list[Layer]:
    """The file of `agent`, or of the default one, must be readable. Those of others may be broken."""
    # Outside a repository, OpenCode looks in every folder above.
    above = project_folders(cwd) if files.is_in_repository(cwd) else [cwd, *cwd.parents]
    layers = [layer for file in settings_files() for layer in _of_settings(file, is_projects=False)]
    for file in (folder / name for folder in reversed(above) for name in _NAMES):
        layers += _of_settings(file, is_projects=True)
    for folder in dict.fromkeys((_users_folder(), *(each / ".opencode" for each in (*above, Path.home())))):
        is_projects = folder != _users_folder()
        for name in _NAMES if is_projects else ():
            layers += _of_settings(folder / name, is_projects=True)
        for name, file in _agent_files(folder):
            try:
                layers += _of_agent(name, file, is_projects=is_projects)
            except BadInput:
                if name == (agent or default_agent(layers)):
                    raise
    return layers


def default_agent(layers: list[Layer]) -> str:
    named = (each.settings.get("default_agent") for each in reversed(layers))
    return str(next(filter(None, named), "build"))


def reshapes_built_in_agents(cwd: Path) -> bool:
    """Whether choosing one of them there could get round a rule of the usual agent's."""
    try:
        layers = layers_at(cwd, None)
    except BadInput:
        return True
    return default_agent(layers) != "build" or any(each.agent in ("build", "plan") for each in layers)


def _users_folder() -> Path:
    return user_folder(os.environ, "XDG_CONFIG_HOME", ".config") / "opencode"


def _agent_files(folder: Path) -> Iterator[tuple[str, Path]]:
    for below in (folder / name for name in _AGENT_FOLDERS):
        for file in sorted(below.rglob("*.md")):
            yield file.relative_to(below).with_suffix("").as_posix(), file


def _is_relevant(file: Path) -> bool:
    return os.path.isfile(file) and bool(_ABOUT_PERMISSIONS.search(files.read_bytes(file)))


def _of_settings(file: Path, *, is_projects: bool) -> Iterator[Layer]:
    if not _is_relevant(file):
        return
    yield Layer(settings := files.read_settings(file), is_projects)
    for agents in (each for key in ("agent", "mode") if isinstance(each := settings.get(key), dict)):
        yield from (Layer(own, is_projects, name) for name, own in agents.items() if isinstance(own, dict))


def _of_agent(name: str, file: Path, *, is_projects: bool) -> Iterator[Layer]:
    if _is_relevant(file):
        facts = read_markdown(file)[0]
        settings = facts | {"permission": facts.get("opencode_permission")}  # as Runbell's reader names it
        yield Layer(settings, is_projects, str(facts.get("name") or name))
