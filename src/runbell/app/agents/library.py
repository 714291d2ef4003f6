"""The skills, templates and files that a task can use on any engine."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from runbell.app.agents.confining import as_it_works_here
from runbell.app.agents.installed import environment
from runbell.app.context import App, View
from runbell.base.errors import BadInput
from runbell.base.git import Git
from runbell.library.folders import global_prompt_folders
from runbell.library.markdown import read_markdown
from runbell.library.skills import find_skills
from runbell.library.templates import find_templates
from runbell.task.included import may_hold_secrets

_FOR_AGENTS = (
    "AGENTS.md",
    ".github/copilot-instructions.md",
    ".github/instructions/**/*.md",
    ".github/prompts/**/*.md",
    ".github/skills/*/SKILL.md",
)


def skill_list(app: App, cwd: Path) -> list[View]:
    listed = []
    for name, file in find_skills(cwd, environment(app)).items():
        with suppress(BadInput):
            listed.append(
                {"id": name, "description": read_markdown(file)[0].get("description"), "path": str(file)}
            )
    return listed


def prompt_folders(app: App) -> list[Path]:
    return global_prompt_folders(app.home, app.settings.config.prompt_dirs, environment(app))


def template_list(app: App, cwd: Path) -> list[View]:
    return [
        each._asdict() | {"path": str(each.path), "keys": as_it_works_here(app, each.keys)}
        for each in find_templates(cwd, prompt_folders(app)).values()
    ]


def attachable_files(cwd: Path) -> dict[str, list[str]]:
    """Those written for agents are recommended. The rest is what git does not ignore, up to a limit."""
    recommended = [
        file.relative_to(cwd).as_posix()
        for pattern in _FOR_AGENTS
        for file in sorted(cwd.glob(pattern))
        if file.is_file()
    ]
    listed = Git(cwd, os.environ).maybe("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = _files_below(cwd) if listed is None else sorted(set(listed.split("\0")))
    others = (name for name in names if name.isprintable() and name not in recommended)
    sendable = (name for name in others if not may_hold_secrets(Path(name)) and os.path.isfile(cwd / name))
    return {"recommended": recommended, "others": list(islice(sendable, 2000))}


def _files_below(top: Path) -> Iterator[str]:
    """Of a folder that is no repository, without hidden folders and installed packages."""
    for folder, folders, names in islice(os.walk(top), 2000):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        yield from (Path(folder, name).relative_to(top).as_posix() for name in sorted(names))
