"""A launchd agent."""

import os
import plistlib
from pathlib import Path

from runbell.app.service.manager import Manager, call, try_call
from runbell.app.service.record import Service
from runbell.base.home import Home


class Launchd(Manager):
    title = "launchd"
    if_unreachable = "Log in to the Mac's desktop as this user, and run this again."

    def file_for(self, name: str, home: Home) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"

    def render(self, service: Service) -> bytes:
        return plistlib.dumps(
            {
                "Label": service.name,
                "ProgramArguments": [service.program, *service.arguments],
                "EnvironmentVariables": service.env,
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},  # `runbell stop` stays stopped
                "AbandonProcessGroup": True,  # runs outlive the daemon
                "ProcessType": "Interactive",  # any other has its processor and disk time throttled
                "StandardErrorPath": service.log,  # for a Python that fails before it opens the log
            }
        )

    def reach(self) -> None:
        call("launchctl", "print", _domain())

    def register(self, service: Service) -> None:
        try_call("launchctl", "bootout", _target(service))
        call("launchctl", "enable", _target(service))
        call("launchctl", "bootstrap", _domain(), service.file)

    def unregister(self, service: Service) -> None:
        try_call("launchctl", "bootout", _target(service))
        Path(service.file).unlink(missing_ok=True)

    def start(self, service: Service) -> None:
        call("launchctl", "kickstart", _target(service))

    def is_registered(self, service: Service) -> bool:
        return try_call("launchctl", "print", _target(service)) is not None

    def is_running(self, service: Service) -> bool:
        return "\tpid = " in (try_call("launchctl", "print", _target(service)) or "")

    def logout_advice(self) -> str:
        return "It runs while you are logged in."


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _target(service: Service) -> str:
    return f"{_domain()}/{service.name}"
