import os

import pytest

from tests.agents.real import ACP, BUILTIN, PROGRAMS, Agent, unpack_copilot
from tests.clockwork import Clockwork
from tests.user import User


@pytest.fixture
def user(tmp_path):
    person = User(tmp_path)
    yield person
    person.end_everything()


@pytest.fixture
def offline_user(user):
    """A user whose commands start no daemon."""
    user.env["RUNBELL_NO_AUTOSTART"] = "1"
    return user


@pytest.fixture
def clock(offline_user):
    original = dict(os.environ)
    os.environ.clear()
    os.environ.update(offline_user.env)
    try:
        clockwork = Clockwork(offline_user)
        yield clockwork
        clockwork.app.db.close()
    finally:
        os.environ.clear()
        os.environ.update(original)


@pytest.fixture(params=[*PROGRAMS, *ACP, *BUILTIN])
def agent(request, user, tmp_path_factory):
    """Each agent in turn. A module about one of them parametrizes it indirectly."""
    real = Agent(user, request.param)
    if real.name == "copilot":
        unpack_copilot(user, tmp_path_factory.getbasetemp() / "copilot")
    with real.model:
        yield real
