"""Keeping the index true to the task files, at the least cost to an idle daemon."""

import time

from runbell.app.context import App
from runbell.app.tasks import index
from runbell.app.tasks.sources import added_sources
from runbell.base.doorbell import ring
from runbell.base.files import stamp
from runbell.daemon.watcher import FolderWatcher
from runbell.store import task_rows


class TaskFiles:
    def __init__(self, app: App) -> None:
        self._app = app
        self.must_poll = True  # whether some file can change with no word from the watcher
        self._changed = True
        self._folder_stamp = ""
        self._dependent: list[str] = []
        self._watcher = FolderWatcher(app.home.tasks, self._notice_change)

    def read(self) -> None:
        app, folder_stamp = self._app, stamp(self._app.home.tasks)
        if app.reload_settings() or self._changed or folder_stamp != self._folder_stamp:
            self._changed, self._folder_stamp = False, folder_stamp
            index.refresh(app, time.time())
            self._dependent = task_rows.dependent_files(app.db)
            self.must_poll = True  # until the next look has told
        elif unwatched := [*task_rows.linked_files(app.db), *self._dependent, *index.source_files(app)]:
            # A link's target and a glob's matches change without any event in the folder, and sources come
            # and go with branches.
            index.refresh(app, time.time(), dict.fromkeys(unwatched))
            self.must_poll = True
        else:
            self.must_poll = bool(added_sources(app))

    def read_all_next_time(self) -> None:
        self._changed = True

    def close(self) -> None:
        self._watcher.close()

    def _notice_change(self) -> None:
        self._changed = True
        ring(self._app.home.doorbell)
