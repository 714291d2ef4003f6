"""The way out of a private network, with real bubblewrap and curl."""

import base64
import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from runbell.engines.protocol import Blocked
from runbell.run.confinement.gate import Gate, Refused
from runbell.run.confinement.network import Network
from runbell.run.confinement.upstream import upstream_for
from runbell.task.hosts import Host
from tests.network.servers import make_certificate


@pytest.fixture
def folder(user):
    user.install("bwrap", package="bubblewrap")
    user.install("curl", "openssl", "yes")
    (long := user.project / ("a long name " * 15)).mkdir()
    return long


def inside(user, network, script, stdin=b""):
    sandbox = ["bwrap", "--unshare-all", "--cap-drop", "ALL", "--dev-bind", "/", "/", "--proc", "/proc", "--"]
    command = [*sandbox, *network.enter, "bash", "-c", script]
    done = subprocess.run(
        command, env=user.env | network.env, cwd=user.project, input=stdin, capture_output=True
    )
    assert not done.stderr
    return done.stdout.decode().splitlines()


def statuses(*requests):
    return "\n".join(
        f"curl -so /dev/null -w '%{{http_code}} %{{http_connect}}\\n' {each}" for each in requests
    )


def test_only_what_is_listed_is_reached_and_each_refusal_is_told_once(user, folder, serve):
    listed, unlisted, refused = serve(), serve(), []
    allowed = [f"localhost:{listed.port}", "*.wild.test:8443", "!telemetry.test"]
    expected = {
        f"http://localhost:{listed.port}/direct": "200 000",
        f"http://127.0.0.1:{listed.port}/address": "200 000",
        f"--noproxy '' http://localhost:{listed.port}/proxied": "200 000",
        f"--noproxy '' -p http://localhost:{listed.port}/tunnelled": "200 200",
        f"http://localhost:{unlisted.port}/": "000 000",
        f"--noproxy '' http://localhost:{unlisted.port}/": "403 000",
        "https://other.test/": "000 403",
        "https://OTHER.test./again": "000 403",
        "http://other.test/": "403 000",
        "https://wild.test:8443/": "000 403",
        "https://a.wild.test/": "000 403",
        "https://telemetry.test/": "000 403",
    }
    with Network(allowed, {}, folder, refused.append) as network:
        assert inside(user, network, statuses(*expected)) == list(expected.values())

    assert listed.targets == ["/direct", "/address", "/proxied", "/tunnelled"]
    assert unlisted.targets == []
    others = ["other.test:443", "other.test:80", "wild.test:8443", "a.wild.test:443"]
    assert refused == [f"localhost:{unlisted.port}", *others]


def test_a_command_starts_as_it_would_have_and_its_loopback_is_its_own(user, folder, serve):
    outside = serve()
    del user.env["LANG"]
    script = f"""
        wc -c; echo "[$LC_CTYPE]"; yes | head -1; ls /proc/self/fd | wc -l
        echo mine > page; {sys.executable} -m http.server -b 127.0.0.1 {outside.port} >/dev/null 2>&1 &
        until curl -s localhost:{outside.port}/page; do sleep 0.05; done; kill $!
    """
    with Network([], {}, folder, print) as network, ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda size: inside(user, network, script, os.urandom(size)), (3, 300_000)))

    assert both == [[size, "[]", "y", "4", "mine"] for size in ("3", "300000")]
    assert outside.targets == []


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_traffic_goes_on_through_the_users_proxy_whose_login_stays_outside(user, folder, serve, scheme):
    certificate = make_certificate(user.project / "both.pem", "secure.test")
    large = os.urandom(5_000_000)
    (user.project / "large").write_bytes(large)
    secure = serve({"/large": large}, certificate=certificate)
    proxy = serve(tunnels={"secure.test:443": secure.port}, certificate=scheme == "https" and certificate)
    url = f"{scheme}://me:p%40ss@127.0.0.1:{proxy.port}"
    env = {"HTTPS_PROXY": url, "http_proxy": url, "SSL_CERT_FILE": str(certificate)}
    script = """
        curl -s --cacert both.pem --data-binary @large https://secure.test/large -o fetched
        curl -s -H 'Host: other.test' --data-binary @large http://plain.test/up http://other.test -w '\\n'
        curl -sS https://shut.test 2>&1; env
    """
    with Network(["secure.test", "plain.test", "shut.test"], env, folder, print) as network:
        posted, refusal, _, shut, *variables = inside(user, network, script)

    assert (user.project / "fetched").read_bytes() == large
    assert json.loads(posted) == {"path": "/up", "bytes": len(large)}
    assert "may not reach other.test:80" in refusal
    assert "502" in shut
    assert proxy.targets == ["secure.test:443", "http://plain.test/up", "shut.test:443"]
    assert proxy.requests[1][1]["Host"] == "plain.test"
    login = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert {headers["Proxy-Authorization"] for _, headers in proxy.requests} == {login}
    assert not any("p%40ss" in line for line in variables)


