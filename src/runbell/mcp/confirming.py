"""Asking the person at the client before a tool changes something."""

import json
from typing import Any, Literal

from mcp import MCPError

from runbell.base.errors import Forbidden
from runbell.mcp.toolset import Effect

When = Literal["always", "destructive", "never"]
_ASKED: dict[When, tuple[Effect, ...]] = {
    "always": ("adds", "destroys"),
    "destructive": ("destroys",),
    "never": (),
}
_MOST_SHOWN = 2000


async def confirm(session: Any, when: When, tool: str, effect: Effect, arguments: dict[str, Any]) -> None:
    if effect not in _ASKED[when]:
        return
    shown = json.dumps(arguments, ensure_ascii=False)
    shown = shown if len(shown) <= _MOST_SHOWN else f"{shown[:_MOST_SHOWN]}…"
    # A client may make links of text, and this text is an agent's.
    message = f"Runbell: {tool} {shown}?".replace("](", "]\u200b(")
    try:
        answer = await session.elicit_form(message, {"type": "object", "properties": {}})
    except MCPError:
        raise Forbidden("This client cannot ask the person to confirm, so nothing was done.") from None
    if answer.action != "accept":
        raise Forbidden("The person did not confirm it, so nothing was done. Do not try again.")
