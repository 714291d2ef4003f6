"""Reading people's text files, and writing files so that a crash leaves the old one or the new one."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from runbell.base.clock import awake_seconds
from runbell.base.errors import BadInput

_WAIT_FOR_HOLDER_SECONDS = 10


def read_text(path: Path, *, limit: int) -> str:
    """The file's text, with any byte order mark and its line endings as they are."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise BadInput(f"{path}: not a regular file.")
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        hint = f" It is a link to {os.readlink(path)}." if path.is_symlink() else ""
        raise BadInput(f"{path}: cannot be read: {error.strerror}.{hint}") from None
    if len(data) > limit:
        raise BadInput(f"{path}: larger than the limit of {limit // 1024**2} MB. Shorten it.")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}:{line}: not UTF-8 text. Save the file again as UTF-8.") from None


def write_atomically(path: Path, data: bytes, *, mode: int = 0o600) -> None:
    """Replace the file that `path` leads to, keeping its permissions. `mode` is for a new file."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            sync_file(file.fileno())
        if target.exists():
            temporary.chmod(stat.S_IMODE(target.stat().st_mode))
        once_let_go(os.replace, temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(target.parent)


def once_let_go(change: Callable[..., object], *paths: str | Path) -> None:
    """Windows refuses to replace or remove a file for as long as any program has it open."""
    deadline = awake_seconds() + _WAIT_FOR_HOLDER_SECONDS
    while sys.platform == "win32" and awake_seconds() < deadline:
        with suppress(PermissionError):
            change(*paths)
            return
        time.sleep(0.02)
    change(*paths)


def link(place: Path, target: Path) -> None:
    if sys.platform == "win32":
        from runbell.base import windows

        windows.link(place, target)
    else:
        place.symlink_to(target)


def numbered(path: Path) -> Iterator[Path]:
    """`a.md`, `a-1.md`, `a-2.md` and so on, for finding a name that is free."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(1))


def sync_file(descriptor: int) -> None:
    """On a Mac, `fsync` stops at the drive's cache. It is all that some file systems there offer."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)


def stamp(path: str | Path) -> str:
    """Changes whenever the file that `path` leads to does."""
    try:
        status = os.stat(path)
    except OSError as error:
        return f"errno {error.errno}"
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def remove_tree(folder: Path) -> None:
    """Of a link, only the link."""
    import shutil

    if folder.is_symlink():
        folder.unlink()
        return
    if sys.platform == "win32":
        shutil.rmtree(folder, onerror=_remove_anyway)
        return
    # Tools such as Go leave folders read-only.
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                path.chmod(0o700)
    shutil.rmtree(folder)


def discard_tree(folder: str | Path) -> None:
    """Where it does no harm if the folder is gone already, or stays."""
    import shutil

    def remove_if_read_only(_: object, path: str, __: object) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                os.chmod(path, stat.S_IWRITE)
                os.unlink(path)

    shutil.rmtree(folder, onerror=remove_if_read_only)


def _remove_anyway(_: object, path: str, __: object) -> None:
    """Windows does not remove a read-only file, and git's objects are."""
    os.chmod(path, stat.S_IWRITE)
    once_let_go(os.rmdir if os.path.isdir(path) else os.unlink, path)
