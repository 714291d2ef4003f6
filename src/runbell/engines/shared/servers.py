"""A task's own MCP servers, in the form that most agents take."""

import json
import os
import sys
from typing import Any

from runbell.base.home import expand_path
from runbell.base.programs import find_on_path, startable
from runbell.base.vocabulary import Reason
from runbell.engines import mcp_launcher
from runbell.engines.protocol import Blocked, Request
from runbell.task.servers import Server


def server_definitions(request: Request) -> dict[str, dict[str, Any]]:
    """Each has either `command` and `args`, or `type`, `url` and `headers`."""
    return {
        name: {"type": "http", "url": server.url, "headers": server.headers}
        if server.url
        else _launcher(request, name, server)
        for name, server in request.servers.items()
        if server
    }


def shield_dollars(definitions: dict[str, dict[str, Any]], dollar: str = "$") -> dict[str, str]:
    """For agents that expand `$NAME` in a header: moves such values into the variables that it returns."""
    variables: dict[str, str] = {}
    for definition in definitions.values():
        for header, value in definition.get("headers", {}).items():
            if "$" in value:
                variables[name := f"RUNBELL_MCP_{len(variables)}"] = value.replace("$", dollar)
                definition["headers"] = definition["headers"] | {header: f"${{{name}}}"}
    return variables


def configured_names(request: Request) -> list[str]:
    return [name for name, server in request.servers.items() if not server]


def _launcher(request: Request, name: str, server: Server) -> dict[str, Any]:
    written, *arguments = server.argv
    env = request.env | server.env
    path = env.get("PATH")
    named = request.cwd / expand_path(written) if os.path.dirname(written) else written
    if not (program := find_on_path(named, path)):
        fault = f"`{written}` was not found (PATH searched: {path})"
        raise Blocked(
            Reason.MCP, f"The MCP server `{name}` cannot start: {fault}. Install it, or correct `mcp`."
        )
    file = request.scratch / f"server-{name}.json"
    described = {"argv": startable([program, *arguments], env), "env": server.env, "cwd": str(request.cwd)}
    file.write_text(json.dumps(described), encoding="utf-8")
    return {"command": sys.executable, "args": ["-I", "-S", mcp_launcher.__file__, str(file)]}
