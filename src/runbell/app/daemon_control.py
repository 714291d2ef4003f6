"""Finding, starting, waking and stopping a home's daemon from outside it."""

import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from runbell import __version__
from runbell.base import doorbell
from runbell.base.environment import RUN_MARKER, inherited
from runbell.base.errors import RunbellError
from runbell.base.home import Home

_PATIENCE_SECONDS = 30


class DaemonInfo(msgspec.Struct, frozen=True):
    pid: int
    version: str
    started_at: float
    search_path: str


def running_daemon(home: Home) -> DaemonInfo | None:
    is_up = _lock_is_held(home) if sys.platform == "win32" else doorbell.has_listener(home.doorbell)
    if is_up:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(home.daemon_info.read_bytes(), type=DaemonInfo)
    return None


def may_autostart() -> bool:
    return os.environ.get("RUNBELL_NO_AUTOSTART", "") in ("", "0") and RUN_MARKER not in os.environ


def wake(home: Home) -> DaemonInfo | None:
    """Tell the daemon that there is work, starting it if that is allowed."""
    doorbell.ring(home.doorbell)
    return start(home) if may_autostart() else running_daemon(home)


def start(home: Home) -> DaemonInfo:
    """Start the daemon unless it is up. An older one is replaced; its runs go on."""
    daemon = running_daemon(home)
    if daemon and _release(daemon.version) >= _release(__version__):
        return daemon
    if RUN_MARKER in os.environ:
        raise RunbellError("A daemon started inside a run would end with it. Use `runbell start` outside.")
    if daemon:
        stop(home)
    from runbell.base.processes import own_command, spawn_detached

    home.create()
    command = own_command("runbell", "--home", str(home.root), "serve")
    child = spawn_detached(command, log=home.daemon_log, env=inherited(os.environ))
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (daemon := running_daemon(home)):
        # A child that lost the lock to another starter exits while the winner is still coming up.
        if time.monotonic() > deadline or (child.poll() is not None and not _lock_is_held(home)):
            last_line = home.daemon_log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise RunbellError(f"The daemon did not start. {home.daemon_log} ends with: {last_line}")
        time.sleep(0.02)
    if daemon.pid != child.pid and sys.platform != "win32":
        # Left waiting for the lock, it would take over when the winner is stopped.
        child.kill()
        child.wait()
    return daemon


def stop(home: Home) -> DaemonInfo | None:
    """Returns the daemon that was stopped. Runs in flight go on."""
    if not (daemon := running_daemon(home)):
        return None
    with suppress(ProcessLookupError):
        os.kill(daemon.pid, signal.SIGTERM)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while running_daemon(home) == daemon or (not running_daemon(home) and _lock_is_held(home)):
        if time.monotonic() > deadline:
            raise RunbellError(f"The daemon (pid {daemon.pid}) has not stopped. Killing it loses nothing.")
        time.sleep(0.02)
    return daemon


@contextmanager
def daemon_held_off(home: Home) -> Iterator[None]:
    """Hold the daemon's lock. One that was running is started again afterwards, as this version."""
    from filelock import FileLock, Timeout

    if RUN_MARKER in os.environ:
        raise RunbellError("Runbell was upgraded. Run `runbell start` outside a run to finish that.")
    stopped = stop(home)
    try:
        with FileLock(home.daemon_lock, timeout=_PATIENCE_SECONDS):
            yield
    except Timeout:
        raise RunbellError("Another Runbell is upgrading this home. Try again in a moment.") from None
    if stopped:
        start(home)


def _lock_is_held(home: Home) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(home.daemon_lock, timeout=0):
            return False
    except Timeout:
        return True


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
