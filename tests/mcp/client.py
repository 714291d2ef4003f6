"""The SDK's own client, talking to `runbell mcp` over stdio."""

import json
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.user import PROGRAM


class Tools:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client
        self.notes = []  # what came after the answers

    def listed(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def __call__(self, tool, /, **arguments):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        assert not result.is_error, result.content[0].text
        self.notes += [each.text for each in result.content[1:]]
        return json.loads(result.content[0].text) if result.structured_content else result.content[0].text

    def refusal(self, tool, /, **arguments):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        assert result.is_error, result.content[0].text
        assert "A fault in Runbell" not in result.content[0].text
        return result.content[0].text


@contextmanager
def connected(user, *flags, command=("mcp",), **options):
    server = StdioServerParameters(
        command=str(PROGRAM), args=[*command, *flags], env=user.env, cwd=user.project
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        yield Tools(portal, client)
