"""What has changed since the last look, for clients that stay connected."""

from collections.abc import Iterator
from typing import Any

from runbell.app.context import App, View
from runbell.app.views import run_views
from runbell.app.views.run_record import RunRecord
from runbell.store import approvals, global_pause, history, task_rows


class Feed:
    """Starts from the present. Any process may write, so it watches the database and not the daemon."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._version = self._data_version()
        self._last_id = next((run.id for run in history.recent(app.db, None, 1)), 0)
        queued = (run for task in history.queue_lengths(app.db) for run in history.queue_of(app.db, task))
        self._unfinished = {
            run.id: run for run in (*queued, *history.pending(app.db), *history.running(app.db))
        }
        self._tasks = task_rows.outlines(app.db)
        self.status = self._status()

    def news(self) -> Iterator[tuple[str, View | RunRecord]]:
        if self._version == (version := self._data_version()):
            return
        self._version = version
        yield from self._runs()
        before, self._tasks = self._tasks, task_rows.outlines(self._app.db)
        for name in before.keys() | self._tasks.keys():
            if before.get(name) != (outline := self._tasks.get(name)):
                state, version = outline[:2] if outline else ("deleted", None)
                yield "task", {"name": name, "state": state, "version": version}
        if self.status != (status := self._status()):
            self.status = status
            yield "status", status

    def _runs(self) -> Iterator[tuple[str, View | RunRecord]]:
        db, before = self._app.db, self._unfinished
        # A run that still stands behind another in its queue has not changed.
        behind = history.queued_ids(db) - {run.id for run in history.pending(db)}
        current = [
            *filter(None, (run if run.id in behind else history.get(db, run.id) for run in before.values())),
            *history.after(db, self._last_id),
        ]
        self._last_id = max([self._last_id, *(run.id for run in current)])
        self._unfinished = {run.id: run for run in current if run.finished_at is None}
        # A skipped run is folded into the streak before it.
        folded = (
            history.before(db, before[run_id]) for run_id in before.keys() - {run.id for run in current}
        )
        for run in (*filter(None, folded), *current):
            if run != before.get(run.id):
                yield "run", run_views.run_record(self._app, run)

    def _status(self) -> View:
        db = self._app.db
        return {
            "paused": bool(global_pause.get(db)),
            "unread": history.count_unread(db),
            "requests": list(approvals.requests(db)),
        }

    def _data_version(self) -> Any:
        return self._app.db.execute("PRAGMA data_version").fetchone()[0]
