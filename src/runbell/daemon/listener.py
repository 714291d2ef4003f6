"""A listening socket, with a web server behind it only while someone is there.

The server is a child, so that its memory is given back and nothing that it does can hold up a slot.
"""

import logging
import select
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from runbell.base.home import Home
from runbell.base.processes import own_command

_TIMEOUT_SECONDS = 5

log = logging.getLogger(__name__)


class Listener:
    """`site` is a name that `runbell.web` knows. Raises `OSError` if it cannot listen."""

    def __init__(self, home: Home, site: str, host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._socket = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
        self.port: int = self._socket.getsockname()[1]
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{shown}]:{self.port}" if ":" in shown else f"http://{shown}:{self.port}"
        self._command = own_command("runbell.web", str(home.root), site)
        self._closing, self._close = socket.socketpair()
        self._child: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._answer, daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._lock:
            self._close.close()
            child = self._child
        if child and child.stdin:
            child.stdin.close()  # as it also is when the daemon is killed
            self._thread.join(_TIMEOUT_SECONDS)
            child.kill()
        self._thread.join()
        self._socket.close()
        self._closing.close()

    def _answer(self) -> None:
        while self._closing not in select.select([self._socket, self._closing], [], [])[0]:
            try:
                with self._lock:
                    if self._close.fileno() < 0:
                        return
                    self._child = child = self._start_server()
                fault = child.wait() and f"exit code {child.returncode}"
                if child.stdin:
                    child.stdin.close()
            except OSError as error:
                fault = str(error)
            if fault and not select.select([self._closing], [], [], 1)[0]:
                log.error("the web server failed: %s", fault)
                self._turn_away()

    def _start_server(self) -> subprocess.Popen[bytes]:
        number = self._socket.fileno()
        if sys.platform == "win32":
            child = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
            # It says its own id, since in a virtual environment `child` is only Python's launcher.
            if said := child.stdout.readline():
                child.stdin.write(self._socket.share(int(said)).hex().encode() + b"\n")
            child.stdout.close()
        else:
            child = subprocess.Popen(self._command, stdin=subprocess.PIPE, bufsize=0, pass_fds=[number])
            assert child.stdin
            child.stdin.write(b"%d\n" % number)
        return child

    def _turn_away(self) -> None:
        self._socket.setblocking(False)
        with suppress(OSError):
            while True:
                self._socket.accept()[0].close()
