"""Working out what a checkout holds once a change is taken back, and what came after it is kept."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from runbell.run.snapshot.state import Entries, Entry
from runbell.run.snapshot.store import Store

_PLAIN_FILES = ("100644", "100755")


def taken_back(
    store: Store, paths: Iterable[str], before: Entries, after: Entries, now: Entries
) -> tuple[Entries, list[str]]:
    """What each path is to hold, and those in conflict."""
    wanted, conflicts = {}, []
    for path in paths:
        old, new, current = before.get(path, ()), after.get(path, ()), now.get(path, ())
        if (merged := old if current in (old, new) else _merged(store, old + new + current)) is None:
            conflicts.append(path)
        elif merged:
            wanted[path] = merged
    return wanted, conflicts


def in_the_way(store: Store, now: Entries, wanted: Entries) -> Iterator[str]:
    """What is no part of the change, and stands where a file or its folder is to come back."""
    for path in wanted.keys() - now.keys():
        place = store.top / path
        blocking = [each for each in place.parents if each.is_relative_to(store.top) and not _is_folder(each)]
        if not blocking and _is_folder(place):
            inside = (Path(top, name) for top, folders, files in os.walk(place) for name in folders + files)
            blocking = [each for each in inside if not _is_folder(each)]
        else:
            blocking = [each for each in (blocking or [place])[-1:] if os.path.lexists(each)]
        names = (each.relative_to(store.top).as_posix() for each in blocking)
        yield from (name for name in names if name not in now or name in wanted)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _merged(store: Store, versions: tuple[Entry, ...]) -> tuple[Entry] | None:
    if len(versions) != 3 or any(each.mode not in _PLAIN_FILES or each.stage != "0" for each in versions):
        return None
    old, new, current = versions
    mode = old.mode if current.mode == new.mode else current.mode
    if new.blob in (old.blob, current.blob):
        return (Entry(mode, old.blob if new.blob == current.blob else current.blob),)
    with tempfile.TemporaryDirectory(dir=store.path) as folder:
        files = [Path(folder, name) for name in ("current", "base", "other")]
        for file, entry in zip(files, (current, new, old), strict=True):
            file.write_bytes(store.read(entry.blob))
        if store.git.maybe("merge-file", "--quiet", *map(str, files)) is None:
            return None
        return (Entry(mode, store.write(files[0].read_bytes())),)
