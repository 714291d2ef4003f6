"""Asking the person at the client before a tool changes something."""

import hashlib
import json
from typing import Any, Literal

from mcp import MCPError, types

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
_CANNOT_ASK = "This client cannot ask the person to confirm, so nothing was done."


async def confirm(
    session: Any,
    when: When,
    tool: str,
    effect: Effect,
    arguments: dict[str, Any],
    answers: types.InputResponses | None = None,
) -> types.InputRequiredResult | None:
    """From protocol 2026-07-28 a server sends no requests. It returns its question, and is called again."""
    if effect not in _ASKED[when]:
        return None
    call = json.dumps(arguments, ensure_ascii=False)
    shown = call if len(call) <= _MOST_SHOWN else f"{call[:_MOST_SHOWN]}…"
    # Clients read Markdown here, and this text is an agent's. JSON's own escapes keep it in its code span.
    shown = shown.replace("`", r"\u0060").replace("](", r"]\u0028")
    question = f"Runbell: run `{tool}` with `{shown}`?"
    if session.can_send_request:
        try:
            answer = await session.elicit_form(question, _FORM)
        except MCPError:
            raise Forbidden(_CANNOT_ASK) from None
    else:
        # An answer counts only for the call that it was about.
        key = hashlib.sha256(json.dumps([tool, arguments], sort_keys=True).encode()).hexdigest()
        if not (answer := (answers or {}).get(key)):
            return _question_for(session.client_capabilities, key, question)
    if not isinstance(answer, types.ElicitResult) or (answer.action, answer.content) != (
        "accept",
        {"answer": "Yes"},
    ):
        raise Forbidden("The person did not confirm it, so nothing was done. Do not try again.")
    return None


def _question_for(
    client: types.ClientCapabilities | None, key: str, question: str
) -> types.InputRequiredResult:
    modes = client.elicitation if client else None
    if modes is None or (modes.form is None and modes.url is not None):  # naming no mode means forms
        raise Forbidden(_CANNOT_ASK)
    form = types.ElicitRequestFormParams(message=question, requested_schema=_FORM)
    return types.InputRequiredResult(input_requests={key: types.ElicitRequest(params=form)})
