"""A SOCKS5 proxy on loopback. Whatever host is asked for, it connects to that port of this machine."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class _Handler(BaseRequestHandler):
    def read(self, count):
        return self.request.recv(count, socket.MSG_WAITALL)

    def counted(self):
        return self.read(self.read(1)[0])

    def handle(self):
        client, login = self.request, None
        self.read(1)
        has_login = 2 in self.counted()
        client.sendall(bytes([5, 2 * has_login]))
        if has_login:
            self.read(1)
            login = (self.counted().decode(), self.counted().decode())
            client.sendall(b"\1\0")
        host = self.counted().decode() if self.read(4)[3] == 3 else socket.inet_ntoa(self.read(4))
        self.server.asked.append((host, login))
        with (
            socket.create_connection(("127.0.0.1", int.from_bytes(self.read(2)))) as server,
            suppress(OSError),
        ):
            client.sendall(b"\5\0\0\1" + bytes(6))
            other = {server: client, client: server}
            while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                other[source].sendall(data)


@contextmanager
def socks_proxy():
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.daemon_threads, server.asked = True, []
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
