"""The folders that hold task files: the home's own, and each source's."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from runbell.app.context import App
from runbell.base.errors import NotFound, did_you_mean
from runbell.base.home import expand_path
from runbell.task.names import TaskName

if TYPE_CHECKING:
    from runbell.task.dialect import Dialect


class Source(msgspec.Struct, frozen=True):
    name: str  # empty for the home
    folder: Path
    format: str = "runbell"
    trust: bool = False

    @property
    def needs_approval(self) -> bool:
        return bool(self.name) and self.format == "runbell" and not self.trust

    @property
    def dialect(self) -> "Dialect":
        from runbell.task.dialect import Dialect, ProjectDialect

        if self.format != "runbell":
            from runbell.compat.folders import dialect_of

            return dialect_of(self.format, self.folder, is_trusted=self.trust)
        return ProjectDialect(self.folder) if self.name else Dialect(self.folder)

    def file(self, filename: str) -> str:
        """As the index knows it: the home's by name, a source's by its whole path."""
        return os.path.join(self.folder, filename) if self.name else filename

    def task_name(self, stem: str) -> str:
        return TaskName(self.name, stem).base


def added_sources(app: App) -> list[Source]:
    return [
        Source(name, Path(os.path.abspath(expand_path(each.path))), each.format, each.trust)
        for name, each in app.settings.config.sources.items()
    ]


def source_of(app: App, file: str | Path) -> Source | None:
    """None for a file of a source that has been removed."""
    folder = (app.home.tasks / file).parent
    if folder == app.home.tasks:
        return Source("", folder)
    return next((source for source in added_sources(app) if source.folder == folder), None)


def source_named(app: App, name: str) -> Source:
    known = {source.name: source for source in added_sources(app)} | {"": Source("", app.home.tasks)}
    if name not in known:
        hint = did_you_mean(name, known) or " `runbell source list` shows the sources."
        raise NotFound(f"There is no source `{name}`, and a task's own name may not hold `/`.{hint}")
    return known[name]
