"""Which service manager this system has."""

import sys

from runbell.app.service.launchd import Launchd
from runbell.app.service.manager import Manager
from runbell.app.service.systemd import Systemd
from runbell.app.service.windows import TaskScheduler


def system_manager() -> Manager:

    managers: dict[str, type[Manager]] = {"darwin": Launchd, "win32": TaskScheduler}
    return managers.get(sys.platform, Systemd)()
