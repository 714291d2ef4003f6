"""The web server's process. The daemon hands it a listening socket, and it leaves when nobody calls."""

import importlib
import os
import socket
import sys

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from runbell.base.clock import awake_seconds
from runbell.base.home import Home
from runbell.base.processes import end_with_parent

_IDLE_SECONDS = 300


class _Server(uvicorn.Server):
    def __init__(self, site: ASGIApp) -> None:
        self._site, self._open, self._last_call = site, 0, awake_seconds()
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
        is_idle = not self._open and awake_seconds() - self._last_call > _IDLE_SECONDS
        return is_idle or await super().on_tick(counter)

    def leave(self) -> None:
        self.should_exit = True

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._open += 1
        try:
            await self._site({**scope, "is_stopping": lambda: self.should_exit}, receive, send)
        finally:
            self._open, self._last_call = self._open - 1, awake_seconds()


def main(home: str, site: str) -> None:
    if sys.platform == "win32":
        print(os.getpid(), flush=True)
        listener = socket.fromshare(bytes.fromhex(sys.stdin.readline()))
    else:
        listener = socket.socket(fileno=int(sys.stdin.readline()))
    server = _Server(importlib.import_module(f"runbell.web.{site}").build(Home(home)))
    end_with_parent(server.leave)
    server.run([listener])


main(*sys.argv[1:])
