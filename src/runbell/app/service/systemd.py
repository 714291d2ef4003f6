"""A systemd user unit."""

import os
import re
import shutil
from pathlib import Path

from runbell.app.service.manager import Manager, call, try_call
from runbell.app.service.record import Service
from runbell.base.home import Home

_SYSTEMCTL = ("systemctl", "--user")
_UNIT = """\
# Written by `runbell service install`, which replaces it.
[Unit]
Description={title}
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{environment}
# `runbell stop` is a clean exit, and stays stopped.
Restart=on-failure
RestartSec=10
# Runs outlive the daemon, and one that exhausts memory does not take the daemon with it.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
"""


class Systemd(Manager):
    title = "systemd"
    if_unreachable = (
        "Run this in a login session of your own, not under su or sudo. "
        "Without systemd, have your init system or container run `runbell serve`."
    )

    def file_for(self, name: str, home: Home) -> Path:
        config = os.environ.get("XDG_CONFIG_HOME", "")
        folder = Path(config) if os.path.isabs(config) else Path.home() / ".config"
        return folder / "systemd" / "user" / f"{name}.service"

    def render(self, service: Service) -> bytes:
        program, arguments = service.program, service.arguments
        if re.search(r"""["'\\$]""", program):
            # systemd cannot take these in the program's path, though it can in an argument.
            program, arguments = shutil.which("sh") or "sh", ["-c", 'exec "$0" "$@"', program, *arguments]
        words = [program, *(argument.replace("$", "$$") for argument in arguments)]
        variables = (f"Environment={_quoted(f'{name}={value}')}" for name, value in service.env.items())
        return _UNIT.format(
            title=service.title, command=" ".join(map(_quoted, words)), environment="\n".join(variables)
        ).encode()

    def reach(self) -> None:
        call(*_SYSTEMCTL, "show", "--property=Version")

    def register(self, service: Service) -> None:
        # By path: the manager may not share this shell's XDG_CONFIG_HOME, and then links to the file.
        call(*_SYSTEMCTL, "enable", service.file)
        call(*_SYSTEMCTL, "daemon-reload")

    def unregister(self, service: Service) -> None:
        file = Path(service.file)
        try_call(*_SYSTEMCTL, "stop", file.name)
        try_call(*_SYSTEMCTL, "disable", file.name)
        (file.parent / "default.target.wants" / file.name).unlink(missing_ok=True)
        file.unlink(missing_ok=True)
        try_call(*_SYSTEMCTL, "daemon-reload")

    def start(self, service: Service) -> None:
        call(*_SYSTEMCTL, "start", f"{service.name}.service")

    def is_registered(self, service: Service) -> bool:
        return try_call(*_SYSTEMCTL, "is-enabled", f"{service.name}.service") is not None

    def is_running(self, service: Service) -> bool:
        return try_call(*_SYSTEMCTL, "is-active", f"{service.name}.service") is not None

    def logout_advice(self) -> str | None:
        if (try_call("loginctl", "show-user", str(os.getuid()), "--property=Linger") or "") == "Linger=yes\n":
            return None
        return "To start at boot and go on after you log out, turn on lingering: `loginctl enable-linger`."


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
