"""Adding and removing sources."""

import os
import re
from pathlib import Path

from runbell.app.configuring import change_config
from runbell.app.context import App, View
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.requests import imported_jobs
from runbell.app.tasks import checks, index
from runbell.app.tasks.sources import Source, added_sources, source_named
from runbell.base import doorbell
from runbell.base.errors import AlreadyExists, BadInput
from runbell.base.home import short_path
from runbell.base.macos import real_path
from runbell.compat import folders
from runbell.compat.foreign import ForeignDialect
from runbell.compat.jobs import Store, free_name
from runbell.library.folders import project_folders
from runbell.store import task_rows
from runbell.task.dialect import PROJECT_TASKS
from runbell.task.names import check_new_name


def add(app: App, path: Path, now: float, *, name: str | None = None, trust: bool = False) -> Source:
    """Adding a folder again changes only whether it is trusted."""
    authority.permit(app, Action.CHANGE_SOURCES)
    if trust:  # which approves its tasks, now and to come
        authority.permit(app, Action.APPROVE)
    if not (path := real_path(path)).is_dir():
        raise BadInput(f"{path} is not a folder. Name a repository, or another scheduler's folder of tasks.")
    return _add(app, *_recognise(path), now, name=name, trust=trust)


def _add(
    app: App, kind: str, folder: Path, label: str, now: float, *, name: str | None = None, trust: bool = False
) -> Source:
    if folder == real_path(app.home.tasks):
        raise BadInput(f"{folder} is the home's own folder of tasks, which is always read.")
    known = {source.folder: source.name for source in added_sources(app)}
    if folder in known and name not in (None, known[folder]):
        raise BadInput(f"{folder} is the source `{known[folder]}` already. Remove that first.")
    if folder not in known and name in known.values():
        raise BadInput(f"Another source is named `{name}`. Choose another --name.")
    name = known.get(folder) or (check_new_name(name) if name else _free_name(label, list(known.values())))
    store = _take_over(app, folders.dialect_of(kind, folder, is_trusted=trust)) if kind != "runbell" else None
    change_config(app.home, ("sources", name), {"path": short_path(folder), "format": kind, "trust": trust})
    _take_in(app, now)
    if store:
        rows = [
            row
            for file in task_rows.of_folder(app.db, f"{folder}{os.sep}")
            for row in task_rows.of_file(app.db, file)
        ]
        app.remarks += [f"{name}/{job.title}: {note}" for job in store.jobs for note in job.notes]
        app.remarks[:] = [*checks.remarks_on_saved(app, rows, now), *store.notes, store.tool.warning]
    return source_named(app, name)


def project_source(app: App, cwd: Path, now: float) -> Source:
    """That of the repository around `cwd`, added if need be."""
    top = real_path(project_folders(cwd)[-1])
    known = (source for source in added_sources(app) if source.folder == top / PROJECT_TASKS)
    if source := next(known, None):
        return source
    authority.permit(app, Action.CHANGE_SOURCES)
    return _add(app, *(_repository(top) or _recognise(top)), now)


def remove(app: App, name: str, now: float) -> Source:
    """Its files stay, and so does their state: adding it again fires nothing twice."""
    authority.permit(app, Action.CHANGE_SOURCES)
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
        "tasks": len(task_rows.of_folder(app.db, source.file(""))),
    }


def _take_over(app: App, dialect: ForeignDialect) -> Store:
    """Before the folder is a source, so that its first run already continues its session."""
    store = dialect.takeover()
    store.jobs = dialect.store().jobs
    if copies := imported_jobs.copies_of(app, store):
        raise AlreadyExists(
            f"The tasks of {dialect.folder} were imported, and would run twice. "
            f"Delete {', '.join(copies)} first."
        )
    imported_jobs.take_sessions(app, store)
    return store


def _repository(path: Path) -> tuple[str, Path, str] | None:
    for top in (path, path.parent, path.parent.parent):
        if path in (top, top / PROJECT_TASKS.parent, top / PROJECT_TASKS) and (top / PROJECT_TASKS).is_dir():
            return "runbell", top / PROJECT_TASKS, top.name
    return ("runbell", path / PROJECT_TASKS, path.name) if (path / ".git").exists() else None


def _recognise(path: Path) -> tuple[str, Path, str]:
    """The format, the folder of task files, and a name for it."""
    repository = _repository(path)
    # A vault is often a repository too.
    if not (repository and repository[1].is_dir()) and (found := folders.recognise(path)):
        dialect, label = found
        return dialect.tool.name, dialect.folder, label
    if repository:
        return repository
    raise BadInput(
        f"{path} is neither the top of a git repository, nor has it a {PROJECT_TASKS} folder or the tasks of "
        "a scheduler that can be read in place. For other schedulers, use `runbell import`."
    )


def _free_name(label: str, taken: list[str]) -> str:
    return free_name(re.sub(r"[^\w.-]+", "-", label).strip(".-") or "project", taken)


def _take_in(app: App, now: float) -> None:
    app.reload_settings()
    index.refresh(app, now)
    doorbell.ring(app.home.doorbell)
