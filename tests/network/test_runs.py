"""The closed network, through `runbell run`."""

import json
import re

import pytest

from runbell.engines.scripted import Run, Say, Use
from tests.agents.real import PROGRAMS, on
from tests.engines.mcp_server import RemoteServer, digest
from tests.network.servers import make_certificate
from tests.support import outcome


def refused(run):
    return [denial["target"] for denial in run["denials"]]


def behind_proxy(user, proxy):
    """So that nothing which is allowed leaves this machine."""
    user.install("bwrap", package="bubblewrap")
    user.install("curl", "openssl")
    user.env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"http://me:proxy-login@127.0.0.1:{proxy.port}")


@pytest.mark.slow
def test_a_refused_host_comes_with_the_line_that_allows_it(user, serve):
    proxy, local = serve(), serve({"/": b"local\n"})
    behind_proxy(user, proxy)
    certificate = make_certificate(user.project / "both.pem", "secure.test")
    proxy.tunnels["secure.test:443"] = serve({"/": b"secure\n"}, certificate=certificate).port
    script = f"curl -s localhost:{local.port}; curl -s --cacert both.pem https://secure.test; env"
    keys = {"cwd": user.project, "verify": "curl -s http://other.test"}
    user.save(
        "job", script, permissions=f'{{preset: confined, allow_hosts: ["localhost:{local.port}"]}}', **keys
    )

    first = user.json("run", "job", "--wait")

    assert refused(first) == ["secure.test:443", "other.test:80"]
    assert first["output"].startswith("local\n")
    assert proxy.targets == []
    line = first["denials"][0]["allow_with"]
    assert line in user("show", first["id"]).stdout

    user.save("job", script, permissions=line.removeprefix("permissions: "), **keys)
    second = user.json("run", "job", "--wait")

    assert second["output"].startswith("local\nsecure\n")
    assert "proxy-login" not in second["output"]
    assert refused(second) == ["other.test:80"]
    assert proxy.targets == ["secure.test:443"]


def as_installed(agent):
    """With the telemetry and update checks that the scripted model's settings switch off."""
    env, home = agent.user.env, agent.user.user_home
    for name in [name for name in env if re.search("(?i)disable|offline", name)]:
        del env[name]
    for file in home.glob(".codex/config.toml"):
        file.write_text(re.sub(r"(?m)^(check_for_update|analytics|features).*\n", "", file.read_text()))
    for file in home.glob(".gemini/settings.json"):
        file.write_text(json.dumps({"security": json.loads(file.read_text())["security"]}))


@pytest.mark.agents
@on(*PROGRAMS, "builtin-google")
def test_an_agent_reaches_its_model_and_server_and_only_its_commands_are_reported(agent, serve):
    behind_proxy(agent.user, serve())
    as_installed(agent)
    (agent.project / ".opencode").mkdir()  # where OpenCode would install a package at its start
    with RemoteServer("the-token") as url:
        server = {"url": url, "headers": {"Authorization": "Bearer the-token"}}
        keys = {"permissions": "confined", "mcp": json.dumps({"far": server})}
        quiet = agent.run(Use("far", "whoami"), Say("Done."), **keys)
    assert (outcome(quiet), refused(quiet)) == (("completed", None), []), quiet["error"]
    assert agent.model.heard(digest("the-token"))

    fetch = Run("curl -s https://registry.npmjs.org/tiny https://github.com")
    asking = agent.run(fetch, Say("Refused."), permissions="confined", model=agent.model.dialect.model)
    assert outcome(asking) == ("completed", None)
    assert refused(asking) == ["registry.npmjs.org:443", "github.com:443"]


@pytest.mark.agents
@on("builtin-ollama")
def test_the_built_in_agent_reaches_the_server_in_runbells_settings(agent, serve):
    behind_proxy(agent.user, serve())
    agent.user("config", "set", "engines.builtin.url", agent.user.env.pop("OLLAMA_BASE_URL"))
    run = agent.run(Say("Done."), permissions="confined")
    assert (outcome(run), run["output"]) == (("completed", None), "Done.")
