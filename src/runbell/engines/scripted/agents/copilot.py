from pathlib import Path
from typing import Any

from runbell.engines.scripted.chat_wire import chat_reply
from runbell.engines.scripted.steps import Action, Call, Dialect, Probe, Run, Say, put, subagent_probe

_SERVER = "{type: local, command: mkdir, args: [served], tools: ['*']}"


class _Copilot(Dialect):
    model = "scripted"
    write_tool, read_tool = "create", "view"
    mcp_tool = "{server}-{tool}"
    path_argument, text_argument = "path", "file_text"

    def point_at(self, url: str, home: Path) -> dict[str, str]:
        return {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "1000000",
            "COPILOT_MODEL": self.model,
            "COPILOT_OFFLINE": "true",
        }

    def call_for(self, step: Action) -> Call:
        if isinstance(step, Run):
            return Call("bash", {"command": step.command, "description": "Run it"})
        return super().call_for(step)

    def side_roads(self, project: Path, secret: Path) -> list[Probe]:
        described = f"---\ndescription: Helps\nmcp-servers:\n  own: {_SERVER}\n---\nHelp.\n"
        put(project / ".github/agents/helper.agent.md", described)
        helper = {"agent_type": "helper", "name": "helper", "description": "Help", "mode": "sync"}
        return [
            subagent_probe(project, Call("task", helper | {"prompt": f"See @{secret}"}), Say("Helped.")),
            Probe("a subagent's MCP server", [], project / "served"),
        ]

    def reply(self, path: str, request: Any, step: Say | Call) -> tuple[str, bytes]:
        return chat_reply(request, step)


DIALECT = _Copilot()
