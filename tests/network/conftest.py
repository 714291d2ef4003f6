from contextlib import ExitStack, closing

import pytest

from tests.network.servers import Server


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda *arguments, **options: servers.enter_context(closing(Server(*arguments, **options)))
