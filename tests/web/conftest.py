import httpx2
import pytest


@pytest.fixture
def api(user):
    """A client of the user's running daemon, with the token."""
    url = user.json("start")["url"]
    headers = {"Authorization": f"Bearer {(user.home / 'token').read_text()}"}
    with httpx2.Client(base_url=f"{url}/api/v1", headers=headers, timeout=60, trust_env=False) as client:
        client.root = url
        yield client
