"""Checking from inside that confinement holds, before anything of the task's is started."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked, Site
from runbell.run.confinement.availability import why_unavailable

_SECONDS = 60
_INSIDE = """
import _socket, sys
def attempt(what, action):
    try:
        action()
        print(what)
    except OSError:
        pass
def connect():
    client = _socket.socket()
    client.settimeout(2)
    client.connect(("127.0.0.1", int(sys.argv[2])))
attempt("read a file outside its directories", lambda: open(sys.argv[1]))
attempt("reach the network", connect)
print("checked")
"""


def check_from_inside(site: Site, outside: Path) -> None:
    """Raises `Blocked` unless a file planted in `outside`, and a listener here, are out of reach."""
    with (
        tempfile.NamedTemporaryFile(dir=outside, prefix="planted-") as file,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        probe = [sys.executable, "-I", "-S", "-c", _INSIDE, file.name, str(listener.getsockname()[1])]
        try:
            tried = subprocess.run(
                [*site.wrapper, *probe],
                cwd=site.cwd,
                env=site.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            cause = error.strerror if isinstance(error, OSError) else f"no answer in {_SECONDS} s"
            raise _cannot(site, str(cause)) from None
    *breaches, last = os.fsdecode(tried.stdout).splitlines() or [""]
    if last != "checked":
        raise _cannot(site, " ".join(tried.stderr.decode(errors="replace").split())[-500:].rstrip("."))
    if breaches:
        raise Blocked(
            Reason.PERMISSIONS,
            f"Confinement does not hold here: a trial could {' and '.join(breaches)}. "
            f"Check that {site.wrapper[0]} is the real program, or run the task on another machine.",
        )


def _cannot(site: Site, cause: str) -> Blocked:
    fix = "Correct that, or choose another preset."
    return Blocked(
        Reason.PERMISSIONS, why_unavailable(site.env) or f"The run cannot be confined: {cause}. {fix}"
    )
