"""One connection from a confined run: an HTTP proxy's request, or a port that is passed on."""

import selectors
import socket
import ssl
from collections.abc import Iterable, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import h11

from runbell.engines.protocol import Blocked
from runbell.run.confinement.gate import Gate, Refused
from runbell.run.confinement.upstream import upstream_for
from runbell.task.hosts import Host, host_of_url, parse_host

_PIECE = 256 * 1024
_ONE_HOP = (b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade", b"expect")

Headers = list[tuple[bytes, bytes]]


class _Peer:
    """One side of an exchange in HTTP/1.1."""

    def __init__(self, connection: socket.socket, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.socket, self.http = connection, h11.Connection(role, _PIECE)
        connection.settimeout(None)  # a model may think for long, and the run has its own limits

    def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(self.socket.recv(_PIECE))
        return event

    def send(self, event: h11.Event) -> None:
        self.socket.sendall(self.http.send(event) or b"")

    def response(self) -> h11.Response:
        while isinstance(event := self.receive(), h11.InformationalResponse):
            pass
        if not isinstance(event, h11.Response):
            raise OSError("it did not answer")
        return event

    def pass_body_to(self, other: "_Peer") -> None:
        while isinstance(event := self.receive(), h11.Data):
            other.send(h11.Data(event.data))
        other.send(h11.EndOfMessage())


def serve_proxy(connection: socket.socket, gate: Gate, env: Mapping[str, str]) -> None:
    """One request only, so that no second one follows it unchecked."""
    client = _Peer(connection, h11.SERVER)
    try:
        if isinstance(request := client.receive(), h11.Request):
            (_tunnel if request.method == b"CONNECT" else _forward)(client, request, gate, env)
    except Refused as refusal:
        _answer(client, 403, "Not in allow_hosts", str(refusal))
    except (OSError, UnicodeError, h11.ProtocolError, Blocked) as error:
        _answer(client, 502, "Bad Gateway", f"Runbell's proxy could not pass this on: {error}")


def serve_port(connection: socket.socket, gate: Gate, host: Host) -> None:
    with suppress(OSError, Refused), gate.connect(host) as server:
        _relay(connection, server)


def _tunnel(client: _Peer, request: h11.Request, gate: Gate, env: Mapping[str, str]) -> None:
    host = _checked(parse_host(request.target.decode()), gate)
    client.receive()  # the request's end
    # Node tunnels plain HTTP too.
    upstream = upstream_for(host, "http" if host.port == 80 else "https", env)
    with upstream.connect(host) if upstream else gate.connect(host) as connection:
        early = b""
        if upstream and not upstream.is_socks:
            server, target = _Peer(connection, h11.CLIENT), str(host).encode()
            headers = [(b"Host", target), *upstream.headers]
            server.send(h11.Request(method="CONNECT", target=target, headers=headers))
            server.send(h11.EndOfMessage())
            if (status := server.response().status_code) // 100 != 2:
                said = f"The proxy at {upstream.host} answered {status}"
                return _answer(client, 502, said, f"{said} for {host}.")
            early = server.http.trailing_data[0]
        client.socket.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n" + early)
        with suppress(OSError):
            connection.sendall(client.http.trailing_data[0])
            _relay(client.socket, connection)
    return None


def _forward(client: _Peer, request: h11.Request, gate: Gate, env: Mapping[str, str]) -> None:
    url = request.target.decode()
    host = _checked(host_of_url(url), gate)
    parts = urlsplit(url)
    if parts.scheme != "http":
        raise OSError(f"{parts.scheme} needs CONNECT")
    # Written afresh, so that the next hop reads the same host as was checked.
    authority = str(host).removesuffix(":80")
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    headers = [(b"Host", authority.encode()), *_passed_on(request.headers.raw_items(), b"host")]
    if (upstream := upstream_for(host, "http", env)) and not upstream.is_socks:
        target, headers = f"http://{authority}{target}", [*headers, *upstream.headers]
    with upstream.connect(host) if upstream else gate.connect(host) as connection:
        server = _Peer(connection, h11.CLIENT)
        server.send(h11.Request(method=request.method, target=target, headers=headers))
        if client.http.they_are_waiting_for_100_continue:
            client.send(h11.InformationalResponse(status_code=100, headers=[]))
        client.pass_body_to(server)
        response = server.response()
        headers = _passed_on(response.headers.raw_items())
        client.send(h11.Response(status_code=response.status_code, reason=response.reason, headers=headers))
        server.pass_body_to(client)


def _checked(host: Host | None, gate: Gate) -> Host:
    if not host or not host.port or "*" in host.name:
        raise OSError("the request names no host and port")
    gate.check_name(host)
    return host


def _passed_on(headers: Iterable[tuple[bytes, bytes]], *dropped: bytes) -> Headers:
    found = list(headers)
    if any(name.lower() == b"transfer-encoding" for name, _ in found):
        dropped += (b"content-length",)  # or the next hop might find the body's end elsewhere
    kept = [(name, value) for name, value in found if name.lower() not in (*_ONE_HOP, *dropped)]
    return [*kept, (b"Connection", b"close")]


def _answer(client: _Peer, status: int, reason: str, text: str) -> None:
    body = f"{text}\n".encode()
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body))), ("Connection", "close")]
    with suppress(OSError, h11.ProtocolError):  # it has left, or has had part of an answer
        client.send(h11.Response(status_code=status, reason=reason, headers=headers))
        client.send(h11.Data(body))


def _relay(first: socket.socket, second: socket.socket) -> None:
    """Until both have finished. One thread does both directions, as a TLS socket cannot be shared."""
    other = {first: second, second: first}
    owed = dict.fromkeys(other, b"")
    sending = set(other)
    for each in other:
        each.setblocking(False)
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while sending or any(owed.values()):
        with selectors.PollSelector() as selector:
            for each in other:
                events = selectors.EVENT_READ if each in sending and not owed[other[each]] else 0
                if events := events | (selectors.EVENT_WRITE if owed[each] else 0):
                    selector.register(each, events)
            selector.select()
        for source, sink in other.items():
            with suppress(BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                if source in sending and not owed[sink]:
                    owed[sink] = source.recv(_PIECE)
                    if not owed[sink]:
                        sending.remove(source)
                        socket.socket.shutdown(sink, socket.SHUT_WR)  # TLS's own would stop decrypting
                if owed[sink]:
                    owed[sink] = owed[sink][sink.send(owed[sink]) :]
