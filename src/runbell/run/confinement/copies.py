"""Files that a run changes in a stand-in, and that are carried back while it goes on."""

import json
import os
import re
import stat
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from runbell.base.clock import awake_seconds
from runbell.base.files import stamp, write_atomically

_POLL_SECONDS = 0.05
_LOCK_SECONDS = 2.0
_LARGEST = 1024**3
# With any other HEAD git would not know the folder, and might take one that the run made for the repository.
_HEAD = re.compile(rb"(ref: refs/\S+|[0-9a-f]{40,64})\n?")


class Copy(Protocol):
    def sync(self) -> None: ...


@contextmanager
def kept_in_step(copies: Sequence[Copy]) -> Iterator[None]:
    def sync() -> None:
        for copy in copies:
            with suppress(OSError):  # tried again in a moment
                copy.sync()

    def watch() -> None:
        while not over.wait(_POLL_SECONDS):
            sync()

    over, thread = threading.Event(), threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        sync()


def read_plain(path: Path) -> bytes | None:
    """Of a file that a run controls: None for a link, a pipe or the like."""
    if path.parent != path.parent.resolve():
        return None
    try:
        with open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
        ) as file:
            status = os.fstat(file.fileno())
            return file.read() if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST else None
    except OSError:
        return None


def write_plain(path: Path, data: bytes) -> None:
    """Into a folder that a run has controlled, and never through a link. No process of it may be alive."""
    if path.parent == path.parent.resolve():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(data)


class Login:
    """A refresh token is good once, so a new one must reach the real file and every run that has a copy.

    Nothing else that a run writes may reach the real file.
    """

    def __init__(self, real: Path, inside: Path, fields: Sequence[str], note: Callable[[str], None]) -> None:
        self._real, self._inside, self._fields, self._note = real, inside, fields, note
        self._original = real.read_bytes()
        write_plain(inside, self._original)
        self._seen = stamp(inside)
        # Opened before the run could put a link in its way.
        self._folder = os.open(inside.parent, os.O_RDONLY)
        weakref.finalize(self, os.close, self._folder)

    def sync(self) -> None:
        self._carry_out()
        self._carry_in()

    def _carry_in(self) -> None:
        if (data := self._real.read_bytes()) == self._original:
            return
        with suppress(ValueError):  # half written
            json.loads(data)
            name, opener = f".{os.urandom(6).hex()}.tmp", partial(os.open, mode=0o600, dir_fd=self._folder)
            with open(name, "xb", opener=opener) as file:
                file.write(data)
            os.replace(name, self._inside.name, src_dir_fd=self._folder, dst_dir_fd=self._folder)
            self._original = data

    def _carry_out(self) -> None:
        if (seen := stamp(self._inside)) == self._seen:
            return
        with suppress(ValueError, RecursionError):  # half written
            before = json.loads(self._original)
            after = self._with_tokens(before, json.loads(read_plain(self._inside) or b""))
            if after != before and self._real.is_file() and self._real.read_bytes() == self._original:
                write_atomically(self._real, data := json.dumps(after, indent=2).encode())
                self._original = data
            elif after != before:
                self._note(
                    f"The agent renewed its login, but {self._real} had changed and was left as it is."
                )
        self._seen = seen

    def _with_tokens(self, before: Any, after: Any) -> Any:
        if not isinstance(before, dict) or not isinstance(after, dict):
            return before
        tokens = {name: after.get(name) for name in self._fields}
        renewed = {
            name: value for name, value in tokens.items() if value and isinstance(value, str | int | float)
        }
        return {name: self._with_tokens(value, after.get(name)) for name, value in before.items()} | renewed


class SharedFile:
    """Such as git's index. It goes both ways; of two changes at one moment the run's counts."""

    def __init__(self, real: Path, inside: Path, *, is_one_way: bool = False) -> None:
        self._real, self._inside, self._is_one_way = real, inside, is_one_way
        self._seen = {real: stamp(inside), inside: stamp(inside)}
        self._carry(real, inside)

    def sync(self) -> None:
        if not self._is_one_way and stamp(self._inside) != self._seen[self._inside]:
            self._carry(self._inside, self._real)
        elif stamp(self._real) != self._seen[self._real]:
            self._carry(self._real, self._inside)

    def _carry(self, source: Path, target: Path) -> None:
        seen, data = stamp(source), read_plain(source)
        if source.name == "HEAD" and not _HEAD.fullmatch(data or b""):
            return
        for part in source.parent.glob("sharedindex.*") if source.name == "index" else ():
            if not os.path.lexists(copy := target.with_name(part.name)) and (held := read_plain(part)):
                _replace(copy, held, like=part.lstat())
        if data is not None:
            _replace(target, data, like=source.lstat())
        elif not os.path.lexists(source):
            target.unlink(missing_ok=True)
        self._seen = {source: seen, target: stamp(target)}


def _replace(target: Path, data: bytes, like: os.stat_result) -> None:
    """In git's own way, so that neither overruns the other. Git trusts its index by the file's time."""
    lock, deadline = target.with_name(f"{target.name}.lock"), awake_seconds() + _LOCK_SECONDS
    while os.path.lexists(lock):
        time.sleep(_POLL_SECONDS)
        if (
            awake_seconds() > deadline
        ):  # a git that died left it. Refs that the run has packed must not be lost
            lock = target.with_name(f".{os.urandom(6).hex()}.tmp")
    with open(lock, "xb", opener=lambda name, flags: os.open(name, flags, like.st_mode & 0o666)) as file:
        try:
            file.write(data)
            file.flush()
            os.utime(file.fileno(), ns=(like.st_atime_ns, like.st_mtime_ns))
            lock.replace(target)
        except OSError:
            lock.unlink()
            raise
