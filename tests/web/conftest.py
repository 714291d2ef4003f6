import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.web import browser


@pytest.fixture
def api(user):
    """A client of the user's running daemon, with the token."""
    url = user.json("start")["url"]
    headers = {"Authorization": f"Bearer {(user.home / 'token').read_text()}"}
    with httpx2.Client(base_url=f"{url}/api/v1", headers=headers, timeout=60, trust_env=False) as client:
        client.root = url
        yield client


@pytest.fixture(scope="module")
def chromium():
    expect.set_options(timeout=browser.TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield browser.launch(playwright)


@pytest.fixture
def page(chromium, user):
    opened = browser.signed_in(chromium, user)
    yield opened
    opened.context.close()
    assert opened.faults == []
