"""A pipe that is emptied in the background, so that a process never waits to write into it."""

import io
import os
import threading
from typing import IO, Any

_MOST_KEPT = 4 * 1024**2


def drained(pipe: IO[bytes]) -> IO[bytes]:
    """Reads as the pipe would. Of what is left unread, only the end is kept."""
    return io.BufferedReader(_Backlog(pipe))


class _Backlog(io.RawIOBase):
    def __init__(self, pipe: IO[bytes]) -> None:
        self._unread, self._has_ended = bytearray(), False
        self._change = threading.Condition()
        threading.Thread(target=self._fill, args=(pipe,), daemon=True).start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._change:
            self._change.wait_for(lambda: self._unread or self._has_ended)
            size = min(len(buffer), len(self._unread))
            buffer[:size] = self._unread[:size]
            del self._unread[:size]
        return size

    def _fill(self, pipe: IO[bytes]) -> None:
        with pipe:
            while not self._has_ended:
                data = os.read(pipe.fileno(), 65536)
                with self._change:
                    self._unread += data
                    del self._unread[:-_MOST_KEPT]
                    self._has_ended = not data
                    self._change.notify()
