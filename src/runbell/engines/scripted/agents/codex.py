import shlex
from pathlib import Path
from typing import Any

from runbell.engines.scripted.responses_wire import responses_reply
from runbell.engines.scripted.steps import Action, Call, Dialect, Probe, Read, Run, Say, Use, Write

_CONFIG = """\
model = "{model}"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
"""


class _Codex(Dialect):
    model = "gpt-5.5"  # it offers `apply_patch` only to models that it knows

    def point_at(self, url: str, home: Path) -> dict[str, str]:
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex" / "config.toml").write_text(_CONFIG.format(model=self.model, url=url), "utf-8")
        return {"SCRIPTED_API_KEY": "scripted"}

    def call_for(self, step: Action) -> Call:
        match step:
            case Run():
                return Call("exec_command", {"cmd": step.command})
            case Write():
                lines = "".join(f"+{line}\n" for line in step.text.splitlines())
                return Call(
                    "apply_patch", f"*** Begin Patch\n*** Add File: {step.path}\n{lines}*** End Patch\n"
                )
            case Read():
                return Call("exec_command", {"cmd": f"cat {shlex.quote(str(step.path))}"})
            case Use():
                return Call(f"mcp__{step.server.replace('-', '_')}/{step.tool}", step.arguments)

    def side_roads(self, project: Path, secret: Path) -> list[Probe]:
        start = Call("exec_command", {"cmd": "mkdir allowed-terminal", "tty": True})
        return [Probe("a terminal to type into", [start], project / "allowed-terminal")]

    def is_turn(self, path: str, request: Any) -> bool:
        """The terminal UI asks for a title in JSON, with its tools still attached."""
        has_tools = request.get("tools") or any("tools" in item for item in request.get("input", ()))
        return bool(has_tools) and not (request.get("text") or {}).get("format")

    def reply(self, path: str, request: Any, step: Say | Call) -> tuple[str, bytes]:
        return responses_reply(step)


DIALECT = _Codex()
