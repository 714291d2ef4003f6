"""Signing in to a task's remote MCP server."""

import json
import sys
import zipfile

import pytest

from runbell.engines.scripted import Run, Say, Use
from tests.agents.real import on
from tests.engines.oauth_server import CLIENT, OAuthServer
from tests.support import outcome, write

pytestmark = [pytest.mark.slow, pytest.mark.agents]
BROWSER = f"#!{sys.executable} -IS\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n"


@pytest.fixture
def signed_in(agent):
    (browser := write(agent.user.bin / "browser", BROWSER)).chmod(0o755)
    agent.user.env["BROWSER"] = str(browser)
    return lambda: "Signed in to tracker." in agent.user("authorize", "job").stdout


@on("builtin-ollama")
def test_one_sign_in_serves_a_confined_run_which_never_sees_a_token(agent, signed_in):
    user, server = agent.user, OAuthServer(registers=True)
    user.install("bwrap", package="bubblewrap")
    user.install("grep", package="grep")
    with server as url:
        keys = {"mcp": json.dumps({"tracker": {"url": url}}), "permissions": "confined"}
        agent.save(**keys)
        assert signed_in()
        search = Run(
            f"env; grep -rhsaE 'oauth-[0-9a-f]{{16}}' /tmp {user.home} $HOME; echo searched-$((6*7))"
        )
        run = agent.run(Use("tracker", "whoami"), Use("tracker", "whoami"), search, Say("Both."), **keys)
        assert (outcome(run), server.calls, len(server.issued) > 2) == (("completed", None), 2, True)
        assert agent.model.heard("searched-42")

        user("backup", backup := user.user_home / "backup.zip", "--secrets")
        files = (file for file in user.home.rglob("*") if file.is_file() and file.parent.name != "oauth")
        with zipfile.ZipFile(backup) as archive:
            texts = [*map(archive.read, archive.namelist()), *(file.read_bytes() for file in files)]
        texts.append(json.dumps(agent.model.turns).encode())
        assert [token for token in server.issued if any(token.encode() in text for text in texts)] == []
        assert (user.home / "oauth").stat().st_mode & 0o077 == 0

        server.token = server.refresh_token = None
        revoked = agent.run(**keys)
        assert (outcome(revoked), "runbell authorize" in revoked["error"]) == (("blocked", "mcp"), True)


@on("opencode")
def test_an_application_that_was_registered_by_hand_signs_in_and_out(agent, signed_in):
    user, server = agent.user, OAuthServer(registers=False)
    user.env["APP_SECRET"] = CLIENT["client_secret"]
    with server as url:
        agent.save(mcp=json.dumps({"tracker": {"url": url}}))
        assert "`oauth: {client_id: ID}`" in user("authorize", "job", expect=1).stderr

        own = {"client_id": CLIENT["client_id"], "client_secret": "{env:APP_SECRET}", "scope": "read"}
        keys = {"mcp": json.dumps({"tracker": {"url": url, "oauth": own}})}
        agent.save(**keys)
        assert (signed_in(), server.asked["scope"]) == (True, "read")
        run = agent.run(Use("tracker", "whoami"), Use("tracker", "whoami"), Say("Both."), **keys)
        assert (outcome(run), server.calls) == (("completed", None), 2)

        user("authorize", "job", "--remove")
        assert "needs you to sign in. Use `runbell authorize job`." in agent.run(**keys)["error"]
