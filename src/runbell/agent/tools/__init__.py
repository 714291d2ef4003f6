"""What the model can do. A tool is a method, whose signature and docstring are what the model sees."""

import os
from zoneinfo import ZoneInfo

from runbell.agent.model import Emit, Model
from runbell.agent.rules import Rules
from runbell.agent.tools.calling import Tool, as_tool
from runbell.agent.tools.changing import Changing
from runbell.agent.tools.commands import Commands
from runbell.agent.tools.reading import Reading
from runbell.agent.tools.skills import skill_tools
from runbell.agent.tools.web import Fetching, Searching


def own_tools(rules: Rules, zone: ZoneInfo, model: Model, emit: Emit) -> list[Tool]:
    # Servers that only imitate a provider have neither its search nor its reading of PDFs.
    reading, changing = Reading(rules, zone, takes_pdf=model.can_search), Changing(rules)
    tools = [
        as_tool(reading.read_file),
        as_tool(reading.list_files),
        as_tool(reading.find_files_by_name),
        as_tool(reading.find_files_by_content),
        as_tool(reading.recent_files),
        *skill_tools(rules.cwd, os.environ),
        as_tool(changing.write_file),
        as_tool(changing.append_content),
        as_tool(changing.update_frontmatter),
        as_tool(changing.create_folder),
        as_tool(changing.delete_file),
        as_tool(changing.move_file),
        as_tool(Fetching(rules).fetch_url),
        as_tool(Commands(rules.cwd).run_shell_command),
    ]
    if model.can_search:
        name = "google_search" if model.choice.provider == "google" else "web_search"
        tools.append(as_tool(Searching(model, emit).search, name=name))
    return tools
