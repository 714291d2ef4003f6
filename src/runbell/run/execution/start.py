"""The moment from which an attempt may have effects."""

import os
import socket
import time
import traceback
from collections.abc import Callable

from runbell.run.folder import RunFolder, Started

# Bounds the wait for a slot, should the clock be set back meanwhile.
LONGEST_WAIT_SECONDS = 2.0


class NotStarted(BaseException):
    """The attempt was called off, or is another supervisor's. It must leave no result."""


class Start:
    """A supervisor with a `gate` was launched ahead of its slot, and only prepares until that opens."""

    def __init__(
        self, folder: RunFolder, gate: socket.socket | None, slot: float, then: Callable[[], None]
    ) -> None:
        self.at: float | None = None
        self._folder, self._gate, self._then = folder, gate, then
        self._was_tried = False
        self._slot = slot if gate else 0

    def claim(self) -> None:
        if self.at is not None:
            return
        was_tried, self._was_tried = self._was_tried, True
        told = self._gate.recv(1) if self._gate and not was_tried else b"!"
        if was_tried or not told:
            raise NotStarted
        started = Started(os.getpid(), self._slot_from(time.time()))
        try:
            if not self._folder.claim_start(started):
                raise NotStarted
        except OSError:
            traceback.print_exc()
            raise NotStarted from None
        self.at = started.at
        self._then()

    def begin(self) -> None:
        """Returns at the slot, with the start on disk."""
        self.claim()
        time.sleep(self._slot_from(now := time.time()) - now)
        self._slot = 0

    def _slot_from(self, now: float) -> float:
        return min(max(self._slot, now), now + LONGEST_WAIT_SECONDS)


class Underway:
    """In place of a `Start`, for an attempt that has nothing to wait for."""

    def claim(self) -> None: ...

    def begin(self) -> None: ...
