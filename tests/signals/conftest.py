import secrets

import pytest

from tests.signals import phones
from tests.signals.desk import Desk


@pytest.fixture(scope="session")
def ntfy_server(tmp_path_factory):
    server = phones.NtfyServer(tmp_path_factory.mktemp("ntfy"))
    yield server
    server.stop()


@pytest.fixture
def topic(ntfy_server):
    """A phone on a new `open`, `public` or `private` topic."""
    return lambda access: phones.NtfyPhone(ntfy_server, f"{access}-{secrets.token_hex(4)}")


@pytest.fixture
def ntfy(topic):
    return topic("private")


@pytest.fixture
def telegram():
    with phones.telegram() as phone:
        yield phone


@pytest.fixture(params=["ntfy", "telegram"])
def phone(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def desk(clock):
    return Desk(clock)
