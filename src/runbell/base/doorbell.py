"""Waking the daemon. The bell is a named pipe, so ringing also tells whether anyone is listening.

Windows has no such file: there the daemon looks around every second instead.
"""

import os
import select
import sys
import time
from contextlib import suppress
from pathlib import Path


def ring(path: Path) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
            try:
                os.write(descriptor, b"!")
            finally:
                os.close(descriptor)


def has_listener(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


class Doorbell:
    def __init__(self, path: Path) -> None:
        if sys.platform != "win32":
            path.unlink(missing_ok=True)
            os.mkfifo(path, 0o600)
            # Open for writing too, or the pipe reads as closed whenever a ringer leaves.
            self._descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def wait(self, seconds: float) -> bool:
        """Sleep until it rings. False means that the time ran out."""
        if sys.platform == "win32":
            time.sleep(min(seconds, 1))
            return True
        if not select.select([self._descriptor], [], [], seconds)[0]:
            return False
        os.read(self._descriptor, 65536)
        return True
