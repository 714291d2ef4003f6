"""Noticing that something in a folder changed."""

import logging
import os
import threading
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

from watchfiles import watch

_LOOK_AROUND_SECONDS = 5

log = logging.getLogger(__name__)


class FoldersWatcher:
    """Calls `changed` with a folder, from its own thread. Where it cannot watch, every 5 seconds."""

    def __init__(self, folders: set[Path], changed: Callable[[Path], None], *, is_deep: bool = False) -> None:
        self.folders = folders
        self._changed, self._is_deep = changed, is_deep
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
                    log.warning("cannot watch a folder, so it is scanned instead: %s", error)
                for folder in self.folders:
                    self._changed(folder)
                self._closed.wait(_LOOK_AROUND_SECONDS)

    def _watch_until_replaced(self) -> None:
        real = {folder: os.path.realpath(folder) for folder in self.folders}
        in_turn = cycle([(folder, os.stat(folder)) for folder in self.folders])
        batches = watch(
            *set(real.values()),
            watch_filter=None,
            recursive=self._is_deep,
            # The library polls at this step, so it sets both the idle CPU and how long a save may settle.
            step=900,
            rust_timeout=_LOOK_AROUND_SECONDS * 1000,
            yield_on_timeout=True,
            stop_event=self._closed,
            ignore_permission_denied=self._is_deep,
        )
        for number, changes in enumerate(batches):
            paths = {path for _, path in changes}
            # The first round also covers whatever changed before the watch was in place.
            for folder, top in real.items() if paths or not number else ():
                if not number or any(path.startswith(top) for path in paths):
                    self._changed(folder)
            folder, watched = next(in_turn)  # one a round, so that many cost no more than one
            was_removed = paths and not paths.isdisjoint(real.values())
            if was_removed or not os.path.samestat(watched, os.stat(folder)):
                return


class FolderWatcher(FoldersWatcher):
    def __init__(self, folder: Path, changed: Callable[[], None]) -> None:
        super().__init__({folder}, lambda _: changed())
