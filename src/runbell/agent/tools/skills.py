"""The tool that brings a skill's instructions in when the model wants them."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from runbell.agent.tools.calling import Tool, as_tool
from runbell.base.errors import BadInput
from runbell.library.markdown import read_markdown
from runbell.library.skills import find_skills

_MOST_DESCRIBED = 50


def skill_tools(cwd: Path, env: Mapping[str, str]) -> list[Tool]:
    """None where there is no skill."""
    skills = find_skills(cwd, env)

    def activate_skill(name: str) -> str:
        if name not in skills:
            raise BadInput(f"There is no skill `{name}`. The skills are: {', '.join(skills)}.")
        return f"The skill's files are in {skills[name].parent}.\n\n{read_markdown(skills[name])[1]}"

    lines = ["Load a skill's instructions, before doing what it is for. The skills:"]
    for name, file in list(skills.items())[:_MOST_DESCRIBED]:
        with suppress(BadInput):
            lines.append(f"- {name}: {str(read_markdown(file)[0].get('description') or '')[:200]}")
    return [as_tool(activate_skill, description="\n".join(lines))] if skills else []
