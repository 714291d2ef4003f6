"""The daemon's child that keeps every `watch`, so that no slow command or drive can hold up a slot."""

import logging
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from runbell.app.context import App
from runbell.app.watches.command import end_strays
from runbell.app.watches.looks import Watch, to_watch
from runbell.base.doorbell import ring
from runbell.base.home import Home
from runbell.base.processes import end_with_parent
from runbell.daemon.watcher import FoldersWatcher

_MOST_COMMANDS = 8  # at once
_NOTICE_EDITS_SECONDS = 2.0

log = logging.getLogger("runbell.lookout")


class _Lookout:
    """Each look has a thread. All else, and the database, belongs to the main one."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._due: dict[Watch, float] = {}
        self._looking: set[Watch] = set()
        self._watchers: dict[bool, FoldersWatcher] = {}  # by whether they go into subfolders
        # A watch that has looked, or a folder that has changed. None only wakes the loop.
        self._news: queue.SimpleQueue[Watch | Path | None] = queue.SimpleQueue()
        self._is_stopping = False
        self._data_version: object = None

    def stop(self, *_: object) -> None:
        self._is_stopping = True
        self._news.put(None)

    def run(self) -> None:
        planned_at = idle_until = 0.0
        try:
            while not self._is_stopping:
                has_changed, now = self._follow_tasks(), time.time()
                if has_changed or not planned_at <= now < idle_until:
                    planned_at, idle_until = now, self._start_due_looks(now)
                with suppress(queue.Empty):
                    self._take(self._news.get(timeout=min(idle_until - now, _NOTICE_EDITS_SECONDS)))
                    idle_until = 0
                    if self._news.empty():
                        self._follow_folders()
        finally:
            for watcher in self._watchers.values():
                watcher.close()

    def _follow_tasks(self) -> bool:
        """False when nothing can have changed."""
        version = self._app.db.execute("PRAGMA data_version").fetchone()
        if self._data_version == version:
            return False
        self._data_version = version
        self._app.reload_settings()
        known = {(each.row.id, each.row.name, each.row.parsed.definition): each for each in self._due}
        rows = to_watch(self._app, time.time())
        kept = (known.get((row.id, row.name, row.parsed.definition)) or Watch(self._app, row) for row in rows)
        self._due = {watch: self._due.get(watch, 0) for watch in kept}
        self._follow_folders()
        return True

    def _follow_folders(self) -> None:
        for is_deep in (False, True):
            patterns = filter(None, (watch.pattern for watch in self._due))
            folders = {each.folder for each in patterns if each.is_deep == is_deep}
            watcher = self._watchers.get(is_deep)
            if folders == (watcher.folders if watcher else set()):
                continue
            if watcher:
                self._watchers.pop(is_deep).close()
            if folders:
                self._watchers[is_deep] = FoldersWatcher(folders, self._news.put, is_deep=is_deep)

    def _start_due_looks(self, now: float) -> float:
        """Returns when the next is due."""
        next_due = float("inf")
        room = _MOST_COMMANDS - sum(bool(each.plan.command) for each in self._looking)
        for watch, due in sorted(self._due.items(), key=lambda each: each[1]):
            if watch in self._looking:
                continue
            if now < due <= now + watch.rest_seconds:  # further off, the clock has been set back
                next_due = min(next_due, due)
            elif watch.plan.files or (room := room - 1) >= 0:
                self._looking.add(watch)
                self._due[watch] = float("inf")
                # A scan may hang on a lost drive. A command is waited for, until it has been ended.
                threading.Thread(target=self._look, args=(watch,), daemon=bool(watch.plan.files)).start()
        return next_due

    def _look(self, watch: Watch) -> None:
        watch.look(lambda: self._is_stopping or watch not in self._due)
        self._news.put(watch)

    def _take(self, news: Watch | Path | None) -> None:
        now = time.time()
        if isinstance(news, Path):
            for watch in (each for each in self._due if each.pattern and each.pattern.folder == news):
                self._due[watch] = now
        elif news:
            self._looking.remove(news)
            if news in self._due and not self._is_stopping:
                self._record(news, now)
                self._due[news] = min(self._due[news], now + news.rest_seconds)

    def _record(self, watch: Watch, now: float) -> None:
        changes = self._app.db.total_changes
        try:
            watch.record(now)
        except Exception as error:  # as on a full disk; the next look finds the same
            log.error("a look for %r could not be recorded: %r", watch.row.name, error)
        if self._app.db.total_changes != changes:
            self._data_version = None  # which counts only what others write
            ring(self._app.home.doorbell)


def main(home: Home) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", filename=home.daemon_log, encoding="utf-8")
    with suppress(Timeout), FileLock(home.lookout_lock, timeout=30):
        end_strays(home)
        lookout = _Lookout(App(home))
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lookout.stop)
        end_with_parent(lookout.stop)  # the daemon also lets go when it has no watch left
        try:
            lookout.run()
        finally:
            lookout.stop()
            end_strays(home)


if __name__ == "__main__":
    main(Home(sys.argv[1]))
