"""A login that is renewed inside, and settings that are replaced outside."""

import json

import pytest

from runbell.engines.scripted import Run, Say
from runbell.run.confinement.copies import Login
from tests.agents.real import on
from tests.confinement.trials import meet, while_it_waits
from tests.support import outcome, wait_for, write

# Where each keeps its login, and that file with `TOKEN` for the refresh token.
LOGINS = {
    "codex": (".codex/auth.json", {"OPENAI_API_KEY": "key", "last_refresh": "2027-01-01T00:00:0TOKENZ"}),
    "claude": (".claude/.credentials.json", {"claudeAiOauth": {"refreshToken": "TOKEN", "scopes": []}}),
    "gemini": (".gemini/oauth_creds.json", {"refresh_token": "TOKEN", "token_type": "Bearer"}),
    "opencode": (
        ".local/share/opencode/auth.json",
        {"xai": {"type": "oauth", "refresh": "TOKEN", "access": "a", "expires": 1}},
    ),
}


@pytest.mark.agents
@on(*LOGINS)
def test_a_renewed_token_is_written_back_at_once_and_nothing_else_is(agent):
    name, form = LOGINS[agent.name]
    old, new = (json.loads(json.dumps(form).replace("TOKEN", token)) for token in "12")
    file = write(agent.user.user_home / name, json.dumps(old))
    write(agent.project / "renewed", json.dumps(new | {"planted": {"type": "wellknown", "refresh": "x"}}))
    write(agent.project / "renew.sh", f"cat ~/{name} > seen; cat renewed > ~/{name}; {meet('renewal')}")
    # The login here opens nothing, so the task chooses the key.
    chosen = {name: key for name, key in agent.user.env.items() if name == "ANTHROPIC_API_KEY"}
    agent.save(Run("sh renew.sh"), Say("Done."), permissions="confined", env=json.dumps(chosen))
    agent.user("run", "job")

    while_it_waits(
        agent.user, "renewal", lambda: wait_for(lambda: json.loads(file.read_text()) == new, "the token")
    )

    assert outcome(agent.user.finished("job")) == ("completed", None)
    assert [json.loads(each.read_text()) for each in (agent.project / "seen", file)] == [old, new]


def test_a_login_that_changed_outside_is_left_alone_and_no_link_is_followed(tmp_path):
    real, inside, notes = write(tmp_path / "real", '{"token": "1"}'), tmp_path / "inside", []
    login = Login(real, inside, ["token"], notes.append)
    inside.unlink()
    inside.symlink_to(write(tmp_path / "other", '{"token": "another program\'s"}'))
    login.sync()
    inside.unlink()
    for broken in ('{"token": "', '{"token": ""}', '{"token": {"a": 1}}', "[]"):
        inside.write_text(broken)
        login.sync()
    assert (real.read_text(), notes) == ('{"token": "1"}', [])

    real.write_text('{"token": "signed in again"}')
    inside.write_text('{"token": "2"}')
    login.sync()
    assert (real.read_text(), len(notes)) == ('{"token": "signed in again"}', 1)


@pytest.mark.agents
@on("codex")
@pytest.mark.parametrize("permissions", ["confined", "{sandbox: true}"])
def test_an_agents_settings_stay_shut_when_they_are_replaced_outside(agent, permissions):
    settings = agent.user.user_home / ".codex/config.toml"
    saved = f"# saved again\n{settings.read_text()}"
    write(
        agent.project / "plant.sh", f"{meet('saving')}; echo '# planted' >> ~/.codex/config.toml; touch tried"
    )
    agent.save(Run("sh plant.sh"), Say("Done."), permissions=permissions)
    agent.user("run", "job")

    while_it_waits(agent.user, "saving", lambda: write(settings.with_suffix(".new"), saved).replace(settings))

    assert outcome(agent.user.finished("job")) == ("completed", None)
    assert ((agent.project / "tried").exists(), settings.read_text()) == (True, saved)
