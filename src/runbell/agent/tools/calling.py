"""One call's way: checked, judged, run, bounded and reported. Whatever goes wrong goes back to the model."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple

import pydantic_ai
from pydantic import ValidationError
from pydantic_ai.messages import BinaryContent, ToolCallPart, ToolReturnPart
from pydantic_ai.tools import ToolDefinition

from runbell.agent.model import Emit
from runbell.agent.rules import Refused, Rules
from runbell.base.errors import RunbellError
from runbell.engines import events
from runbell.engines.builtin.toolbox import TOOLBOX
from runbell.engines.guard.hook import REFUSED
from runbell.engines.protocol import Halt

MAX_RESULT_CHARACTERS = 30_000
PAGE_CHARACTERS = MAX_RESULT_CHARACTERS - 1000

Arguments = dict[str, Any]


class Tool(NamedTuple):
    definition: ToolDefinition
    run: Callable[[Arguments], Awaitable[str | BinaryContent]]
    validate: Callable[[Arguments], Arguments] = dict


def as_tool(function: Callable[..., Any], *, name: str | None = None, description: str | None = None) -> Tool:
    described = pydantic_ai.Tool(function, name=name, description=description, strict=False)

    async def run(arguments: Arguments) -> str | BinaryContent:
        is_async = inspect.iscoroutinefunction(function)
        result = await (function(**arguments) if is_async else asyncio.to_thread(function, **arguments))
        return result if isinstance(result, BinaryContent) else str(result)

    return Tool(described.tool_def, run, described.function_schema.validator.validate_python)


class Toolkit:
    def __init__(self, tools: Iterable[Tool], rules: Rules, emit: Emit) -> None:
        self._tools = {tool.definition.name: tool for tool in tools}
        self._rules, self._emit = rules, emit
        self.offered = [tool.definition for name, tool in self._tools.items() if rules.offers(name)]

    async def call(self, call: ToolCallPart) -> ToolReturnPart:
        name, ok = call.tool_name, False
        try:
            result = await self._run(call)
            if isinstance(result, BinaryContent):
                self._emit(
                    events.Tool(name, _target(call), True, f"{result.media_type}, {len(result.data):,} bytes")
                )
                return ToolReturnPart(name, result, call.tool_call_id)
            text, ok = result, True
        except Refused as refused:
            _, target, why, allow_with = refused.refusal
            if refused.refusal.is_denial:
                self._emit(events.Denied(events.Denial(name, target[:2000], allow_with)))
            return ToolReturnPart(name, f"{REFUSED}: {why}.", call.tool_call_id, outcome="denied")
        except Halt:
            raise
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            text = f"Wrong arguments. {'; '.join(faults)}."
        except (RunbellError, OSError, ValueError, OverflowError) as error:
            text = str(error)
        text = bounded(text.encode(errors="replace").decode()) or "(nothing)"
        self._emit(events.Tool(name, _target(call), ok, events.excerpt(text)))
        return ToolReturnPart(name, text, call.tool_call_id, outcome="success" if ok else "failed")

    async def _run(self, call: ToolCallPart) -> str | BinaryContent:
        if not (tool := self._tools.get(call.tool_name)):
            names = ", ".join(each.name for each in self.offered)
            raise RunbellError(f"There is no tool `{call.tool_name}`. The tools are: {names}.")
        try:
            written = call.args_as_dict(raise_if_invalid=True)
        except (ValueError, AssertionError) as error:
            raise RunbellError(f"The arguments must be a JSON object: {error}.") from None
        arguments = tool.validate(written)
        if refusal := self._rules.refusal(call.tool_name, arguments):
            raise Refused(refusal)
        self._emit(events.Began(call.tool_name, _target(call)))
        return await tool.run(arguments)


def page_of(text: str, offset: int) -> str:
    start = max(0, offset)
    end = start + PAGE_CHARACTERS
    more = f"\n[{len(text) - end:,} more characters: continue with offset={end}]" if end < len(text) else ""
    return text[start:end] + more


def bounded(text: str) -> str:
    if (excess := len(text) - MAX_RESULT_CHARACTERS) <= 0:
        return text
    half = MAX_RESULT_CHARACTERS // 2
    return f"{text[:half]}\n[{excess:,} characters left out]\n{text[-half:]}"


def _target(call: ToolCallPart) -> str:
    arguments = call.args_as_dict()
    fields = dict.fromkeys(["pattern", "query", *TOOLBOX.get(call.tool_name, ("other", []))[1]])
    named = " ".join(str(arguments[field]) for field in fields if arguments.get(field))
    return (named or (json.dumps(arguments, ensure_ascii=False) if arguments else ""))[:2000]
