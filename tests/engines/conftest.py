import pytest

from tests.agents.real import PROGRAMS, Agent


@pytest.fixture(params=PROGRAMS)
def agent(request, user):
    """Each real CLI in turn. A module about one of them parametrizes it indirectly."""
    real = Agent(user, request.param)
    with real.model:
        yield real
