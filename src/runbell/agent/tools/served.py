"""The tools of the task's MCP servers."""

import asyncio
import hashlib
import json
import os
import re
from contextlib import AsyncExitStack
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client
from pydantic_ai.tools import ToolDefinition

from runbell.agent.tools.calling import Arguments, Tool
from runbell.base.errors import RunbellError
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked
from runbell.engines.shared.asking import START_UP_SECONDS

_LONGEST_NAME = 64  # that every provider takes


async def tools_of_servers(
    servers: dict[str, dict[str, Any]], timeout: float, stack: AsyncExitStack
) -> list[Tool]:
    """The servers stay connected until `stack` is closed."""
    tools = []
    for name, server in servers.items():
        try:
            async with asyncio.timeout(START_UP_SECONDS):
                client = await _connect(server, timeout, stack)
                tools += [_as_tool(client, name, tool) for tool in await _listed(client)]
        except Exception as error:  # each transport fails in ways of its own
            message = f"The MCP server `{name}` did not connect: {_cause(error)}."
            sign_in = " If it needs OAuth, use `runbell authorize TASK`." if "url" in server else ""
            raise Blocked(Reason.MCP, f"{message} Correct it under `mcp`.{sign_in}") from None
    return tools


async def _connect(server: dict[str, Any], timeout: float, stack: AsyncExitStack) -> Client:
    if "url" in server:
        http = httpx2.AsyncClient(headers=server["headers"], timeout=httpx2.Timeout(30, read=timeout))
        transport = streamable_http_client(server["url"], http_client=await stack.enter_async_context(http))
        return await stack.enter_async_context(Client(transport, read_timeout_seconds=timeout))
    process = StdioServerParameters(command=server["command"], args=server["args"], env=dict(os.environ))
    return await stack.enter_async_context(Client(process, read_timeout_seconds=timeout))


async def _listed(client: Client) -> list[types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _as_tool(client: Client, server: str, tool: types.Tool) -> Tool:
    async def run(arguments: Arguments) -> str:
        try:
            result = await client.call_tool(tool.name, arguments)
        except Exception as error:
            raise RunbellError(f"The MCP server `{server}` failed: {_cause(error)}.") from None
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise RunbellError(text)
        return text

    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool.name}")
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
    schema = tool.input_schema
    return Tool(ToolDefinition(name=name, description=tool.description, parameters_json_schema=schema), run)


def _as_text(block: types.ContentBlock) -> str:
    held = getattr(block, "resource", block)
    return str(getattr(held, "text", getattr(held, "uri", f"[{block.type}, which cannot be shown]")))


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (str(error) or type(error).__name__).rstrip(". ")
