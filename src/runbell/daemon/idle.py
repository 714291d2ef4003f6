"""Knowing that a round of work would find nothing to do, so that waking to look at the clock is cheap."""

import time

from runbell.app.context import App
from runbell.base.files import stamp
from runbell.store import history
from runbell.store.database import empty_log

# Longer than the preparing of a slot takes.
_NEAR_SECONDS = 20
# Work that has no time of its own waits this long at most.
_LONGEST_SECONDS = 60


class IdleCheck:
    def __init__(self, app: App) -> None:
        self.wake_at: float | None = None
        self._app = app
        self._state: object = None
        self._began = 0.0
        home = app.home
        # A file that is made, removed or replaced changes its folder's stamp.
        signs = (home.root, home.tasks, home.config, f"{home.database}-wal", "/etc/localtime")
        self._signs = list(map(str, signs))

    def begin(self, wake_at: float | None) -> None:
        """After a round, which asked to be woken then."""
        app = self._app
        self.wake_at, self._began = wake_at, time.time()
        has_runs = history.running(app.db) or history.pending(app.db)
        if not has_runs and self._is_far(self._began):
            empty_log(app.db)
        self._state = None if has_runs or app.settings.config.cluster.address else self._read()

    def end(self) -> None:
        self._state = None

    def lasts(self) -> bool:
        return self.is_early() and self._state == self._read()

    def is_early(self) -> bool:
        """By the clock alone."""
        now = time.time()
        return bool(self._state) and self._is_far(now) and 0 <= now - self._began < _LONGEST_SECONDS

    def stamps(self) -> list[str]:
        """While these stay the same, the database and the settings need not even be asked."""
        return list(map(stamp, self._signs))

    def _is_far(self, now: float) -> bool:
        return self.wake_at is None or self.wake_at - now > _NEAR_SECONDS

    def _read(self) -> object:
        db = self._app.db
        return db.total_changes, db.execute("PRAGMA data_version").fetchone(), self._app.settings
