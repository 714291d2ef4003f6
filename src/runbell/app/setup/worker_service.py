"""A worker as a service, beside any that runs the home's daemon."""

import os
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from runbell.app.edits.authority import permit_administration
from runbell.app.service.manager import Manager
from runbell.app.service.record import Service, installed_service, record_path
from runbell.app.setup import daemon_service
from runbell.base.clock import awake_seconds
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.cluster.identity import Identity, cluster_folder, worker_lock

_TIMEOUT_SECONDS = 30


def log_of(home: Home) -> Path:
    return cluster_folder(home) / "worker.log"


def installed(home: Home) -> Service | None:
    return installed_service(home, of_worker=True)


def install(home: Home, manager: Manager, identity: Identity, *, allow_cache: bool) -> Service:
    """In place of any earlier one."""
    planned = daemon_service.plan(home, manager, allow_cache=allow_cache)
    service = replace(_for_worker(planned, home, manager), worker=identity.arguments)
    had_one = uninstall(home, manager)
    try:
        with worker_lock(home, timeout=_TIMEOUT_SECONDS if had_one else 0):
            daemon_service.register(home, manager, service)
        manager.start(service)
        _wait_until_up(home, manager, service)
    except RunbellError as error:
        with suppress(RunbellError, OSError):
            uninstall(home, manager)
        raise RunbellError(f"The worker was not installed. {error}") from None
    return service


def uninstall(home: Home, manager: Manager) -> Service | None:
    permit_administration(home)
    recorded = installed(home)
    service = recorded or _for_worker(daemon_service.describe(home, manager), home, manager)
    if not recorded and not os.path.lexists(service.file):
        return None
    manager.unregister(service)
    record_path(home, of_worker=True).unlink(missing_ok=True)
    return service


def require_stopped(home: Home) -> None:
    """Waits a little, for one whose service has just been removed."""
    if (home.root / "cluster").is_dir():
        with worker_lock(home, timeout=10):
            pass


def _for_worker(daemons: Service, home: Home, manager: Manager) -> Service:
    name = f"{daemons.name}-worker"
    return replace(daemons, name=name, file=str(manager.file_for(name, home)))


def _wait_until_up(home: Home, manager: Manager, service: Service) -> None:
    deadline = awake_seconds() + _TIMEOUT_SECONDS
    while awake_seconds() < deadline:
        time.sleep(0.25)
        has_ended = not manager.is_running(service)
        try:
            with worker_lock(home, timeout=0):
                if has_ended:
                    break
        except RunbellError:  # it holds its lock
            return
    raise RunbellError(f"It did not start. See {log_of(home)}.")
