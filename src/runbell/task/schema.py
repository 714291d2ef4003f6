"""The Task model as JSON Schema: whole for editors and HTTP, and flat for agents' tools."""

from typing import Any

import msgspec
from msgspec import inspect

from runbell.task.model import Task
from runbell.task.values import options_of, task_type

Schema = dict[str, Any]

_PLAIN = {
    inspect.StrType: "string",
    inspect.BoolType: "boolean",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
}


def file_schema() -> Schema:
    """Of a task file's frontmatter."""
    parts = msgspec.json.schema(Task)["$defs"]
    task: Schema = parts.pop("Task")
    del task["properties"]["prompt"]
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Runbell task"}
    return task | heading | {"required": [], "additionalProperties": False, "$defs": parts}


def flat_keys(*, described: bool = True) -> dict[str, Schema]:
    return {field.name: flat_schema(field.type, described=described) for field in task_type().fields}


def flat_schema(kind: inspect.Type, *, described: bool = True) -> Schema:
    """With no references, nulls or defaults, which some providers refuse in a tool."""
    shapes = [_shape(option) for option in options_of(kind) if not isinstance(option, inspect.NoneType)]
    if {"type": "string"} in shapes:  # a number is read from its text as well
        shapes = [shape for shape in shapes if shape["type"] not in ("integer", "number")]
    schema = shapes[0] if len(shapes) == 1 else {"anyOf": shapes}
    facts = kind.extra_json_schema if described and isinstance(kind, inspect.Metadata) else None
    return schema | ({"description": facts["description"]} if facts and "description" in facts else {})


def _shape(kind: inspect.Type) -> Schema:
    if isinstance(kind, inspect.LiteralType):
        return {"type": "string", "enum": list(kind.values)}
    if isinstance(kind, inspect.EnumType):
        return {"type": "string", "enum": [each.value for each in kind.cls]}
    if isinstance(kind, inspect.CollectionType):
        return {"type": "array", "items": flat_schema(kind.item_type)}
    return {"type": _PLAIN.get(type(kind), "object")}
