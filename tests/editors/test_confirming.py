import pytest
from mcp import types
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, KNOWN_PROTOCOL_VERSIONS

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


@pytest.mark.parametrize("version", KNOWN_PROTOCOL_VERSIONS)
def test_only_the_person_decides_on_every_version_of_the_protocol(offline_user, monkeypatch, version):
    file, asked = offline_user.save("job"), []
    has_handshake = version in HANDSHAKE_PROTOCOL_VERSIONS
    if has_handshake:
        monkeypatch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", version)

    async def person(context, question):
        asked.append((context.session.protocol_version, question.message))
        return types.ElicitResult(action="accept", content={"answer": "Yes" if len(asked) > 1 else "No"})

    options = {"mode": "legacy" if has_handshake else version, "elicitation_callback": person}
    with connected(offline_user, "--confirm", "destructive", **options) as tools:
        if version < "2025-06-18":  # it has no way to ask
            assert ("cannot ask" in tools.refusal("schedule_delete", name="job"), file.exists()) == (
                True,
                True,
            )
            return
        assert "did not confirm" in tools.refusal("schedule_delete", name="job")
        assert file.exists()
        tools("schedule_delete", name="job")

    assert asked == [(version, 'Runbell: run `schedule_delete` with `{"name": "job"}`?')] * 2
    assert not file.exists()
