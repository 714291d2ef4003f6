"""What a run sees of the file system, whichever tool enforces it."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

_MOST_LINKS = 40


class Mount(NamedTuple):
    target: Path
    source: Path | None  # None is an empty folder
    is_writable: bool = False

    @property
    def is_real(self) -> bool:
        return self.source == self.target

    @property
    def is_stand_in(self) -> bool:
        return self.is_writable and self.source not in (None, self.target)


class View:
    """Nothing is in it until it is added. `private` is for the stand-ins."""

    def __init__(self, private: Path | None = None, untrusted: Iterable[Path] = ()) -> None:
        self.private = private
        self.links: dict[Path, str] = {}
        self._untrusted = list(untrusted)
        self._mounts: dict[Path, Mount] = {}
        self._shown: set[Path] = set()
        self._protected: set[Path] = set()
        self._is_read_only = False

    @contextmanager
    def read_only(self) -> Iterator[None]:
        """What is opened meanwhile is only shown, with no stand-in to carry changes back from."""
        private, self.private, self._is_read_only = self.private, None, True
        yield
        self.private, self._is_read_only = private, False

    def add(self, mount: Mount) -> None:
        mount = mount._replace(is_writable=False) if self._is_read_only else mount
        if self._mounts.get(mount.target, mount).source or not mount.source:  # what is hidden stays so
            self._mounts[mount.target] = mount

    def open(self, *paths: Path) -> None:
        for real in filter(None, map(self.follow, paths)):
            self.add(Mount(real, real, is_writable=True))

    def show(self, *paths: Path) -> None:
        """Read-only, unless they are in something that is open."""
        self._shown.update(filter(None, map(self.follow, paths)))

    def protect(self, *paths: Path) -> None:
        """Read-only where they would be writable. Nothing comes into sight by this."""
        self._protected.update(Path(os.path.realpath(path)) for path in paths)

    def hide(self, folder: Path) -> None:
        self.add(Mount(folder, None))

    def stand_in(self, folder: Path) -> Path:
        """A new, empty folder that the run finds at that place."""
        source = Path(tempfile.mkdtemp(dir=self.private))
        self.add(Mount(folder, source, is_writable=True))
        return source

    def behind(self, path: Path) -> Path | None:
        """Where the file is that the run finds at `path`, if that is in a stand-in."""
        mount = cover_of(path, self._mounts)
        return (
            mount.source / path.relative_to(mount.target)
            if mount and mount.source and mount.is_stand_in
            else None
        )

    def link_in_stand_in(self, path: Path, leads_to: str | Path) -> None:
        place = (folder := self.behind(path.parent)) and folder / path.name
        if place and place == place.resolve() and not os.path.lexists(place):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(leads_to)

    def is_untrusted(self, path: Path) -> bool:
        """Whether an earlier run may have put it there."""
        return any(folder in _upwards(path.parent) for folder in self._untrusted)

    def follow(self, path: Path) -> Path | None:
        """Its real path, with the links that lead there now in the view. None if a run may have laid one."""
        if not os.path.exists(path):
            return None
        links = list(links_on_the_way(path))
        if any(map(self.is_untrusted, links)):
            return None
        self.links |= {link: os.readlink(link) for link in links}
        return path.resolve() if links or ".." in path.parts else path.absolute()

    def mounts(self) -> dict[Path, Mount]:
        """By target, the shallow ones first, since a mount covers those below it."""
        mounts = dict(self._mounts)
        for path in sorted(self._shown, key=_depth):
            cover = cover_of(path, mounts)
            if not cover or not (cover.is_real or cover.target == path):
                mounts[path] = Mount(path, path)
        for path in sorted(self._protected, key=_depth):
            if (cover := cover_of(path, mounts)) and cover.is_real and cover.is_writable:
                mounts[path] = Mount(path, path)
        # A mount point cannot be renamed. Otherwise a run could put a link where the next command's mount is
        # taken from.
        for path in list(mounts):
            if (cover := cover_of(path.parent, mounts)) and cover.is_real and cover.is_writable:
                between = (folder for folder in path.parents if cover.target in folder.parents)
                mounts |= {folder: Mount(folder, folder, is_writable=True) for folder in between}
        return {path: mounts[path] for path in sorted(mounts, key=_depth)}


def cover_of(path: Path, mounts: dict[Path, Mount]) -> Mount | None:
    return next((mounts[each] for each in _upwards(path) if each in mounts), None)


@cache
def _upwards(path: Path) -> tuple[Path, ...]:
    return (path, *_upwards(path.parent)) if path.name else (path,)


def leads_out(path: Path, folders: Sequence[Path]) -> bool:
    """Of the first of these writable folders, by a link that is in any of them."""
    is_linked = any(folder in link.parents for link in links_on_the_way(path) for folder in folders)
    return is_linked and not path.resolve().is_relative_to(folders[0])


def links_on_the_way(path: Path) -> Iterator[Path]:
    """Each link that is followed to reach it, by its real place."""
    here, rest, followed = "/", list(reversed(path.absolute().parts)), 0
    while rest and followed < _MOST_LINKS:
        step = os.path.normpath(os.path.join(here, rest.pop()))
        if os.path.islink(step):
            yield Path(step)
            rest += reversed(Path(os.readlink(step)).parts)
            followed += 1
        else:
            here = step


def _depth(path: Path) -> int:
    return len(path.parts)
