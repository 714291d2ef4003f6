"""A confined run's only way out: a proxy, and the allowed ports of this machine, served by the supervisor."""

import errno
import os
import selectors
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Self

from runbell.run.confinement.gate import Gate
from runbell.run.confinement.upstream import upstream_for
from runbell.task.hosts import Host

# Above the ports that Linux hands out by itself, and none that a test server is likely to ask for.
_PROXY_PORT = 61128
# A run must not use up the supervisor's file descriptors. Further connections wait.
_MOST_CONNECTIONS = 256
_MOST_LISTENERS = 256


class Network:
    """`env` is set inside. `enter` goes before each command in a private network, and needs `folder`.

    Where the run shares the machine's network, as on macOS, it must be held to the loopback's `ports`.
    `on_refused` is called from another thread, once for each `host:port`, and never after the exit.
    """

    def __init__(
        self,
        allowed: Iterable[str],
        env: Mapping[str, str],
        folder: Path,
        on_refused: Callable[[str], None],
        *,
        is_private: bool = sys.platform == "linux",
    ) -> None:
        self._gate = Gate(allowed, self._report)
        self._outer_env, self._folder, self._on_refused = env, folder, on_refused
        self._is_private = is_private
        self._local = [host for host in self._gate.allowed if host.is_loopback and host.port]
        self._connections: set[socket.socket] = set()
        self._changing = threading.Condition()
        self._is_closed = False
        self.enter: tuple[str, ...] = ()
        for host in self._gate.allowed:  # a proxy that cannot be used stops the run here
            upstream_for(host, "http" if host.port == 80 else "https", env)

    def __enter__(self) -> Self:
        ports = sorted({host.port for host in self._local if host.port})
        if self._is_private:
            self._proxy_port = next(port for port in count(_PROXY_PORT) if port not in ports)
            first = self._open_letterbox()
        else:
            first = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
            self._proxy_port = first.getsockname()[1]
        self.ports = (self._proxy_port, *ports)
        self.env = _variables(self._proxy_port, self._local)
        self._stop, stopped = socket.socketpair()
        self._thread = threading.Thread(target=self._listen, args=(first, stopped), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changing:
            self._is_closed = True
            self._changing.notify()
            for connection in self._connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
        with self._stop:
            self._stop.shutdown(socket.SHUT_RDWR)
        self._thread.join()

    def _open_letterbox(self) -> socket.socket:
        """Where `enter.py` leaves the listeners of each new private network."""
        letterbox, name = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), f"network-{os.urandom(4).hex()}"
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            letterbox.bind(f"/proc/self/fd/{folder}/{name}")  # a socket's path may have only 107 bytes
        finally:
            os.close(folder)
        endpoints = [f"127.0.0.1:{self._proxy_port}"]
        endpoints += [f"{address}:{host.port}" for host in self._local for address in _spellings(host)]
        script = str(Path(__file__).with_name("enter.py"))
        listed = ",".join(dict.fromkeys(endpoints))
        self.enter = (sys.executable, "-I", "-S", script, str(self._folder / name), listed)
        return letterbox

    def _listen(self, first: socket.socket, stopped: socket.socket) -> None:
        with ExitStack() as sockets, selectors.DefaultSelector() as selector:

            def watch(each: socket.socket) -> None:
                sockets.enter_context(each).setblocking(False)
                selector.register(each, selectors.EVENT_READ, each)

            watch(first)
            watch(stopped)
            while stopped not in (ready := [key.data for key, _ in selector.select()]):
                for each in ready:
                    if each is first and self._is_private:
                        if listener := _receive_listener(first, len(selector.get_map()) < _MOST_LISTENERS):
                            watch(listener)
                    elif not self._accept(each):
                        selector.unregister(each)

    def _accept(self, listener: socket.socket) -> bool:
        """False once it listens no more."""
        with self._changing:
            self._changing.wait_for(lambda: self._is_closed or len(self._connections) < _MOST_CONNECTIONS)
            try:
                connection, _ = listener.accept()
            except OSError as error:
                return error.errno != errno.EINVAL
            self._connections.add(connection)
        threading.Thread(target=self._serve, args=(connection,), daemon=True).start()
        return True

    def _serve(self, connection: socket.socket) -> None:
        try:
            # Here, since many runs connect to nothing.
            from runbell.run.confinement.proxy import serve_port, serve_proxy

            connection.setblocking(True)
            asked = Host(*connection.getsockname()[:2])
            if asked.port == self._proxy_port:
                serve_proxy(connection, self._gate, self._outer_env)
            elif listed := [host for host in self._local if host.port == asked.port]:
                serve_port(connection, self._gate, asked if asked in listed else listed[0])
        finally:
            with self._changing, connection:
                self._connections.remove(connection)
                self._changing.notify()

    def _report(self, host_port: str) -> None:
        with self._changing:
            if not self._is_closed:
                self._on_refused(host_port)


def _receive_listener(letterbox: socket.socket, has_room: bool) -> socket.socket | None:
    """Anything in the run can write here, so what arrives may be no listener at all."""
    for descriptor in socket.recv_fds(letterbox, 1, 1)[1]:
        os.set_inheritable(descriptor, False)
        try:
            received = socket.socket(fileno=descriptor)
        except OSError:
            os.close(descriptor)
            continue
        is_tcp = received.family in (socket.AF_INET, socket.AF_INET6) and received.type == socket.SOCK_STREAM
        if has_room and is_tcp and received.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            return received
        received.close()
    return None


def _spellings(host: Host) -> list[str]:
    """The addresses at which a program inside may look for that port of this machine."""
    return ["127.0.0.1", "::1", *([host.name] if host.address and host.address.is_loopback else [])]


def _variables(proxy_port: int, local: list[Host]) -> dict[str, str]:
    # The loopback is the run's own, so its test servers are reached directly.
    direct = ["localhost", "127.0.0.1", "::1", "0.0.0.0", *(host.name for host in local)]
    lower = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), f"http://127.0.0.1:{proxy_port}")
    lower["no_proxy"] = ",".join(dict.fromkeys(direct))
    return lower | {name.upper(): value for name, value in lower.items()} | {"NODE_USE_ENV_PROXY": "1"}
