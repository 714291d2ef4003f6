import pytest

from tests.editors.workbench import Server
from tests.web.conftest import api, chromium  # noqa: F401


@pytest.fixture
def server(user, tmp_path):
    return Server(user, tmp_path / "editor")


@pytest.fixture
def context(chromium, server):  # noqa: F811
    opened = chromium.new_context(
        viewport={"width": 1200, "height": 750}, reduced_motion="reduce", locale="en-US", timezone_id="UTC"
    )
    opened.grant_permissions(["clipboard-read", "clipboard-write"])
    yield opened
    opened.close()
