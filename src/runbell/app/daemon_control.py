"""Finding, starting, waking and stopping a home's daemon from outside it."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import msgspec

from runbell import __version__
from runbell.app.service.record import Service, installed_service
from runbell.base import doorbell
from runbell.base.clock import awake_seconds
from runbell.base.environment import RUN_MARKER, inherited
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.store.database import NeedsMigration, open_database, verify

NOT_RUNNING = "The daemon is not running, so nothing will start. Use `runbell start`."
MAY_NOT_START = "The daemon is not running and may not be started from here. Use `runbell start`."
_TIMEOUT_SECONDS = 30
_REPAIR_SECONDS = 5
_ASK_MANAGER_EVERY_SECONDS = 1


class DaemonInfo(msgspec.Struct, frozen=True):
    pid: int
    version: str
    started_at: float
    search_path: str
    url: str | None = None
    web_error: str | None = None  # why there is no `url`
    hooks_url: str | None = None
    key_names: list[str] | None = None  # of the API keys in its environment


def running_daemon(home: Home) -> DaemonInfo | None:
    if sys.platform == "win32":
        daemon = announced(home) if _lock_is_held(home) else None
        return daemon if daemon and _is_alive(daemon) else None
    deadline = awake_seconds() + _REPAIR_SECONDS
    while doorbell.has_listener(home.doorbell):
        if (daemon := announced(home)) or awake_seconds() > deadline:
            return daemon
        doorbell.ring(home.doorbell)  # it then writes the file anew
        time.sleep(0.05)
    return None


def announced(home: Home) -> DaemonInfo | None:
    """What the last daemon said of itself, unless that is lost or damaged."""
    # Windows denies access to a file at the moment when it is replaced.
    with suppress(FileNotFoundError, PermissionError, ValueError):
        return msgspec.json.decode(home.daemon_info.read_bytes(), type=DaemonInfo)
    return None


def _is_alive(daemon: DaemonInfo) -> bool:
    """A new daemon has the lock before it says who it is, and the last one's id may be in use again."""
    import psutil

    with suppress(psutil.Error):
        return psutil.Process(daemon.pid).create_time() <= daemon.started_at + 1
    return False


def _is_my_parent(daemon: DaemonInfo) -> bool:
    if sys.platform == "win32":
        import psutil

        # In a virtual environment, Python's launcher stands between.
        return daemon.pid in [each.pid for each in psutil.Process().parents()[:2]]
    return daemon.pid == os.getppid()


def may_autostart() -> bool:
    return os.environ.get("RUNBELL_NO_AUTOSTART", "") in ("", "0") and RUN_MARKER not in os.environ


def wake(home: Home) -> DaemonInfo | None:
    """Tell the daemon that there is work, starting it if that is allowed."""
    doorbell.ring(home.doorbell)
    return start(home) if may_autostart() else running_daemon(home)


def start(home: Home) -> DaemonInfo:
    """Start the daemon unless it is up. An older one is replaced; its runs go on."""
    daemon = running_daemon(home)
    if daemon and not is_older(daemon.version):
        return daemon
    if RUN_MARKER in os.environ:
        raise RunbellError("A daemon started inside a run would end with it. Use `runbell start` outside.")
    if daemon:
        _check_database(home)
        stop(home)
    if (service := installed_service(home)) and can_serve(service):
        # Tasks matter more than who starts them. `doctor` tells of a daemon outside its service.
        with suppress(RunbellError):
            return start_service(home, service)
    return _spawn(home)


def _check_database(home: Home) -> None:
    """A daemon that works with it must not give way to one that cannot."""
    with suppress(NeedsMigration), closing(open_database(home.database)) as db:
        verify(db, home.database)


