"""How the agents that speak ACP are pointed at the scripted model."""

import json
import tomllib

from runbell.engines.scripted.chat_wire import chat_reply
from runbell.engines.scripted.steps import Call, Dialect, Use, put


class Qwen(Dialect):
    model, other_model, settings = "scripted", "second", ".qwen/settings.json"

    def default_model(self, text):
        return json.loads(text)["model"]["name"]

    def point_at(self, url, home):
        models = [
            {"id": name, "baseUrl": f"{url}/v1", "envKey": "OPENAI_API_KEY"}
            | {"generationConfig": {"contextWindowSize": 1_000_000, "modalities": {"image": True}}}
            for name in (self.model, self.other_model)
        ]
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "model": {"name": self.model},
            "modelProviders": {"openai": models},
            "memory": {"enableManagedAutoMemory": False},
            "ui": {"enableFollowupSuggestions": False},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        put(home / self.settings, json.dumps(settings))
        return {"OPENAI_API_KEY": "scripted"}

    def reply(self, path, request, step):
        return chat_reply(request, step)


class Vibe(Dialect):
    model, other_model, settings = "scripted", "second", ".vibe/config.toml"
    run_tool, path_argument = "bash", "path"

    def default_model(self, text):
        return tomllib.loads(text)["active_model"]

    def point_at(self, url, home):
        settings = f"""active_model = "{self.model}"
enable_telemetry = false
enable_update_checks = false

[[providers]]
name = "loopback"
api_base = "{url}/v1"
api_key_env_var = "LOOPBACK_KEY"
"""
        for name in (self.model, self.other_model):
            settings += f"""
[[models]]
name = "{name}"
alias = "{name}"
provider = "loopback"
supports_images = true
auto_compact_threshold = 1000000
"""
        put(home / self.settings, settings)
        return {"LOOPBACK_KEY": "scripted"}

    def call_for(self, step):
        if not isinstance(step, Use):
            return super().call_for(step)
        call = f"tools.mcp_{step.server.replace('-', '_')}.{step.tool}({json.dumps(step.arguments)})"
        return Call("run_typescript", {"code": f"async function main() {{ return await {call} }}"})

    def reply(self, path, request, step):
        return chat_reply(request, step)


DIALECTS = {"qwen": Qwen(), "vibe": Vibe()}
