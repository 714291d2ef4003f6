"""OpenAI's streamed responses."""

import json
import uuid
from typing import Any

from runbell.engines.scripted.steps import INPUT_TOKENS, OUTPUT_TOKENS, Call, Say


def responses_reply(step: Say | Call, *, model: str = "scripted") -> tuple[str, bytes]:
    """A call whose arguments are text is free-form. `NAMESPACE/TOOL` names a tool in a namespace."""
    key = uuid.uuid4().hex
    item: dict[str, Any]
    if isinstance(step, Say):
        content = [{"type": "output_text", "text": step.text, "annotations": []}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{key}", "content": content}
    else:
        namespace, _, name = step.tool.rpartition("/")
        item = {"call_id": f"call_{key}", "name": name} | ({"namespace": namespace} if namespace else {})
        if isinstance(step.arguments, str):
            item |= {"type": "custom_tool_call", "input": step.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    response = {"id": f"resp_{key}", "object": "response", "created_at": 1, "model": model, "output": []}
    frames: list[dict[str, Any]] = [{"type": "response.created", "response": response}]
    if isinstance(step, Say):
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        frames.append(
            {"type": "response.output_item.added", "item": item | {"content": []}, "output_index": 0}
        )
        frames.append({"type": "response.output_text.delta", "delta": step.text, **place})
    else:
        item["id"] = f"fc_{key}"
        frames.append({"type": "response.output_item.added", "item": item, "output_index": 0})
    whole = response | {"status": "completed", "usage": usage, "output": [item]}
    frames.append({"type": "response.output_item.done", "item": item, "output_index": 0})
    frames.append({"type": "response.completed", "response": whole})
    return "text/event-stream", "".join(f"data: {json.dumps(frame)}\n\n" for frame in frames).encode()
