"""The OpenAPI document, read off the routes."""

import inspect
from typing import Annotated, Any, get_args, get_origin

import msgspec
from starlette.responses import Response

from runbell import __version__
from runbell.task.model import Task
from runbell.task.schema import Schema
from runbell.web.replies import Failure
from runbell.web.routing import Paged, Route


def document(routes: list[Route]) -> Schema:
    kinds = [
        Task,
        Failure,
        *(route.parameters.struct for route in routes),
        *(_reply(route) for route in routes),
    ]
    schemas, parts = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    parts["ListedRun"] = {"$ref": "#/components/schemas/RunRecord"}  # its name in version 0.1
    paths: dict[str, Schema] = {}
    for route, reply in zip(routes, schemas[-len(routes) :], strict=True):
        sent = parts.pop(route.function.__name__)
        if route.parameters.takes_keys:
            keys = parts["Task"]["properties"].items()
            sent["properties"] |= {name: {"anyOf": [each, {"type": "null"}]} for name, each in keys}
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, sent, reply, schemas[1])
    return {
        "openapi": "3.1.0",
        "info": {"title": "Runbell", "version": __version__},
        "paths": paths,
        "security": [{"token": []}],
        "components": {"schemas": parts, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: Route, sent: Schema, reply: Schema, failure: Schema) -> Schema:
    in_path, properties, required = route.pattern.groupindex, sent["properties"], sent.get("required", [])
    parameters = [
        {
            "name": name,
            "in": "path" if name in in_path else "query",
            "required": name in required,
            "schema": each,
        }
        for name, each in properties.items()
        if name in in_path or not route.has_body
    ]
    is_text = route.parameters.returns is Response
    operation = {
        "operationId": route.function.__name__,
        "summary": " ".join((inspect.getdoc(route.function) or "").split()),
        "parameters": parameters,
        "responses": {
            str(route.status): {"description": "Done.", **({} if is_text else _as_json(reply))},
            "default": {"description": "What went wrong, and its cause.", **_as_json(failure)},
        },
    }
    if in_body := {name: each for name, each in properties.items() if route.has_body and name not in in_path}:
        needed = [name for name in required if name in in_body]
        body = {"type": "object", "properties": in_body, "required": needed, "additionalProperties": False}
        operation["requestBody"] = {"required": bool(needed), **_as_json(body)}
    return operation | ({"security": []} if route.access == "open" else {})


def _reply(route: Route) -> Any:
    return Any if route.parameters.returns is Response else _promised(route.parameters.returns)


def _promised(kind: Any) -> Any:
    if get_origin(kind) in (list, Paged):
        return list[_promised(get_args(kind)[0])]  # type: ignore[misc]
    return get_args(kind)[1] if get_origin(kind) is Annotated else kind


def _as_json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}
