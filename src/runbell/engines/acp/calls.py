"""An agent's tool calls: put together from their updates, and judged when it asks about one."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict, replace

from runbell.engines.acp.messages import Update
from runbell.engines.guard.policy import Toolbox

TOOLBOX: Toolbox = {
    "execute": ("command", ["command"]),
    "read": ("read", ["paths"]),
    "edit": ("write", ["paths"]),
    "web": ("network", ["url", "query"]),
    "think": ("harmless", []),
    "question": ("question", []),
    "switch_mode": ("never", []),  # another mode may ask less, or wait for a plan to be approved
}
_TOOL_OF_KIND = {"search": "read", "delete": "edit", "move": "edit", "fetch": "web"}
_PATH_FIELDS = ("path", "file_path", "filePath")


def merged(call: Update, update: Update) -> Update:
    """An update has only what changed, and a request for permission may have only the id."""
    changes = {name: value for name, value in asdict(update).items() if value}
    return replace(call, **changes | {"meta": (call.meta or {}) | (update.meta or {})})


def for_the_guard(call: Update) -> tuple[str, dict[str, Any]]:
    """The tool, by its name in `TOOLBOX` if it has one, and its arguments."""
    meta, given = call.meta or {}, call.raw_input if isinstance(call.raw_input, dict) else {}
    name = str(call.name or meta.get("toolName") or meta.get("tool_name") or call.title or "tool")[:200]
    tool = _TOOL_OF_KIND.get(call.kind or "", call.kind or "")
    if re.match(r"(?i)ask_?user", name):
        return "question", given
    if tool == "execute":
        command = given.get("command") or call.title or ""
        return tool, {"command": shlex.join(map(str, command)) if isinstance(command, list) else str(command)}
    if tool in ("read", "edit"):
        named = [*(given.get(field) for field in _PATH_FIELDS), *(each.get("path") for each in _parts(call))]
        paths = [each.path for each in call.locations or ()] or [
            each for each in named if isinstance(each, str)
        ]
        return tool if paths or tool == "read" else name, {"paths": list(dict.fromkeys(paths))}
    return tool if tool in TOOLBOX else name, given


def output_of(call: Update) -> str:
    if text := "\n".join(filter(None, (text_of(part.get("content")) for part in _parts(call)))):
        return text
    raw = call.raw_output or ""
    return raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False)


def text_of(block: object) -> str:
    text = block.get("text") if isinstance(block, dict) else None
    return text if isinstance(text, str) else ""


def _parts(call: Update) -> Iterator[dict[str, Any]]:
    yield from (
        (each for each in call.content if isinstance(each, dict)) if isinstance(call.content, list) else ()
    )
