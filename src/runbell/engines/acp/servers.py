"""A task's MCP servers. The protocol does not tell whether one connected, so each is greeted here first."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from runbell import __version__
from runbell.base.errors import BadInput
from runbell.engines.acp.messages import message
from runbell.engines.protocol import Halt, Request
from runbell.engines.shared.asking import LISTING_SECONDS, NoAnswer, started
from runbell.engines.shared.proxies import client_options
from runbell.engines.shared.servers import server_definitions
from runbell.engines.shared.verdicts import dead_server

_CLIENT = {"name": "runbell", "version": __version__}
_GREETING = message(
    id=1,
    method="initialize",
    params={"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": _CLIENT},
)


def described(request: Request) -> list[dict[str, Any]]:
    return [
        server
        | {"name": name, "headers": [{"name": key, "value": each} for key, each in server["headers"].items()]}
        if "url" in server
        else server | {"name": name, "env": []}
        for name, server in server_definitions(request).items()
    ]


def check_connects(title: str, request: Request, server: dict[str, Any]) -> None:
    if cause := _remote_fault(request, server) if "url" in server else _local_fault(request, server):
        raise Halt(dead_server(title, server["name"], cause))


def _local_fault(request: Request, server: dict[str, Any]) -> str | None:
    try:
        with started(replace(request, program=Path(server["command"])), *server["args"]) as peer:
            peer.name = server["name"]
            peer.send(_GREETING)
            peer.receive(lambda record: record.get("id") == 1)
    except NoAnswer as error:
        return str(error)
    return None


def _remote_fault(request: Request, server: dict[str, Any]) -> str | None:
    import httpx2

    headers = {"Accept": "application/json, text/event-stream"}
    headers |= {each["name"]: each["value"] for each in server["headers"]}
    try:
        options = client_options(server["url"], request.env)
        with httpx2.stream(
            "POST", server["url"], json=_GREETING, headers=headers, timeout=LISTING_SECONDS, **options
        ) as reply:
            return f"HTTP {reply.status_code}" if reply.is_error else None
    except BadInput as error:
        return str(error)
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        return type(error).__name__  # its text may quote a secret
