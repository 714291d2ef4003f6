"""Adding and removing sources."""

import os
import re
from itertools import count
from pathlib import Path

from runbell.app import guards, index
from runbell.app.configuring import change_config
from runbell.app.context import App
from runbell.app.sources import Source, added_sources, source_named
from runbell.app.views import View
from runbell.base import doorbell
from runbell.base.errors import BadInput
from runbell.base.home import short_path
from runbell.library.folders import project_folders
from runbell.store import tasks
from runbell.task.dialect import PROJECT_TASKS
from runbell.task.names import check_new_name


def add(app: App, path: Path, now: float, *, name: str | None = None, trust: bool = False) -> Source:
    """Adding a folder again changes only whether it is trusted."""
    guards.require_person(app, "add a source")
    if not (path := Path(os.path.realpath(path))).is_dir():
        raise BadInput(f"{path} is not a folder. Name a repository, or another scheduler's folder of tasks.")
    kind, folder, label = _recognise(path)
    if folder == Path(os.path.realpath(app.home.tasks)):
        raise BadInput(f"{folder} is the home's own folder of tasks, which is always read.")
    known = {source.folder: source.name for source in added_sources(app)}
    if folder in known and name not in (None, known[folder]):
        raise BadInput(f"{folder} is the source `{known[folder]}` already. Remove that first.")
    if folder not in known and name in known.values():
        raise BadInput(f"Another source is named `{name}`. Choose another --name.")
    name = known.get(folder) or (check_new_name(name) if name else _free_name(label, list(known.values())))
    change_config(app.home, ("sources", name), {"path": short_path(folder), "format": kind, "trust": trust})
    _take_in(app, now)
    return source_named(app, name)


def project_source(app: App, cwd: Path, now: float) -> Source:
    """That of the repository around `cwd`, added if need be."""
    top = Path(os.path.realpath(project_folders(cwd)[-1]))
    known = (source for source in added_sources(app) if source.folder == top / PROJECT_TASKS)
    return next(known, None) or add(app, top, now)


def remove(app: App, name: str, now: float) -> Source:
    """Its files stay, and so does their state: adding it again fires nothing twice."""
    guards.require_person(app, "remove a source")
    source = source_named(app, name or "/")
    change_config(app.home, ("sources", name), None)
    _take_in(app, now)
    return source


def source_view(app: App, source: Source) -> View:
    return {
        "name": source.name,
        "path": str(source.folder),
        "format": source.format,
        "trust": source.trust,
        "tasks": len(tasks.of_folder(app.db, source.file(""))),
    }


def _recognise(path: Path) -> tuple[str, Path, str]:
    """The format, the folder of task files, and a name for it."""
    for top in (path, path.parent, path.parent.parent):
        if path in (top, top / PROJECT_TASKS.parent, top / PROJECT_TASKS) and (top / PROJECT_TASKS).is_dir():
            return "runbell", top / PROJECT_TASKS, top.name
    if (path / ".git").exists():
        return "runbell", path / PROJECT_TASKS, path.name
    raise BadInput(
        f"{path} is neither the top of a git repository, nor has it a {PROJECT_TASKS} folder or the tasks of "
        "a scheduler that can be read in place. For other schedulers, use `runbell import`."
    )


def _free_name(label: str, taken: list[str]) -> str:
    stem = re.sub(r"[^\w.-]+", "-", label).strip(".-") or "project"
    return next(name for number in count(1) if (name := stem + f"-{number}" * (number > 1)) not in taken)


def _take_in(app: App, now: float) -> None:
    app.reload_settings()
    index.refresh(app, now)
    doorbell.ring(app.home.doorbell)