def test_without_a_private_network_the_proxy_is_on_the_loopback_and_serves_one_request(tmp_path, serve):
    upstream = serve()
    env = {"HTTP_PROXY": f"127.0.0.1:{upstream.port}"}

    def ask(text):
        with socket.create_connection(("127.0.0.1", network.ports[0])) as connection:
            connection.sendall(text.encode())
            return connection.makefile("rb").read()

    with Network(["a.test", "localhost:8123"], env, tmp_path, print, is_private=False) as network:
        assert (network.enter, network.ports[1:]) == ((), (8123,))
        assert network.env["HTTPS_PROXY"] == f"http://127.0.0.1:{network.ports[0]}"
        two = ask(
            "".join(f"GET http://{name}/ HTTP/1.1\r\nHost: {name}\r\n\r\n" for name in ("a.test", "b.test"))
        )
        odd = [
            ask(f"{line}\r\nHost: a\r\n\r\n") for line in ("nonsense", "GET / HTTP/1.1", "CONNECT a HTTP/1.1")
        ]

    assert two.count(b"HTTP/1.1 200") == 1
    assert upstream.targets == ["http://a.test/"]
    assert [answer[:12] for answer in odd] == [b"HTTP/1.1 502"] * 3
    with pytest.raises(ConnectionRefusedError):
        ask("")


@pytest.mark.parametrize(
    ("allowed", "address", "reported"),
    [
        (["a.test"], "192.0.2.1", None),
        (["a.test"], "127.0.0.1", "a.test:8080"),
        (["*.test"], "::ffff:127.0.0.9", "a.test:8080"),
        (["a.test", "localhost:9090"], "0.0.0.0", "a.test:8080"),
        (["a.test", "localhost:8080"], "::1", None),
        (["a.test:8080"], "127.0.0.1", None),
        (["a.test:8080"], "169.254.1.1", "169.254.1.1:8080"),
        (["a.test:8080"], "fe80::1", "[fe80::1]:8080"),
    ],
)
def test_what_a_name_resolves_to_is_checked_too(allowed, address, reported):
    refused = []
    gate = Gate(allowed, refused.append, lambda host: ["192.0.2.2", address])
    if reported:
        with pytest.raises(Refused):
            gate.addresses(Host("a.test", 8080))
        assert refused == [reported]
    else:
        assert gate.addresses(Host("a.test", 8080)) == ["192.0.2.2", address]


def test_an_unlisted_name_is_not_looked_up_and_reports_have_a_limit():
    asked, refused = [], []
    gate = Gate(["a.test"], refused.append, asked.append)
    for number in range(150):
        with pytest.raises(Refused):
            gate.addresses(Host(f"secret-{number}.a.test", 443))
    assert (asked, len(refused)) == ([], 100)


def test_no_proxy_names_what_is_reached_directly():
    env = {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": "a.test, .b.test,*.c.test:8443,10.0.0.0/8 fd00::1"}
    direct = ["a.test", "x.a.test", "b.test", "x.b.test", "10.1.2.3", "fd00::1", "localhost"]
    names = [*direct, "xa.test", "x.c.test", "192.0.2.1"]

    assert [name for name in names if not upstream_for(Host(name, 443), "https", env)] == direct
    assert not upstream_for(Host("x.c.test", 8443), "https", env)
    assert not upstream_for(Host("xa.test", 443), "https", env | {"no_proxy": "*"})


def test_a_proxy_that_cannot_be_used_blocks_the_run_and_is_not_passed_by(tmp_path):
    with pytest.raises(Blocked, match="ALL_PROXY") as blocked:
        Network(["a.test"], {"ALL_PROXY": "socks4://me:secret@proxy.test:1080"}, tmp_path, print)
    assert "secret" not in str(blocked.value)
