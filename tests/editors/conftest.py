import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.editors.workbench import Server
from tests.support import missing_program
from tests.user import User


@pytest.fixture
def server(tmp_path):
    user = User(tmp_path)
    try:
        yield Server(user, tmp_path / "editor")
    finally:
        user.end_everything()


@pytest.fixture
def chromium(server):
    """A browser context. It closes before the server does."""
    if not (program := shutil.which("chromium")):
        missing_program("chromium", "apt install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, env=server.user.env | {"PATH": "/usr/bin:/bin"})
        context = browser.new_context(viewport={"width": 1500, "height": 900}, locale="en-US", timezone_id="UTC")
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        # VS Code would look things up on the web.
        context.route(lambda url: not url.startswith("http://127.0.0.1"), lambda route: route.abort())
        yield context
        browser.close()
