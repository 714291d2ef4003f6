"""Gemini Scribe's MCP servers, and which of their tools a task's policy lets through."""

import re
from collections.abc import Iterator
from typing import Any

from runbell.base.errors import BadInput
from runbell.compat.jobs import Record
from runbell.compat.servers import server_name
from runbell.task.servers import check_servers

PREFIX = "mcp__"


class Servers:
    """Those that the plugin connects to. `notes` names what of them stays behind."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self.definitions: dict[str, dict[str, Any]] = {}
        self.notes: list[str] = []
        stored = settings.get("mcpServers") if settings.get("mcpEnabled") else None
        for entry in stored if isinstance(stored, list) else ():
            try:
                self._add(Record(entry, "mcpServers."))
            except BadInput as error:
                self.notes.append(f"An MCP server of the plugin's is left out: {error}")

    def for_task(self, allowed: dict[str, bool], *, is_broad: bool) -> tuple[dict[str, Any], dict[str, str]]:
        """Its `mcp`, and the rules for `permissions.tools`. `allowed` has the policy's overrides."""
        servers: dict[str, Any] = {}
        rules: dict[str, str] = {}
        for name, definition in self.definitions.items():
            own = dict(_overrides_for(name, allowed))
            if is_broad or any(own.values()):
                servers[name] = definition
                rules |= {} if is_broad else {f"{PREFIX}{name}__*": "deny"}
                rules |= {tool: "allow" if is_allowed else "deny" for tool, is_allowed in own.items()}
        return servers, rules

    def _add(self, entry: Record) -> None:
        if not entry.get("enabled", bool):
            return
        name = server_name(entry.need("name", str))
        if entry.get("transport", str) == "http":
            definition: dict[str, Any] = {"url": entry.need("url", str)}
        else:
            definition = {"command": [entry.need("command", str), *(entry.get("args", list[str]) or ())]}
        check_servers({name: definition})
        if name in self.definitions:
            raise BadInput(f"two are called `{name}` here. Rename one.")
        self.definitions[name] = definition
        if entry.get("envSecretName", str) or entry.get("env", dict):
            self.notes.append(
                f"The variables of the MCP server {name} stay behind. Save each with `runbell env set`."
            )


def _overrides_for(server: str, allowed: dict[str, bool]) -> Iterator[tuple[str, bool]]:
    """By the names that the built-in agent gives those tools."""
    for written, is_allowed in allowed.items():
        tool = re.sub(r"[^A-Za-z0-9_-]", "_", written)
        if found := re.fullmatch(rf"{PREFIX}[_-]*{re.escape(server)}__(.+)", tool):
            yield f"{PREFIX}{server}__{found[1]}", is_allowed
