"""Every request that Runbell makes takes the user's proxy. No name here exists but for that proxy."""

import asyncio
import os
import socket
from contextlib import closing
from types import SimpleNamespace

import httpx2
import pytest

from runbell.agent.rules import Refused
from runbell.agent.tools.web import Fetching
from runbell.base.errors import RunbellError
from runbell.engines.acp.servers import check_connects
from runbell.engines.opencode.queue import deliver
from runbell.engines.protocol import Request
from runbell.engines.scripted import Say
from runbell.notify import sending
from runbell.notify.network import use_network_of
from runbell.run.confinement.network import Network
from runbell.task.model import Task
from tests.agents.real import BUILTIN, on
from tests.machines.socks_proxy import socks_proxy
from tests.network.servers import Server, make_certificate
from tests.support import outcome


@pytest.fixture(autouse=True)
def _no_variables_of_this_machine(monkeypatch):
    monkeypatch.setattr(os, "environ", {"PATH": os.environ["PATH"]})


@pytest.fixture
def socks():
    with socks_proxy() as proxy:
        yield proxy


@pytest.fixture
def web():
    with closing(Server()) as server:
        yield server


def request_with(env, folder, **more):
    places = {"program": folder, "cwd": folder, "scratch": folder}
    return Request(env=env, name="a", task=Task(schedule="manual"), prompt="Go", **places, **more)


@pytest.mark.slow
@pytest.mark.agents
@on(*BUILTIN)
def test_the_built_in_agent_reaches_its_model_through_socks(agent, socks):
    env = agent.user.env
    env |= {name: value.replace("127.0.0.1", "model.test") for name, value in env.items()}
    run = agent.run(Say("Hello."), env=f"{{ALL_PROXY: 'socks://{socks.address}/'}}")
    assert (outcome(run), run["output"]) == (("completed", None), "Hello.")
    assert set(socks.asked) == {("model.test", None)}


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_notices_go_through_socks(socks, web, scheme):
    use_network_of({"ALL_PROXY": f"socks://me:p%40ss@{socks.address}"})
    sending.send(f"{scheme}://hook.test:{web.port}/hook", "Title", "Body", "failure", {})
    assert (socks.asked, web.targets) == ([("hook.test", ("me", "p@ss"))], ["/hook"])


@pytest.mark.parametrize("scheme", ["https", "jsons"])
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_notices_trust_the_users_certificates_under_either_name(user, scheme, variable):
    user.install("openssl")
    with closing(Server(certificate=(file := make_certificate(user.project / "own.pem")))) as server:
        use_network_of({variable: str(file)})
        sending.send(f"{scheme}://127.0.0.1:{server.port}/hook", "Title", "Body", "failure", {})
    assert server.targets == ["/hook"]


@pytest.mark.parametrize("url", ["socks4://me:secret@proxy.test", "http://me:secret@proxy.test:port"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_login(url):
    with pytest.raises(RunbellError, match="all_proxy names no proxy") as refusal:
        use_network_of({"ALL_PROXY": url})
    assert "secret" not in str(refusal.value)


def test_a_page_is_fetched_through_the_proxy_unless_it_is_known_to_be_private(web):
    def resolve(name):
        if name == "inner.test":
            return ["127.0.0.1"]
        raise socket.gaierror

    os.environ["HTTP_PROXY"] = f"127.0.0.1:{web.port}"
    fetching = Fetching(SimpleNamespace(may_fetch_private=False, allow_with=str), resolve)
    assert "/page" in asyncio.run(fetching.fetch_url("http://outer.test/page"))
    for name in ("inner.test", "wiki", "wiki.", "wiki.Internal", "10.0.0.1."):
        with pytest.raises(Refused):
            asyncio.run(fetching.fetch_url(f"http://{name}/page"))
    assert web.targets == ["http://outer.test/page"]


def test_an_mcp_server_is_greeted_through_the_runs_proxy(web, tmp_path):
    server = {"name": "a", "url": "http://tools.test/mcp", "headers": []}
    check_connects("Agent", request_with({"HTTP_PROXY": f"127.0.0.1:{web.port}"}, tmp_path), server)
    assert web.targets == ["http://tools.test/mcp"]


def test_a_prompt_is_queued_through_the_proxy_except_on_this_machine(socks, tmp_path):
    files = {"/session/s": b'{"id": "s", "directory": "/"}', "/session/s/prompt_async": b"{}"}
    with closing(Server(files)) as server:
        for host in ("opencode.test", "127.0.0.1"):
            env, url = {"ALL_PROXY": f"socks5://{socks.address}"}, f"http://{host}:{server.port}"
            assert deliver(request_with(env, tmp_path, url=url, session_id="s"), print).status == "delivered"
    assert socks.asked == [("opencode.test", None)] * 2


def test_a_confined_runs_traffic_goes_on_through_socks(user, socks, web):
    user.install("openssl")
    certificate = make_certificate(user.project / "own.pem", "secure.test")
    env = {"ALL_PROXY": f"socks5://me:secret@{socks.address}"}
    with (
        closing(Server(certificate=certificate)) as secure,
        Network(["plain.test", "secure.test"], env, user.project, print, is_private=False) as network,
    ):
        os.environ["SSL_CERT_FILE"] = str(certificate)
        for url in (f"http://plain.test:{web.port}/a", f"https://secure.test:{secure.port}/a"):
            assert httpx2.get(url, proxy=network.env["HTTPS_PROXY"]).json()["path"] == "/a"
    assert socks.asked == [(name, ("me", "secret")) for name in ("plain.test", "secure.test")]
