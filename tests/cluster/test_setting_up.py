"""Certificates, API keys and the worker's service."""

import select
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest

from tests.service.conftest import analyze, systemd_user  # noqa: F401
from tests.service.systemd import read_unit
from tests.support import is_alive, wait_for

pytestmark = pytest.mark.slow

# In HTTP/2's Huffman code an X is eight bits, so however they are aligned one byte repeats.
KEY = "X" * 64
KEY_SPELLINGS = [bytes([(0xFCFC >> shift) & 0xFF]) * 60 for shift in range(8)]


def make_certificates(machine):
    if not (machine.bin / "openssl").exists():
        machine.install("openssl")

    def issue(name, *flags):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *flags]
        subprocess.run(command, cwd=machine.home, env=machine.env, check=True, capture_output=True)

    issue("ca")
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    issue("server", *signed, "-addext", "subjectAltName=DNS:temporal.test")
    issue("client", *signed)


@contextmanager
def mutual_tls(folder, port, own_port=0):
    """The development server has no TLS, so this stands before it. Gives its port, and what clients sent."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    sent, is_closed = bytearray(), threading.Event()

    class Relay(BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as outer,
                socket.create_connection(("127.0.0.1", port)) as inner,
            ):
                while True:
                    source = select.select([outer, inner], [], [])[0][0]
                    if is_closed.is_set() or not (data := source.recv(65536)):
                        return
                    sent.extend(data * (source is outer))
                    (inner if source is outer else outer).sendall(data)

    class Server(ThreadingTCPServer):
        daemon_threads = allow_reuse_address = True

    with Server(("127.0.0.1", own_port), Relay) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1], sent
        finally:
            is_closed.set()
            server.shutdown()


def test_a_run_crosses_mutual_tls_and_a_client_with_no_certificate_is_told(site):
    owner = site.owner
    make_certificates(owner)
    with mutual_tls(owner.home, site.server.port) as (port, sent):
        trust = {"tls_ca": str(owner.home / "ca.pem"), "tls_server_name": "temporal.test"}
        site.cluster |= {"address": f"127.0.0.1:{port}"} | trust
        owner.configure(cluster=site.cluster)
        owner("start")
        site.cluster |= {
            "tls_cert": str(owner.home / "client.pem"),
            "tls_key": str(owner.home / "client.key"),
        }
        site.add_worker("one")
        wait_for(lambda: owner.json("status")["cluster_error"], "the refusal")
        assert f"127.0.0.1:{port} cannot be used" in owner("doctor", expect=1).stdout

        (owner.home / "env").write_text(f"TEMPORAL_API_KEY={KEY}")
        assert not any(spelling in sent for spelling in KEY_SPELLINGS)
        owner.configure(cluster=site.cluster | {"tls_cert": "client.pem"})
        assert site.run("echo safe")["output"] == "safe\n"
        assert owner.json("status")["cluster_error"] is None
        assert any(spelling in sent for spelling in KEY_SPELLINGS)


def test_renewed_certificates_are_taken_up_without_a_restart(site):
    owner = site.owner
    make_certificates(owner)
    with mutual_tls(owner.home, site.server.port) as (port, _):
        site.add_worker("one")
        files = {"tls_ca": "ca.pem", "tls_cert": "client.pem", "tls_key": "client.key"}
        owner.configure(cluster={"address": f"127.0.0.1:{port}", "tls_server_name": "temporal.test"} | files)
        site.wait_online()
    wait_for(lambda: owner.json("status")["cluster_error"], "the connection to be lost")

    make_certificates(owner)
    with mutual_tls(owner.home, site.server.port, port):
        wait_for(lambda: not owner.json("status")["cluster_error"], "a new connection")
        assert site.run("echo renewed")["output"] == "renewed\n"


def test_a_worker_runs_as_a_service_beside_the_daemons(site, systemd_user, analyze):  # noqa: F811
    user = systemd_user
    assert "cluster.address" in user("worker", "--label", "pool", expect=2).stderr
    user("config", "set", "cluster.address", site.server.address)
    user("config", "set", "worker.engines", "[shell]")

    user("worker", "--label", "pool", "--label", "100% $x", "--name", "box", "--install", "--force")

    unit = user.user_home / ".config/systemd/user/runbell-worker.service"
    assert read_unit(analyze, unit, user.user_home).complaints == ""
    assert user.json("status")["service"] == "none"
    assert "Its service is running" in user("doctor", expect=None).stdout
    assert "already running" in user("worker", "--label", "pool", expect=1).stderr
    assert site.run("echo $HOME", worker='"100% $x"')["output"] == f"{user.user_home}\n"

    pid = int((user.user_home / "runbell-worker.service.pid").read_text())
    assert "Removed the worker's service" in user("uninstall", "--purge", "--yes").stdout
    assert (unit.exists(), is_alive(pid), user.home.exists()) == (False, False, False)
