"""Noticing that something in a folder changed."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path

_LOOK_AROUND_SECONDS = 5
_SETTLE_SECONDS = 0.9  # how long a save may take

log = logging.getLogger(__name__)


class FoldersWatcher:
    """Calls `changed` with a folder, from its own thread. Where it cannot watch, every 5 seconds."""

    _check_seconds = _LOOK_AROUND_SECONDS  # how often it sees whether a folder is still the same one

    def __init__(self, folders: set[Path], changed: Callable[[Path], None], *, is_deep: bool = False) -> None:
        self.folders = folders
        self._changed, self._is_deep = changed, is_deep
        self._closed = threading.Event()
        self._closing, self._close = os.pipe()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        os.close(self._close)
        self._thread.join()
        os.close(self._closing)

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
        for number, paths in enumerate(self._batches(set(real.values()))):
            # The first round also covers whatever changed before the watch was in place.
            for folder, top in real.items() if paths or not number else ():
                if not number or any(path.startswith(top) for path in paths):
                    self._changed(folder)
            folder, watched = next(in_turn)  # one a round, so that many cost no more than one
            was_removed = paths and not paths.isdisjoint(real.values())
            if was_removed or not os.path.samestat(watched, os.stat(folder)):
                return

    def _batches(self, folders: set[str]) -> Iterator[set[str]]:
        # Under WSL the library polls, since Windows' drives tell of no change.
        if sys.platform == "linux" and not self._is_deep and "microsoft" not in os.uname().release.lower():
            from runbell.daemon.inotify import changed_paths

            return changed_paths(
                folders, self._closing, self._closed, settle=_SETTLE_SECONDS, timeout=self._check_seconds
            )
        from watchfiles import watch

        batches = watch(
            *folders,
            watch_filter=None,
            recursive=self._is_deep,
            step=int(_SETTLE_SECONDS * 1000),  # it also wakes this often
            rust_timeout=_LOOK_AROUND_SECONDS * 1000,
            yield_on_timeout=True,
            stop_event=self._closed,
            ignore_permission_denied=self._is_deep,
        )
        return ({path for _, path in changes} for changes in batches)


class FolderWatcher(FoldersWatcher):
    _check_seconds = 30  # the daemon itself notices another folder in its place

    def __init__(self, folder: Path, changed: Callable[[], None]) -> None:
        super().__init__({folder}, lambda _: changed())
