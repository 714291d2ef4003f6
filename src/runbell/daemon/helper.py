"""A child process that the daemon starts when there is work for it."""

import subprocess

from runbell.base.clock import awake_seconds
from runbell.base.home import Home
from runbell.base.processes import own_command

_AFTER_A_CRASH_SECONDS = 5


class Helper:
    """Its standard input closes when the daemon ends, however that happens."""

    def __init__(self, home: Home, module: str) -> None:
        self._command = own_command(module, str(home.root))
        self._child: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0

    def is_running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def ensure(self) -> None:
        if self.is_running():
            return
        has_crashed = self._child and self._child.returncode
        if has_crashed and awake_seconds() - self._started_at < _AFTER_A_CRASH_SECONDS:
            return
        self.release()
        self._child = subprocess.Popen(self._command, stdin=subprocess.PIPE)
        self._started_at = awake_seconds()

    def release(self) -> None:
        if self._child and self._child.stdin:
            self._child.stdin.close()
