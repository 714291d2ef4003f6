"""Tools as functions: the name, the docstring and the signature are all that a client is told."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from runbell.app.arguments import Parameters
from runbell.base.home import Home
from runbell.task.schema import Schema, flat_keys, flat_schema
from runbell.task.values import options_of

F = TypeVar("F", bound=Callable[..., Any])
Effect = Literal["reads", "adds", "destroys"]


def about(description: str, **limits: Any) -> msgspec.Meta:
    return msgspec.Meta(description=description, **limits)


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def _schema(kind: msgspec.inspect.Type) -> Schema:
    """Flat, but with the fields of an object spelled out."""
    schema = flat_schema(kind)
    match options_of(kind)[0]:
        case msgspec.inspect.StructType(fields=fields):
            schema["properties"] = {each.encode_name: _schema(each.type) for each in fields}
            if required := [each.encode_name for each in fields if each.required]:
                schema["required"] = required
        case msgspec.inspect.ListType(item_type=item) if "items" in schema:
            schema["items"] = _schema(item)
    return schema


class Tool:
    def __init__(self, function: Callable[..., Any], effect: Effect) -> None:
        self.function, self.effect = function, effect
        self.description = " ".join((inspect.getdoc(function) or "").split())
        self.parameters = Parameters(function)

    def schema(self, spell: Callable[[str], str]) -> Schema:
        described = msgspec.inspect.type_info(self.parameters.struct)
        assert isinstance(described, msgspec.inspect.StructType)
        properties = {spell(each.name): _schema(each.type) for each in described.fields}
        if self.parameters.takes_keys:
            # Described once, where a task is made: every word here is sent with each of the agent's turns.
            keys = flat_keys(described=self.effect == "adds")
            properties |= {name: schema for name, schema in keys.items() if name not in properties}
        required = [spell(each.name) for each in described.fields if each.required]
        return {"type": "object", "properties": properties} | ({"required": required} if required else {})


@dataclass
class Toolset:
    instructions: str
    # By command, the tool that an error should point to in its place.
    in_place_of: dict[str, str] = field(default_factory=dict)
    granted: frozenset[tuple[str, str]] = frozenset()  # see `Ceiling`
    spell: Callable[[str], str] = str
    tools: dict[str, Tool] = field(default_factory=dict)
    # Where the scheduler that it stands in for kept its jobs.
    old_stores: Callable[[Home], Iterable[Path]] = lambda _: ()

    def tool(self, effect: Effect) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.tools[function.__name__] = Tool(function, effect)
            return function

        return register
