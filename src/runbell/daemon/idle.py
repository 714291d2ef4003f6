"""Knowing that a round of work would find nothing to do, so that waking to look at the clock is cheap."""

import time

from runbell.app.context import App
from runbell.store import history

# Longer than the preparing of a slot takes. Work that has no time of its own waits this long at most.
_SECONDS = 20


class IdleCheck:
    def __init__(self, app: App) -> None:
        self.wake_at: float | None = None
        self._app = app
        self._state: object = None
        self._began = 0.0

    def begin(self, wake_at: float | None) -> None:
        """After a round, which asked to be woken then."""
        app = self._app
        is_busy = history.running(app.db) or history.pending(app.db) or app.settings.config.cluster.address
        self.wake_at, self._began, self._state = wake_at, time.time(), None if is_busy else self._read()

    def end(self) -> None:
        self._state = None

    def lasts(self) -> bool:
        now = time.time()
        is_far = self.wake_at is None or self.wake_at - now > _SECONDS
        return is_far and 0 <= now - self._began < _SECONDS and self._state == self._read()

    def _read(self) -> object:
        db = self._app.db
        return db.total_changes, db.execute("PRAGMA data_version").fetchone(), self._app.settings
