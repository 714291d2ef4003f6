"""How the files of one folder say what they mean. Other tools' dialects are in `compat`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from runbell.base.home import expand_path, short_path
from runbell.task.frontmatter import canonical
from runbell.task.problem import KeyPath

PROJECT_TASKS = Path(".runbell", "tasks")


class Timer(NamedTuple):
    """Where another tool had got to with a task."""

    next_at: float | None = None
    is_spent: bool = False
    is_owed: bool = False  # whether a `next_at` in the past is a missed slot, or just sets the beat
    failures: int = 0
    is_paused: bool = False


class Dialect:
    """That of the home's own tasks: a file means what it says."""

    is_foreign = False

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @property
    def depends_on(self) -> list[Path]:
        """Other files that change what these mean."""
        return []

    def read(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A file's frontmatter in Runbell's keys."""
        return dict(settings)

    def write(self, changes: Mapping[KeyPath, Any]) -> dict[KeyPath, Any]:
        """Changes to Runbell's keys, as changes to the file."""
        return dict(changes)

    def check_edited(self, settings: Mapping[str, Any]) -> None:
        """Raises for what a person typed that the folder's own tool could not read."""

    def notes(self, settings: Mapping[str, Any]) -> list[str]:
        """What of the file does not carry over."""
        return []

    def timer(self, stem: str) -> Timer | None:
        """For a file that is seen for the first time."""
        return None


class ProjectDialect(Dialect):
    """A repository's tasks. `cwd` is relative to it, so that they work in every clone."""

    @property
    def repository(self) -> Path:
        return self.folder.parent.parent

    def read(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        written = next((name for name in settings if canonical(name) == "cwd"), "cwd")
        return dict(settings) | {written: self._each(settings.get(written) or ".", absolute=True)}

    def write(self, changes: Mapping[KeyPath, Any]) -> dict[KeyPath, Any]:
        if not (cwd := changes.get(("cwd",))):
            return dict(changes)
        relative = self._each(cwd, absolute=False)
        return dict(changes) | {("cwd",): None if relative == "." else relative}

    def _each(self, cwd: Any, *, absolute: bool) -> Any:
        if isinstance(cwd, list | tuple):
            return [self._each(each, absolute=absolute) for each in cwd]
        if not isinstance(cwd, str):
            return cwd
        path = Path(os.path.normpath(self.repository / expand_path(cwd)))
        if absolute or not path.is_relative_to(self.repository):
            return short_path(path)
        return path.relative_to(self.repository).as_posix()
