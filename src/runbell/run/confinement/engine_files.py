"""An engine's own files, in stand-ins for the folders where it keeps them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from runbell.base.files import stamp, write_atomically
from runbell.engines.needs import Needs
from runbell.run.confinement.copies import Login, read_plain, write_plain
from runbell.run.confinement.view import View


def make_folder(view: View, folder: Path) -> None:
    """Writable for the run, and empty."""
    view.follow(folder)
    inside = view.behind(folder.resolve()) or view.stand_in(folder.resolve())
    inside.mkdir(parents=True, exist_ok=True)


def put(view: View, file: Path, data: bytes) -> None:
    if inside := _behind(view, file):
        write_plain(inside, data)


def logins(view: View, needs: Needs, note: Callable[[str], None]) -> Iterator[Login]:
    for file, fields in needs.logins.items():
        if file.is_file() and (inside := _behind(view, file)):
            yield Login(file, inside, fields, note)


class Sessions:
    """A run sees no session but its own. That is kept where the engine would, so it goes on outside too."""

    def __init__(self, view: View, needs: Needs) -> None:
        self._view, self._needs = view, needs
        self._given: set[str] = set()
        self._stamps: dict[Path, str] = {}

    def carry_in(self, session_id: str) -> None:
        self._given.add(session_id)
        if self._needs.kept and self._is_inside(session_id):
            return
        for folder, glob in self._globs(session_id):
            for file in filter(Path.is_file, folder.glob(glob)):
                if self._stamps.get(file) != (now := stamp(file)):
                    self._stamps[file] = now
                    put(self._view, file, file.read_bytes())

    def carry_out(self, session_id: str) -> None:
        """The run says which session it had, so one that it was not given is never replaced."""
        for folder, glob in () if self._needs.kept else self._globs(session_id):
            if not (inside := self._view.behind(folder.resolve())):
                continue
            for file in inside.glob(glob):
                real = folder / file.relative_to(inside)
                if (session_id in self._given or not real.exists()) and (
                    data := read_plain(file)
                ) is not None:
                    real.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    write_atomically(real, data)

    def _is_inside(self, session_id: str) -> bool:
        places = ((self._view.behind(folder.resolve()), glob) for folder, glob in self._globs(session_id))
        return any(any(inside.glob(glob)) for inside, glob in places if inside and session_id in glob)

    def _globs(self, session_id: str) -> Iterator[tuple[Path, str]]:
        if re.fullmatch(r"[\w-]{1,100}", session_id):
            for folder, globs in self._needs.sessions.items():
                yield from ((folder, glob.format(id=session_id)) for glob in globs)


def _behind(view: View, file: Path) -> Path | None:
    return view.behind(file.parent.resolve() / file.name)
