"""Other tools' MCP servers, as a task's `mcp`."""

import re
from typing import Any

from runbell.base.errors import BadInput
from runbell.compat.jobs import Job, shown
from runbell.task.servers import SECRET_REFERENCE, check_servers


def server_name(written: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", written).lstrip("_-") or "server"


def carry_server(job: Job, name: str, definition: dict[str, Any]) -> None:
    """One that Runbell would refuse costs no job: that is switched off, and told what to change."""
    server: Any = {"name": server_name(name)} | definition if definition else name
    if isinstance(command := definition.get("command"), list) and any(
        SECRET_REFERENCE.search(str(word)) for word in command
    ):
        server["command"] = [SECRET_REFERENCE.sub(r"<\2>", str(word)) for word in command]
        blanks = ", ".join(
            f"<{each[2]}>" for word in command for each in SECRET_REFERENCE.finditer(str(word))
        )
        _switch_off(
            job,
            f"the MCP server {name} had {{env:...}} or {{file:...}} on its command line, where anyone can "
            f"read it. In `mcp`, replace {blanks} with the value, or pass a secret in the server's `env`.",
        )
    try:
        check_servers([server])
    except (BadInput, ValueError) as error:
        _switch_off(job, f"an MCP server, {shown(name)}, is left out: {error} Add it under `mcp`.")
    else:
        job.keys.setdefault("mcp", []).append(server)


def _switch_off(job: Job, why: str) -> None:
    job.keys["enabled"] = False
    job.notes.append(f"It is disabled, since {why} Then use `runbell enable`.")
