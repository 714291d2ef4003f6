"""Keeping a daemon to one release, when another is installed in its place."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import runbell
from runbell.base.errors import RunbellError
from runbell.base.files import stamp
from runbell.base.processes import own_command

_WAIT_FOR_INSTALLER_SECONDS = 120


class Upgraded(BaseException):
    """Not an `Exception`, which would be taken for the fault of the task that was being read."""


class _ImportCheck:
    def __init__(self) -> None:
        self._release = stamp(runbell.__file__)

    def find_spec(self, name: str, *_: object) -> None:
        if name.startswith("runbell.") and stamp(runbell.__file__) != self._release:
            raise Upgraded


@contextmanager
def one_release() -> Iterator[None]:
    """Inside, an import that would load a module of another release raises `Upgraded`."""
    sys.meta_path.insert(0, check := _ImportCheck())
    try:
        yield
    finally:
        sys.meta_path.remove(check)


def become_new_release(*arguments: str) -> None:
    """Under the same process id, so that a service manager or a container sees no exit."""
    for _ in range(_WAIT_FOR_INSTALLER_SECONDS):
        if _is_installed():
            command = own_command("runbell", *arguments)
            if sys.platform == "win32":  # whose exec is an exit
                sys.exit(subprocess.call(command))
            os.execv(command[0], command)
        time.sleep(1)
    raise RunbellError("Runbell was removed or broken while it ran. Install it, then use `runbell start`.")


def _is_installed() -> bool:
    try:
        return not subprocess.run(own_command("runbell.daemon.serve"), capture_output=True).returncode
    except OSError:
        return False
