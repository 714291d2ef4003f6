"""One round of the scheduler's work, for a machine whose own timer stands in for the daemon."""

import time

from filelock import FileLock, Timeout

from runbell.app import guards, index
from runbell.app.context import App
from runbell.app.runner import START_PATIENCE_SECONDS, LocalRunner
from runbell.app.tick import tick
from runbell.base import doorbell
from runbell.store import history
from runbell.store.history import Run


def tick_once(app: App) -> list[Run] | None:
    """The runs that it started, which go on by themselves. None when a daemon has that job."""
    guards.require_person(app, "start what is due")
    try:
        with FileLock(app.home.daemon_lock, timeout=0):
            index.refresh(app, now := time.time())
            before = {run.id for run in history.running(app.db)}
            tick(app, LocalRunner(app.home, START_PATIENCE_SECONDS), now, up_since=now)
            return [run for run in history.running(app.db) if run.id not in before]
    except Timeout:
        doorbell.ring(app.home.doorbell)
        return None
