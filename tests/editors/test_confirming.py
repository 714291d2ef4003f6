import pytest

from tests.mcp.client import connected

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("when", "stays_enabled"), [("always", True), ("destructive", False)])
def test_what_cannot_be_confirmed_is_not_done(offline_user, when, stays_enabled):
    file = offline_user.save("job")
    with connected(offline_user, "--confirm", when) as tools:
        assert "nothing was done" in tools.refusal("schedule_delete", name="job")
        (tools.refusal if stays_enabled else tools)("schedule_set_enabled", name="job", enabled=False)

        assert tools("schedule_get", name="job")["enabled"] is stays_enabled
    assert file.exists()
