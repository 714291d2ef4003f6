"""A private address on the loopback that passes requests on to one server, with a token that is current."""

import asyncio
import secrets
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

import httpx2
from mcp.client.oauth import OAuthError

from runbell.engines.shared.proxies import client_options
from runbell.run.oauth.sign_in import SignIn

_MOST_BYTES = 64 * 1024**2
# These are about one connection or its login, and not about the message.
_NOT_PASSED_ON = {
    *("host", "origin", "connection", "keep-alive", "upgrade", "transfer-encoding", "content-length"),
    *("accept-encoding", "content-encoding", "authorization", "www-authenticate", "set-cookie"),
}


class Relay(ThreadingHTTPServer):
    """`on_token` is told each token before it is used."""

    def __init__(self, sign_in: SignIn, on_token: Callable[[str], None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.path = f"/{secrets.token_urlsafe(24)}"  # other users of the machine can reach the port
        self.url = f"http://127.0.0.1:{self.server_port}{self.path}"
        self._sign_in, self._on_token = sign_in, on_token
        self._client = httpx2.Client(
            **client_options(sign_in.url, sign_in.env),
            follow_redirects=True,
            timeout=httpx2.Timeout(30, read=None),
        )

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
        self._client.close()

    def pass_on(self, method: str, headers: dict[str, str], body: bytes) -> httpx2.Response:
        def send(token: str | None) -> httpx2.Response:
            self._on_token(token or "")
            signed = headers | ({"Authorization": f"Bearer {token}"} if token else {})
            request = self._client.build_request(method, self._sign_in.url, headers=signed, content=body)
            return self._client.send(request, stream=True)

        if (response := send(token := asyncio.run(self._sign_in.token()))).status_code != 401:
            return response
        response.close()
        return send(asyncio.run(self._sign_in.token(rejected=token)))


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not secrets.compare_digest(self.path.encode(), self.server.path.encode()):
            self.send_error(404)
        elif "Transfer-Encoding" in self.headers or not length.isdecimal() or int(length) > _MOST_BYTES:
            self.send_error(411)
        else:
            self._relay(self.rfile.read(int(length)))

    def _relay(self, body: bytes) -> None:
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _NOT_PASSED_ON}
        try:
            response = self.server.pass_on(self.command, headers, body)
        except OAuthError:  # not as a 401, which would have the agent start a sign-in of its own
            self.send_error(502, "The sign-in could not be renewed; use runbell authorize")
        except httpx2.HTTPError as error:
            self.send_error(502, f"The server could not be reached ({type(error).__name__})")
        else:
            self._send_back(response)

    def _send_back(self, response: httpx2.Response) -> None:
        with closing(response), suppress(OSError, httpx2.HTTPError):  # either end may hang up
            self.send_response_only(response.status_code)
            for name, value in response.headers.multi_items():
                if name not in _NOT_PASSED_ON:
                    self.send_header(name, value)
            self.end_headers()
            for piece in response.iter_bytes():
                self.wfile.write(piece)

    do_GET = do_DELETE = do_POST  # noqa: N815

    def log_message(self, *_: object) -> None:
        pass
