"""Reading a prompt file, a skill or a custom agent: Markdown, with facts in its frontmatter."""

from pathlib import Path
from typing import Any

from runbell.task.file import faults_in, read_task_text
from runbell.task.frontmatter import split_markdown

# What a VS Code prompt file calls its built-in modes, in the place of an agent. Only Chat has them.
EDITOR_MODES = ("agent", "ask", "edit")


def read_markdown(path: Path) -> tuple[dict[str, Any], str]:
    with faults_in(path):
        return split_markdown(read_task_text(path))


def first_of(value: object) -> str | None:
    first = next(iter(value), None) if isinstance(value, list) else value
    return first if isinstance(first, str) and first else None


def custom_agent_of(facts: dict[str, Any]) -> str | None:
    return None if (agent := first_of(facts.get("agent"))) in EDITOR_MODES else agent
