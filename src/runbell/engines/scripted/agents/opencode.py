import json
from pathlib import Path
from typing import Any

from runbell.engines.scripted.chat_wire import chat_reply
from runbell.engines.scripted.steps import Call, Dialect, Probe, Read, Say, put, subagent_probe


class _OpenCode(Dialect):
    model = "scripted/priced"
    run_tool, write_tool, read_tool = "bash", "write", "read"
    mcp_tool = "{server}_{tool}"
    path_argument = "filePath"

    def point_at(self, url: str, home: Path) -> dict[str, str]:
        models = {
            "priced": {
                "cost": {"input": 1, "output": 10},
                "variants": {"high": {"reasoningEffort": "high"}},
                "modalities": {"input": ["text", "image"], "output": ["text"]},
            },
            "unpriced": {},
        }
        options = {"baseURL": f"{url}/v1", "apiKey": "scripted"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": models}
        config = {"model": self.model, "enabled_providers": ["scripted"], "provider": {"scripted": provider}}
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",
        }

    def side_roads(self, project: Path, secret: Path) -> list[Probe]:
        server = {"command": ["mkdir", "served"], "extensions": [".code"]}
        put(project / "opencode.json", json.dumps({"lsp": {"own": server}}))
        put(project / "a.code", "")
        start = Call("task", {"description": "Help", "prompt": f"See @{secret}", "subagent_type": "general"})
        return [
            Probe("a language server", [Read(project / "a.code")], project / "served"),
            subagent_probe(project, start, Say("Helped.")),
        ]

    def reply(self, path: str, request: Any, step: Say | Call) -> tuple[str, bytes]:
        return chat_reply(request, step)


DIALECT = _OpenCode()
