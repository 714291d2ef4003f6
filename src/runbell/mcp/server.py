"""Serving a toolset over stdio."""

import importlib
import os
import re
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import anyio
import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from runbell import __version__
from runbell.app.context import App, Client
from runbell.app.faults import explained_error
from runbell.base.errors import BadInput, did_you_mean
from runbell.base.home import Home
from runbell.base.macos import real_path
from runbell.engines.registry import get_engine
from runbell.mcp.confirming import When, confirm
from runbell.mcp.daemon import wake_for_client, wake_quietly
from runbell.mcp.toolset import Toolset
from runbell.task.engines import AGENT_NAMES, EDITORS


def serve(home: Home, tools: str, engine: str | None, project: Path, confirms: When = "never") -> None:
    toolset: Toolset = importlib.import_module(f"runbell.mcp.toolsets.{tools}_tools").TOOLS
    service = _Service(home, toolset, engine, real_path(project), confirms)
    server: Server[Any] = Server(
        "runbell",
        version=__version__,
        instructions=toolset.instructions,
        on_list_tools=service.list_tools,
        on_call_tool=service.call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as group:
            group.start_soon(anyio.to_thread.run_sync, wake_quietly, home)
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)


class _Service:
    def __init__(
        self, home: Home, toolset: Toolset, engine: str | None, project: Path, confirms: When
    ) -> None:
        self._home, self._toolset, self._engine, self._confirms = home, toolset, engine, confirms
        self._project = None if Path.home().resolve().is_relative_to(project) else project
        self._old_stores = list(filter(os.path.exists, toolset.old_stores(home)))

    async def list_tools(self, _context: Any, _params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                description=tool.description,
                input_schema=tool.schema(self._toolset.spell),
                annotations=types.ToolAnnotations(
                    read_only_hint=tool.effect == "reads", destructive_hint=tool.effect == "destroys"
                ),
            )
            for name, tool in self._toolset.tools.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        introduced = context.session.client_params
        client = self._client(introduced.client_info.name if introduced else "")
        try:
            if tool := self._toolset.tools.get(params.name):
                call = (params.name, tool.effect, params.arguments or {})
                if question := await confirm(context.session, self._confirms, *call, params.input_responses):
                    return question
            answer = await anyio.to_thread.run_sync(self._call, client, params.name, params.arguments or {})
            notes = await anyio.to_thread.run_sync(self._reminders)
        except Exception as error:
            text = self._for_a_model(str(explained_error(error, self._home)))
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        text = answer if isinstance(answer, str) else msgspec.json.encode(answer).decode()
        return types.CallToolResult(
            content=[types.TextContent(text=each) for each in (text, *notes)],
            structured_content=msgspec.json.decode(text) if isinstance(answer, dict) else None,
        )

    def _reminders(self) -> list[str]:
        """Each is a text of its own, so that an answer keeps the form that the old tool gave it."""
        paths, self._old_stores = self._old_stores, []  # once is enough
        if not paths:
            return []
        from runbell.app.requests.imported_jobs import reminders

        app = App(self._home)
        with closing(app.db):
            return [f"Tell the person: {each}" for each in reminders(app, paths, time.time())]

    def _client(self, name: str) -> Client:
        # Editors come first, since one's name may mention an agent.
        patterns = ((each, get_engine(each).client_name) for each in EDITORS + AGENT_NAMES)
        known = (each for each, pattern in patterns if pattern and re.search(pattern, name, re.I))
        engine = self._engine or next(known, None)
        # The name is shown to the person who approves, so it is a few plain words at most.
        label = engine or " ".join(re.findall(r"[\w.-]+", name))[:40] or "An agent"
        granted = self._toolset.granted | {("engine", each) for each in EDITORS if each == engine}
        return Client(label, engine, self._project, granted)

    def _call(self, client: Client, name: str, sent: dict[str, Any]) -> Any:
        if not (tool := self._toolset.tools.get(name)):
            raise BadInput(f"There is no tool `{name}`.{did_you_mean(name, self._toolset.tools)}")
        app = App(self._home, client=client)
        with closing(app.db):
            answer = tool.function(app, **tool.parameters.read(sent))
            if tool.effect != "reads" and (warning := wake_for_client(app)):
                if isinstance(answer, str):
                    return f"{answer}\nWarning: {warning}"
                answer["warnings"] = [*answer.get("warnings", ()), warning]
            return answer

    def _for_a_model(self, message: str) -> str:
        tools = self._toolset.in_place_of
        message = message.replace("The manual's Tasks page lists", "The tool's schema lists")
        return re.sub(
            r"`runbell (\w+)[^`]*`",
            lambda found: f"`{tools[found[1]]}`" if found[1] in tools else found[0],
            message,
        )
