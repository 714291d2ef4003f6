"""OpenAI's streamed chat completions."""

import json
import uuid
from typing import Any

from runbell.engines.scripted.steps import INPUT_TOKENS, OUTPUT_TOKENS, Call, Say


def chat_reply(request: Any, step: Say | Call) -> tuple[str, bytes]:
    delta: dict[str, Any] = {"role": "assistant"}
    if isinstance(step, Say):
        delta["content"] = step.text
    else:
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        call_id = f"call_{uuid.uuid4().hex[:12]}"
        delta["tool_calls"] = [{"index": 0, "id": call_id, "type": "function", "function": function}]
    shared = {
        "id": uuid.uuid4().hex,
        "object": "chat.completion.chunk",
        "created": 1,
        "model": request.get("model"),
    }
    ending = {"index": 0, "delta": {}, "finish_reason": "stop" if isinstance(step, Say) else "tool_calls"}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    frames = (
        json.dumps(shared | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}),
        json.dumps(shared | {"choices": [ending], "usage": usage}),
        "[DONE]",
    )
    return "text/event-stream", "".join(f"data: {frame}\n\n" for frame in frames).encode()
