"""The ways in which a supervisor is started. Launching twice is harmless."""

import os
import select
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

import runbell
from runbell.base.clock import awake_seconds
from runbell.base.files import stamp
from runbell.base.processes import own_command, spawn_detached
from runbell.run.folder import RunFolder

GATED, AT_ONCE = b"g", b"o"
_IDLE_SECONDS = 15
_TIMEOUT_SECONDS = 5


def launch(folder: RunFolder, env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """Start a detached supervisor for the spec in `folder`, in an interpreter of its own."""
    return spawn_detached(own_command("runbell.run", str(folder.path)), log=folder.supervisor_log, env=env)


class Fork:
    """The daemon's line to a forked supervisor. It ends when that does."""

    def __init__(self, line: socket.socket) -> None:
        self._line = line

    def open_gate(self, others: int = 0) -> None:
        """`others` is only accepted, for programs that still give it."""
        with suppress(OSError):
            self._line.send(b"!")

    def close(self) -> None:
        """One that still waits at its gate then leaves without starting."""
        self._line.close()

    def poll(self) -> int | None:
        """As a `Popen` answers, but with no exit code to tell."""
        watch = select.poll()
        watch.register(self._line, select.POLLIN)
        if not watch.poll(0):
            return None
        self.close()
        return 0


class ForkServer:
    """The daemon's end of `forking.py`, which lives only while runs are near."""

    def __init__(self) -> None:
        self._requests: socket.socket | None = None
        self._processes: list[subprocess.Popen[bytes]] = []
        self._used_at, self._release = 0.0, ""

    def warm(self) -> socket.socket:
        # After an upgrade on disk, its forks would load the rest of their code from another version.
        if self._release != (release := stamp(runbell.__file__)):
            self.close()
        self._used_at, self._release = awake_seconds(), release
        if not self._requests:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            ours.settimeout(_TIMEOUT_SECONDS)
            with theirs:
                command = own_command("runbell.run.forking")
                self._processes.append(
                    subprocess.Popen(command, stdin=theirs.fileno(), cwd="/", start_new_session=True)
                )
            self._requests = ours
        return self._requests

    def fork(self, folder: RunFolder, *, gated: bool) -> Fork | None:
        """None if it cannot be asked, as when it was killed. The next call starts another."""
        try:
            ours, theirs = socket.socketpair()
            with theirs:
                message = (GATED if gated else AT_ONCE) + os.fsencode(folder.path)
                socket.send_fds(self.warm(), [message], [theirs.fileno()])
        except OSError:
            self.close()
            return None
        return Fork(ours)

    def tidy(self) -> None:
        if awake_seconds() - self._used_at > _IDLE_SECONDS:
            self.close()
        self._processes = [each for each in self._processes if each.poll() is None]

    def close(self) -> None:
        requests, self._requests = self._requests, None
        if requests:
            requests.close()


def fork_server() -> ForkServer | None:
    """Only on Linux: elsewhere a fork without an exec is unsafe."""
    return ForkServer() if sys.platform == "linux" else None


def launch_soonest(folder: RunFolder, forks: ForkServer | None) -> subprocess.Popen[bytes] | Fork:
    return (forks and forks.fork(folder, gated=False)) or launch(folder)
