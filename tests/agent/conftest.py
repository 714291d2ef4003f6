import asyncio
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from pydantic_ai.messages import ToolCallPart

from runbell.agent.rules import Rules
from runbell.agent.tools import own_tools
from runbell.agent.tools.calling import Toolkit
from runbell.engines.builtin.toolbox import TOOLBOX
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Request
from runbell.task.model import Task
from runbell.task.permissions import Permissions


@pytest.fixture
def vault(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path)})
    (tmp_path / "vault").mkdir()
    return tmp_path / "vault"


@pytest.fixture
def rules(vault):
    def stated(*preset, **more):
        task = Task(schedule="manual", permissions=Permissions(*preset, **more))
        request = Request(
            name="a", task=task, prompt="", cwd=vault, program=vault, env={}, scratch=vault.parent
        )
        return Rules(Guard(request, TOOLBOX).policy)

    return stated


@pytest.fixture
def tools(rules):
    """Gives a function that calls a tool and returns what the model would be told."""

    def under(*preset, **more):
        stated, events = rules(*preset, **more), []
        found = own_tools(stated, ZoneInfo("UTC"), SimpleNamespace(can_search=False), events.append)
        toolkit = Toolkit(found, stated, events.append)

        def call(tool, written=None, /, **arguments):
            return asyncio.run(toolkit.call(ToolCallPart(tool, written or arguments))).content

        call.offered = {each.name for each in toolkit.offered}
        return call

    return under
