"""Noticing that something in the tasks folder changed."""

import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path

from watchfiles import watch

_LOOK_AROUND_SECONDS = 5

log = logging.getLogger(__name__)


class FolderWatcher:
    """Calls `changed` from its own thread. Where the folder cannot be watched, it does so every 5 seconds."""

    def __init__(self, folder: Path, changed: Callable[[], None]) -> None:
        self._folder = folder
        self._changed = changed
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _run(self) -> None:
        last_fault = None
        while not self._closed.is_set():
            try:
                self._watch_until_replaced()
            except (OSError, RuntimeError) as error:
                if last_fault != (last_fault := str(error)):
                    log.warning("cannot watch %s, so it is scanned instead: %s", self._folder, error)
                self._changed()
                self._closed.wait(_LOOK_AROUND_SECONDS)

    def _watch_until_replaced(self) -> None:
        watched = os.stat(self._folder)
        batches = watch(
            os.path.realpath(self._folder),
            watch_filter=None,
            recursive=False,
            # The library polls at this step, so it sets both the idle CPU and how long a save may settle.
            step=900,
            rust_timeout=_LOOK_AROUND_SECONDS * 1000,
            yield_on_timeout=True,
            stop_event=self._closed,
        )
        for number, changes in enumerate(batches):
            # The first round also covers whatever changed before the watch was in place.
            if changes or not number:
                self._changed()
            was_removed = any(path == os.path.realpath(self._folder) for _, path in changes)
            if was_removed or not os.path.samestat(watched, os.stat(self._folder)):
                return
