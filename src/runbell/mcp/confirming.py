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
# VS Code shows nothing for a form without a field, and preselects the first choice.
_FORM = {
    "type": "object",
    "properties": {"answer": {"type": "string", "title": "Go ahead?", "enum": ["No", "Yes"]}},
    "required": ["answer"],
}


async def confirm(session: Any, when: When, tool: str, effect: Effect, arguments: dict[str, Any]) -> None:
    if effect not in _ASKED[when]:
        return
    shown = json.dumps(arguments, ensure_ascii=False)
    shown = shown if len(shown) <= _MOST_SHOWN else f"{shown[:_MOST_SHOWN]}…"
    # Clients read Markdown here, and this text is an agent's. JSON's own escapes keep it in its code span.
    shown = shown.replace("`", r"\u0060").replace("](", r"]\u0028")
    try:
        answer = await session.elicit_form(f"Runbell: run `{tool}` with `{shown}`?", _FORM)
    except MCPError:
        raise Forbidden("This client cannot ask the person to confirm, so nothing was done.") from None
    if answer.action != "accept" or answer.content != {"answer": "Yes"}:
        raise Forbidden("The person did not confirm it, so nothing was done. Do not try again.")
