"""Custom agents: `*.agent.md` files, and the `<agent>` blocks of an AGENTS.md."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from runbell.base.errors import BadInput
from runbell.library.folders import project_folders, user_folder, vscode_prompt_folders
from runbell.library.markdown import read_markdown
from runbell.task.file import read_task_text

_BLOCK = re.compile(r"<agent>\s*<name>([^<]+)</name>(.*?)</agent>", re.S)
_NO = ("false", "no", "off")


class Agent(NamedTuple):
    path: Path
    description: str
    instructions: str
    limits_tools: bool = False


def find_agents(cwd: Path, env: Mapping[str, str]) -> dict[str, Agent]:
    """Those that a person may choose, by name. The project's come first, and a broken file is passed over."""
    project = project_folders(cwd)
    patterns = [
        (folder, each) for folder in project for each in (".github/agents/*.md", "*.agent.md", "AGENTS.md")
    ]
    patterns += [(user_folder(env, "COPILOT_HOME", ".copilot"), "agents/*.md")]
    patterns += [(folder, "*.agent.md") for folder in vscode_prompt_folders(env)]
    agents: dict[str, Agent] = {}
    for file in (file for folder, pattern in patterns for file in sorted(folder.glob(pattern))):
        with suppress(BadInput):
            for name, agent in _agents_in(file):
                agents.setdefault(name, agent)
    return agents


def _agents_in(file: Path) -> Iterator[tuple[str, Agent]]:
    if file.name == "AGENTS.md":
        for name, rest in _BLOCK.findall(read_task_text(file)):
            described = re.search(r"<description>(.*?)</description>", rest, re.S)
            yield name.strip(), Agent(file, described[1].strip() if described else "", rest.strip())
        return
    facts, body = read_markdown(file)
    if str(facts.get("user_invocable")).lower() not in _NO and file.name.lower() != "readme.md":
        limits_tools = facts.get("tools") not in (None, "*", ["*"])
        yield (
            file.stem.removesuffix(".agent"),
            Agent(file, str(facts.get("description") or ""), body, limits_tools),
        )
