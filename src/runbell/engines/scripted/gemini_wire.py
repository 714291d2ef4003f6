"""Google's generateContent, streamed or not."""

import json
from typing import Any

from runbell.engines.scripted.steps import INPUT_TOKENS, OUTPUT_TOKENS, Call, Fail, Say

_STATUSES = {401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def gemini_reply(path: str, step: Say | Call) -> tuple[str, bytes]:
    part: dict[str, Any] = (
        {"text": step.text}
        if isinstance(step, Say)
        else {"functionCall": {"name": step.tool, "args": step.arguments}}
    )
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    body = json.dumps({"candidates": [candidate], "usageMetadata": usage})
    if ":streamGenerateContent" in path:
        return "text/event-stream", f"data: {body}\n\n".encode()
    return "application/json", body.encode()


def gemini_error(failure: Fail) -> Any:
    status = _STATUSES.get(failure.status, "INTERNAL")
    return {"error": {"code": failure.status, "message": failure.message, "status": status}}
