"""The built-in agent speaks every provider's format; the path of a request tells which."""

from pathlib import Path
from typing import Any

from runbell.engines.builtin.providers import DEFAULT_MODEL_VARIABLE, PROVIDERS
from runbell.engines.scripted.anthropic_wire import anthropic_error, anthropic_reply
from runbell.engines.scripted.chat_wire import chat_reply
from runbell.engines.scripted.gemini_wire import gemini_error, gemini_reply
from runbell.engines.scripted.responses_wire import responses_reply
from runbell.engines.scripted.steps import Call, Dialect, Fail, Say


class BuiltinDialect(Dialect):
    path_argument = "path"

    def __init__(self, model: str) -> None:
        self.model = model
        self._provider = model.partition("/")[0]

    def point_at(self, url: str, home: Path) -> dict[str, str]:
        provider = PROVIDERS[self._provider]
        address = url if self._provider in ("google", "anthropic") else f"{url}/v1"
        return {provider.address: address, provider.keys[0]: "scripted", DEFAULT_MODEL_VARIABLE: self.model}

    def is_turn(self, path: str, request: Any) -> bool:
        return True

    def reply(self, path: str, request: Any, step: Say | Call) -> tuple[str, bytes]:
        if "/chat/completions" in path:
            return chat_reply(request, step)
        if "/responses" in path:
            return responses_reply(step, model=request["model"])
        return anthropic_reply(request, step) if "/messages" in path else gemini_reply(path, step)

    def error_body(self, failure: Fail) -> Any:
        worded = {"google": gemini_error, "anthropic": anthropic_error}.get(self._provider)
        return worded(failure) if worded else super().error_body(failure)


DIALECT = BuiltinDialect("google/gemini-flash-latest")
