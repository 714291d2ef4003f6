"""All that a program can rely on, one fact a line. Run this module to add what is new to `surface.txt`."""

import importlib
import re
import tempfile
from pathlib import Path

import click
import msgspec

from runbell.base.config import Config
from runbell.cli.main import runbell
from runbell.task.engines import ENGINE_NAMES, NAME_PATTERN
from runbell.task.model import Task
from runbell.web import api
from tests.user import User

SNAPSHOT = Path(__file__).with_name("surface.txt")
_ASKED = (
    "list",
    "get job",
    "runs",
    "show job",
    "why job",
    "status",
    "check",
    "engines",
    "templates",
)


def commands(command=runbell, path="runbell"):
    yield f"command {path}"
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield from (f"command {path} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def keys(kind, path):
    """Of a model, with the words that each may be."""
    for field in kind.fields if isinstance(kind, msgspec.inspect.StructType) else ():
        yield f"{path}{field.encode_name}"
        yield from keys(field.type, f"{path}{field.encode_name}.")
    if isinstance(kind, msgspec.inspect.LiteralType):
        yield from (f"{path[:-1]}={value}" for value in kind.values)
    if isinstance(kind, msgspec.inspect.StrType) and kind.pattern == NAME_PATTERN:
        yield from (f"{path[:-1]}={name}" for name in ENGINE_NAMES if re.match(NAME_PATTERN, name))
    inner = (getattr(kind, name, None) for name in ("type", "item_type", "value_type"))
    for each in (*getattr(kind, "types", ()), *filter(None, inner)):
        yield from keys(each, path)


def routes():
    for route in api.ROUTES:
        yield (line := f"route {route.method} {route.path}")
        yield from (f"{line} {name}" for name in route.parameters.struct.__struct_fields__)


def tools():
    for name in ("runbell", "codex", "opencode", "copilot"):
        toolset = importlib.import_module(f"runbell.mcp.toolsets.{name}_tools").TOOLS
        for tool_name, tool in toolset.tools.items():
            yield (line := f"tool {name} {tool_name}")
            yield from (f"{line} {each}" for each in tool.schema(toolset.spell)["properties"])


def fields(user):
    user.save("job", schedule="daily at 9:00")
    user("run", "job", "--wait")
    for question in _ASKED:
        answer = user.json(*question.split())
        yield from (
            f"json {question.split()[0]} {name}"
            for name in (answer[0] if isinstance(answer, list) else answer)
        )


def surface(user):
    models = [
        *keys(msgspec.inspect.type_info(Task), "key "),
        *keys(msgspec.inspect.type_info(Config), "setting "),
    ]
    return {*commands(), *models, *routes(), *tools(), *fields(user)}


def promised():
    return set(SNAPSHOT.read_text().splitlines())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        person = User(Path(folder))
        try:
            SNAPSHOT.write_text("\n".join(sorted(promised() | surface(person))) + "\n")
        finally:
            person.end_everything()