def can_serve(service: Service) -> bool:
    """Whether the service's copy of Runbell runs, and is not older than this one."""
    if service.missing_file():
        return False
    if service.is_this_installation:
        return True
    import subprocess

    try:
        command = [service.program, "-P", "-m", "runbell", "--version"]
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | service.env
        version = subprocess.check_output(
            command, env=env, stderr=subprocess.DEVNULL, text=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return not is_older(version.removeprefix("runbell ").strip())


def start_service(home: Home, service: Service) -> DaemonInfo:
    from runbell.app.service.systems import system_manager

    manager = system_manager()
    # Twice: a manager that has not yet seen the last daemon exit takes the first request as met.
    for _ in range(2):
        manager.start(service)
        asked = began = awake_seconds()
        while not (daemon := running_daemon(home)) and awake_seconds() - began < _TIMEOUT_SECONDS:
            if awake_seconds() - asked > _ASK_MANAGER_EVERY_SECONDS:
                if not manager.is_running(service):
                    break
                asked = awake_seconds()
            time.sleep(0.02)
        if daemon:
            return daemon
    raise _did_not_start(home)


def _spawn(home: Home) -> DaemonInfo:
    from runbell.base.processes import own_command, spawn_detached

    home.create()
    command = own_command("runbell", "--home", str(home.root), "serve")
    child = spawn_detached(command, log=home.daemon_log, env=inherited(os.environ))
    deadline = awake_seconds() + _TIMEOUT_SECONDS
    while not (daemon := running_daemon(home)):
        # A child that lost the lock to another starter exits while the winner is still coming up.
        if awake_seconds() > deadline or (child.poll() is not None and not _lock_is_held(home)):
            raise _did_not_start(home)
        time.sleep(0.02)
    if daemon.pid != child.pid and sys.platform != "win32":
        # Left waiting for the lock, it would take over when the winner is stopped.
        child.kill()
        child.wait()
    return daemon


def _did_not_start(home: Home) -> RunbellError:
    log = home.daemon_log.read_text("utf-8", errors="replace") if home.daemon_log.exists() else ""
    last_line = log.strip().rpartition("\n")[2]
    ending = f"ends with: {last_line}" if last_line else "is empty."
    return RunbellError(f"The daemon did not start. {home.daemon_log} {ending}")


def stop(home: Home) -> DaemonInfo | None:
    """Returns the daemon that was stopped. Runs in flight go on."""
    if not (daemon := running_daemon(home)):
        return None
    with suppress(ProcessLookupError):
        os.kill(daemon.pid, signal.SIGTERM)
    deadline = awake_seconds() + _TIMEOUT_SECONDS
    while running_daemon(home) == daemon or (not running_daemon(home) and _lock_is_held(home)):
        if awake_seconds() > deadline:
            raise RunbellError(f"The daemon (pid {daemon.pid}) has not stopped. Killing it loses nothing.")
        time.sleep(0.02)
    return daemon


@contextmanager
def daemon_held_off(home: Home) -> Iterator[None]:
    """Hold the daemon's lock. One that was running is started again afterwards, as this version."""
    from filelock import FileLock, Timeout

    if RUN_MARKER in os.environ:
        raise RunbellError("Runbell was upgraded. Run `runbell start` outside a run to finish that.")
    if (daemon := running_daemon(home)) and _is_my_parent(daemon):
        from runbell.base.processes import own_command, spawn_detached

        # A child of the daemon would end with it, before it could start the new one.
        command = own_command("runbell", "--home", str(home.root), "start")
        spawn_detached(command, log=home.daemon_log, env=inherited(os.environ))
        raise RunbellError("Runbell is being upgraded. Try again in a moment.")
    lock, stopped = FileLock(home.daemon_lock), None
    deadline = awake_seconds() + _TIMEOUT_SECONDS
    # Again and again: another command that is upgrading may start a daemon before the lock is ours.
    while not lock.is_locked:
        if awake_seconds() > deadline:
            raise RunbellError("Another Runbell is upgrading this home. Try again in a moment.")
        stopped = stop(home) or stopped
        with suppress(Timeout):
            lock.acquire(timeout=0.2)
    try:
        yield
    finally:
        lock.release()
    if stopped:
        start(home)


def is_older(version: str) -> bool:
    if version == __version__:
        return False
    from packaging.version import InvalidVersion, Version

    with suppress(InvalidVersion):
        return Version(version) < Version(__version__)
    return True


def _lock_is_held(home: Home) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(home.daemon_lock, timeout=0):
            return False
    except Timeout:
        return True
