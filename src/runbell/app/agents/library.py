"""The skills, templates and files that a task can use on any engine."""

import os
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
    """Those written for agents are recommended. The rest is what git tracks, up to a limit."""
    recommended = [
        file.relative_to(cwd).as_posix()
        for pattern in _FOR_AGENTS
        for file in sorted(cwd.glob(pattern))
        if file.is_file()
    ]
    tracked = (Git(cwd, os.environ).maybe("ls-files", "-z") or "").split("\0")
    others = (name for name in tracked if name and name.isprintable() and name not in recommended)
    return {
        "recommended": recommended,
        "others": list(islice((name for name in others if not may_hold_secrets(Path(name))), 2000)),
    }
