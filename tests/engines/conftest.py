import pytest

from tests.agents.real import BUILTIN, PROGRAMS, Agent


@pytest.fixture(params=[*PROGRAMS, *BUILTIN])
def agent(request, user):
    """Each agent in turn. A module about one of them parametrizes it indirectly."""
    real = Agent(user, request.param)
    with real.model:
        yield real
