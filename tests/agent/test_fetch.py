"""Names are looked up by a stand-in, and the only server is this module's own, on loopback."""

import asyncio
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from runbell.agent.rules import Refused
from runbell.agent.tools import web
from runbell.base.errors import RunbellError


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.headers["Host"].partition(":")[0], self.path))
        port = self.server.server_port
        target = {"/moved": "/page", "/inward": f"http://inner.test:{port}/page", "/loop": "/loop"}.get(
            self.path
        )
        self.send_response(302 if target else 404 if self.path == "/absent" else 200)
        self.send_header("Location", target or "")
        kinds = {"/page": "text/html; charset=latin-1", "/image": "image/png"}
        self.send_header("Content-Type", kinds.get(self.path, "text/plain"))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write("<script>code()</script><h1>Héron</h1>".encode("latin-1"))
            while self.path == "/endless":
                self.wfile.write(b"x" * 65536)
            while self.path == "/drip" and not self.server.closing.wait(0.05):
                self.wfile.write(b"x")

    def log_message(self, *_):
        pass


@pytest.fixture
def site(rules):
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        server.asked, server.closing = [], threading.Event()

        def fetch(path, *, tools=None, resolve=lambda _: ["127.0.0.1"], offset=0):
            stated = rules("full", tools={"fetch_private": "allow"} if tools is None else tools)
            url = f"http://outer.test:{server.server_port}{path}" if path.startswith("/") else path
            return asyncio.run(web.Fetching(stated, resolve).fetch_url(url, offset))

        server.fetch = fetch
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


NOT_PUBLIC = (
    "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 ::1 :: fe80::1 "
    "fd00::1 fec0::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a01:203 2002:a01:203::1"
)


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public(address):
    assert not web.is_public(address)


def test_addresses_that_are_public():
    assert all(map(web.is_public, ("93.184.216.34", "2606:4700::1", "64:ff9b::5db8:d822")))


@pytest.mark.parametrize("tools", [{}, {"*": "allow"}, {"fetch_url": "allow"}])
def test_loopback_is_refused_unless_allowed_by_name(site, tools):
    with pytest.raises(Refused) as refused:
        site.fetch("/page", tools=tools)
    assert (site.asked, "fetch_private" in refused.value.refusal.why) == ([], True)


def test_a_page_comes_as_markdown_from_the_address_that_was_judged(site):
    assert site.fetch("/moved").strip() == "# Héron"
    assert site.asked == [("outer.test", "/moved"), ("outer.test", "/page")]


def test_every_redirect_is_judged(site, monkeypatch):
    # The one server stands for a public host at 127.0.0.1, and for a private one under its IPv6 spelling.
    monkeypatch.setattr(web, "is_public", lambda address: address == "127.0.0.1")
    addresses = {"outer.test": ["127.0.0.1"], "inner.test": ["127.0.0.1", "::ffff:127.0.0.1"]}
    with pytest.raises(Refused):
        site.fetch("/inward", tools={}, resolve=addresses.get)
    assert site.asked == [("outer.test", "/inward")]


def test_an_endless_page_is_cut_off(site):
    assert site.fetch("/endless", offset=web.MAX_BYTES) == "\n[Cut off at 2 MB]"


@pytest.mark.parametrize(
    ("path", "told"),
    [("/loop", "redirects"), ("/absent", "404"), ("/image", "only text"), ("file:///notes.txt", "no http")],
)
def test_what_cannot_be_fetched_is_told(site, path, told):
    with pytest.raises(RunbellError, match=told):
        site.fetch(path)


def test_a_dripping_page_is_given_up(site, monkeypatch):
    monkeypatch.setattr(web, "MAX_SECONDS", 0.5)
    with pytest.raises(RunbellError, match="not whole"):
        site.fetch("/drip")
