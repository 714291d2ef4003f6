"""The daemon, and the service that starts it."""

import os
from collections.abc import Iterator

from runbell import __version__
from runbell.app import daemon_control
from runbell.app.service.environment import keys_only_in_shell
from runbell.app.service.manager import ManagerError
from runbell.app.service.record import installed_service
from runbell.app.service.systems import system_manager
from runbell.app.setup.doctor.finding import Finding
from runbell.app.views.health import why_held_up
from runbell.base.errors import BadInput
from runbell.base.home import Home

_INSTALL = "Use `runbell service install`."


def check_daemon(home: Home, *, has_work: bool) -> Iterator[Finding]:
    if not (daemon := daemon_control.running_daemon(home)):
        message = "Not running, so nothing will start." if has_work else "Not running."
        yield Finding("error" if has_work else "note", "daemon", message, "Use `runbell start`.")
        return
    if daemon_control.is_older(daemon.version):
        message = f"Version {daemon.version} is running, older than this command's {__version__}."
        yield Finding("error", "daemon", message, "`runbell start` replaces it. Runs in flight go on.")
    else:
        yield Finding("ok", "daemon", f"Running (pid {daemon.pid}, version {daemon.version}).")
    if cause := why_held_up(home):
        fix = f"Remove that cause; the daemon keeps trying. {home.daemon_log} has more."
        yield Finding("error", "daemon", f"Scheduling is held up: {cause}", fix)


def check_service(home: Home) -> Iterator[Finding]:
    if not (service := installed_service(home)):
        yield Finding("note", "service", "None, so nothing will start tasks after a reboot.", _INSTALL)
        return
    if gone := service.missing_file():
        yield Finding("error", "service", f"It cannot start: {gone} is gone.", _INSTALL)
        return
    if not daemon_control.can_serve(service):
        message = f"It starts an older or broken copy of Runbell, in {service.package}."
        yield Finding("error", "service", message, _INSTALL)
        return
    manager = system_manager()
    try:
        manager.reach()
    except ManagerError as error:
        yield Finding(
            "error", "service", f"{manager.title} cannot be reached. {error}", manager.if_unreachable
        )
        return
    if not manager.is_registered(service):
        yield Finding("error", "service", f"{manager.title} will not start it at login.", _INSTALL)
    elif daemon_control.running_daemon(home) and not manager.is_running(service):
        message = "The daemon was started outside it, so it has other variables and is not restarted."
        yield Finding("note", "service", message, "Use `runbell stop`, then `runbell start`.")
    else:
        yield Finding("ok", "service", f"Installed as {service.file}.", manager.logout_advice())
    try:
        keys = keys_only_in_shell(home, os.environ)
    except BadInput:
        return  # reported with the env file
    if keys:
        message = f"Only this shell has {', '.join(keys)}; the service's runs do not."
        yield Finding("note", "service", message, "If they need them: `runbell service install --save-keys`.")
