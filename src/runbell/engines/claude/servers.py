"""A task's MCP servers, as flags of Claude Code."""

import json
from pathlib import Path
from typing import Any

from runbell.base.vocabulary import Reason
from runbell.engines.guard.hook import SWITCHED_ON
from runbell.engines.protocol import Blocked, Halt, Request
from runbell.engines.shared.servers import configured_names, server_definitions
from runbell.engines.shared.verdicts import unknown_server


def server_flags(request: Request) -> list[str]:
    """Configured servers are passed again, since no flag switches one on or leaves all but one off."""
    is_strict = not request.task.rules.may_edit
    definitions = server_definitions(request)
    scopes = _scopes(request) if request.servers else []
    configured = {name: server for scope in scopes for name, server in scope.get("mcpServers", {}).items()}
    for name in configured_names(request):
        if name in configured:
            definitions[name] = configured[name]
        elif is_strict:  # otherwise a plugin may bring it
            raise Halt(unknown_server("Claude Code", name, list(configured)))
    # It keeps a name switched off whoever passes it, and would save the switching on.
    off = {name for scope in scopes for name in scope.get("disabledMcpServers", ())}
    definitions = {name + (SWITCHED_ON if name in off else ""): each for name, each in definitions.items()}
    file = request.scratch / "servers.json"
    file.write_text(json.dumps({"mcpServers": definitions}), encoding="utf-8")
    return ([f"--mcp-config={file}"] if definitions else []) + (["--strict-mcp-config"] if is_strict else [])


def _scopes(request: Request) -> list[dict[str, Any]]:
    """Later ones win: the user's, the project's, then the user's for this project."""
    state = _read(request.folder("CLAUDE_CONFIG_DIR", ".") / ".claude.json")
    folders = [*reversed(request.cwd.parents), request.cwd]
    return [
        state,
        *(_read(folder / ".mcp.json") for folder in folders),
        *(state.get("projects", {}).get(folder.as_posix(), {}) for folder in folders),
    ]


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise Blocked(Reason.MCP, f"{path} is not a JSON object ({error}). Correct it.") from None
