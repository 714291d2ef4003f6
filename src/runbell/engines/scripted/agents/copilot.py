from pathlib import Path
from typing import Any

from runbell.engines.scripted.chat_wire import chat_reply
from runbell.engines.scripted.steps import Action, Call, Dialect, Read, Run, Say, Use, Write


class _Copilot(Dialect):
    model = "scripted"

    def point_at(self, url: str, home: Path) -> dict[str, str]:
        return {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "1000000",
            "COPILOT_MODEL": self.model,
            "COPILOT_OFFLINE": "true",
        }

    def call_for(self, step: Action) -> Call:
        match step:
            case Run():
                return Call("bash", {"command": step.command, "description": "Run it"})
            case Write():
                return Call("create", {"path": str(step.path), "file_text": step.text})
            case Read():
                return Call("view", {"path": str(step.path)})
            case Use():
                return Call(f"{step.server}-{step.tool}", step.arguments)

    def reply(self, path: str, request: Any, step: Say | Call) -> tuple[str, bytes]:
        return chat_reply(request, step)


DIALECT = _Copilot()
