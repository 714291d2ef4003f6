"""Installing and removing a home's service."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import runbell
from runbell.app import daemon_control
from runbell.app.daemon_control import DaemonInfo
from runbell.app.edits.authority import permit_administration
from runbell.app.service.environment import recorded_variables
from runbell.app.service.location import cache_holding
from runbell.app.service.manager import Manager, ManagerError
from runbell.app.service.record import Service, installed_service, record_path, save_record
from runbell.base.errors import BadInput, RunbellError
from runbell.base.files import write_atomically
from runbell.base.home import Home

_UNWRITABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


def is_default_home(home: Home) -> bool:
    return home.root == Home("~/.runbell").root


def describe(home: Home, manager: Manager) -> Service:
    """The service that this installation and this shell make for the home."""
    name = "runbell" if is_default_home(home) else f"runbell-{home.fingerprint}"
    return Service(
        name=name,
        home=str(home.root),
        file=str(manager.file_for(name, home)),
        program=sys.executable,
        package=runbell.__path__[0],
        env=recorded_variables(os.environ),
        work_folders=str(home.work_folders),
    )


def plan(home: Home, manager: Manager, *, allow_cache: bool) -> Service:
    """Make every check that changes nothing."""
    permit_administration(home)
    service = describe(home, manager)
    paths = {"The home's path": service.home, "Python's path": service.program}
    for what, text in (paths | service.env).items():
        if _UNWRITABLE.search(text):
            raise BadInput(f"{what} holds a control character or is not UTF-8. Correct it, and try again.")
    if not allow_cache and (cache := cache_holding(Path(sys.prefix), Path(service.package))):
        raise RunbellError(
            f"This copy of Runbell is in {cache}, which may be cleaned, and the service would break with it. "
            "Install it with `uv tool install` or `pipx install` and run this from there, or add --force."
        )
    try:
        manager.reach()
    except ManagerError as error:
        raise RunbellError(
            f"{manager.title} cannot be reached, so nothing was changed. {error} {manager.if_unreachable}"
        ) from None
    return service


def install(home: Home, manager: Manager, service: Service) -> DaemonInfo:
    """The service takes over from any daemon. If it cannot, things are put back as they were."""
    earlier = installed_service(home)
    stopped = daemon_control.stop(home)
    try:
        if earlier and earlier.file != service.file:
            manager.unregister(earlier)
        register(home, manager, service)
        return daemon_control.start_service(home, service)
    except BaseException as error:
        with suppress(RunbellError, OSError):
            _put_back(home, manager, service, earlier)
        if stopped:
            with suppress(RunbellError):
                daemon_control.start(home)
        if isinstance(error, RunbellError):
            kept = " The earlier one was kept." if earlier and manager.is_registered(earlier) else ""
            raise RunbellError(f"The service was not installed.{kept} {error}") from None
        raise


def uninstall(home: Home, manager: Manager) -> Service | None:
    """Returns the service that was removed. Its daemon stops, and runs in flight go on."""
    permit_administration(home)
    recorded = installed_service(home)
    service = recorded or describe(home, manager)
    # The record goes with a home that is deleted by hand; the service does not.
    if not recorded and not os.path.lexists(service.file):
        return None
    if manager.is_running(service):
        daemon_control.stop(home)
    manager.unregister(service)
    record_path(home).unlink(missing_ok=True)
    return service


def register(home: Home, manager: Manager, service: Service) -> None:
    file = Path(service.file)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, manager.render(service), mode=0o644)
    save_record(home, service)
    manager.register(service)


def _put_back(home: Home, manager: Manager, failed: Service, earlier: Service | None) -> None:
    # The same file is only written back: a manager that has just refused may not register it again.
    if not earlier or earlier.file != failed.file:
        record_path(home).unlink(missing_ok=True)
        manager.unregister(failed)
    if earlier:
        register(home, manager, earlier)
