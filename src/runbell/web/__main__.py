"""The web server's process. The daemon hands it a listening socket, and it leaves when nobody calls."""

import importlib
import os
import socket
import sys
import threading
import time

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from runbell.base.home import Home

_IDLE_SECONDS = 300


class _Server(uvicorn.Server):
    def __init__(self, site: ASGIApp) -> None:
        self._site, self._open, self._last_call = site, 0, time.monotonic()
        super().__init__(
            uvicorn.Config(
                self._answer,
                access_log=False,  # a sign-in link is a secret
                server_header=False,
                proxy_headers=False,
                timeout_graceful_shutdown=2,
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_level="error",
            )
        )

    async def on_tick(self, counter: int) -> bool:
        is_idle = not self._open and time.monotonic() - self._last_call > _IDLE_SECONDS
        return is_idle or await super().on_tick(counter)

    def leave_with_daemon(self) -> None:
        os.read(sys.stdin.fileno(), 1)
        self.should_exit = True

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._open += 1
        try:
            await self._site({**scope, "is_stopping": lambda: self.should_exit}, receive, send)
        finally:
            self._open, self._last_call = self._open - 1, time.monotonic()


def main(home: str, site: str) -> None:
    handed = sys.stdin.buffer.readline().decode()
    if sys.platform == "win32":
        listener = socket.fromshare(bytes.fromhex(handed))
    else:
        listener = socket.socket(fileno=int(handed))
    server = _Server(importlib.import_module(f"runbell.web.{site}").build(Home(home)))
    threading.Thread(target=server.leave_with_daemon, daemon=True).start()
    server.run([listener])


main(*sys.argv[1:])
