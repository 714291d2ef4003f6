"""The VS Code windows that are open: a folder each in the home, which the daemon's API keeps current."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from runbell.base.files import write_atomically
from runbell.base.home import Home
from runbell.base.macos import real_path


class Process(msgspec.Struct, frozen=True):
    """With its start, since a pid is used again."""

    pid: int
    started_at: float

    @classmethod
    def of(cls, pid: int) -> "Process":
        # Counted from boot: the wall clock may be set while a window is open.
        return cls(pid, psutil.Process(pid).create_time() - psutil.boot_time())

    @property
    def is_alive(self) -> bool:
        with suppress(psutil.Error):
            is_same = abs(self.of(self.pid).started_at - self.started_at) < 2
            return is_same and psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE
        return False


class Window(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    process: Process
    heard_at: float
    focused_at: float = 0
    version: str = ""
    is_trusted: bool = False
    folders: tuple[str, ...] = ()  # symlinks resolved
    models: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()


class Windows:
    """One is open for as long as its process lives: a heartbeat alone would lapse in a sleep or a restart."""

    def __init__(self, home: Home) -> None:
        self._root = home.root / "editors"

    def folder(self, window_id: str) -> Path:
        return self._root / window_id

    def get(self, window_id: str) -> Window | None:
        with suppress(OSError, ValueError):
            window = msgspec.json.decode(self._file(window_id).read_bytes(), type=Window)
            return window if window.process.is_alive else None
        return None

    def __iter__(self) -> Iterator[Window]:
        """The one that was used last comes first."""
        found = filter(None, (self.get(folder.name) for folder in self._root.glob("*")))
        return iter(sorted(found, key=lambda window: (-window.focused_at, window.id)))

    def serving(self, directory: Path | None) -> list[Window]:
        """Those that may take a run there, an exact match first. With no directory, any trusted one."""
        trusted = [window for window in self if window.is_trusted]
        if not directory:
            return trusted
        real = real_path(directory)
        able = [window for window in trusted if any(map(real.is_relative_to, window.folders))]
        return sorted(able, key=lambda window: str(real) not in window.folders)

    def save(self, window: Window) -> None:
        self.folder(window.id).mkdir(parents=True, exist_ok=True)
        write_atomically(self._file(window.id), msgspec.json.encode(window))

    def drop(self, window_id: str) -> None:
        """Its folder stays, for a reply that has not been read yet."""
        self._file(window_id).unlink(missing_ok=True)

    def prune(self, before: float) -> None:
        for folder in self._root.glob("*"):
            with suppress(OSError):
                if folder.stat().st_mtime < before and not self.get(folder.name):
                    shutil.rmtree(folder)

    def _file(self, window_id: str) -> Path:
        return self.folder(window_id) / "window.json"
