"""Servers on this machine's loopback that stand for the outside world."""

import json
import select
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Server(ThreadingHTTPServer):
    """Serves `files` by path, and echoes other requests if it has none.

    It is a proxy too: it answers a full URL itself, and tunnels to the port that `tunnels` has for a host.
    """

    def __init__(self, files=None, tunnels=None, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.tunnels, self.port = files or {}, tunnels or {}, self.server_address[1]
        self.requests = []  # the target and the headers of each
        self.logins = {}  # the Authorization that paths which start so must come with
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def targets(self):
        return [target for target, _ in self.requests]

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = unquote(urlsplit(self.path).path)
        logins = [login for start, login in self.server.logins.items() if path.startswith(start)]
        if logins and self.headers.get("Authorization") not in logins:
            self._answer(401, b"")
        elif self.server.files:
            self._answer(200 if path in self.server.files else 404, self.server.files.get(path, b""))
        else:
            self._answer(200, json.dumps({"path": path, "bytes": len(body)}).encode())

    do_POST = do_HEAD = do_GET  # noqa: N815

    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers))
        self.close_connection = True
        if self.path not in self.server.tunnels:
            return self._answer(407, b"")
        with socket.create_connection(("127.0.0.1", self.server.tunnels[self.path])) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {server: self.connection, self.connection: server}
            while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                other[source].sendall(data)
        return None

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", "text/html" if body.startswith(b"<") else "application/json")
        self.end_headers()
        if body and self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def make_certificate(path, *names):
    """One file with the key, which a client can also trust."""
    alternatives = ",".join(["IP:127.0.0.1", *(f"DNS:{name}" for name in names)])
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", "/CN=test", "-addext", f"subjectAltName={alternatives}", "-keyout", "-"]
    path.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    return path
