"""Keeping the task index true to the files. Only a file whose stamp changed is read."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from runbell.app.context import App
from runbell.app.tasks.sources import Source, added_sources
from runbell.app.tasks.stamps import file_key, is_current
from runbell.base.errors import NeedsApproval, NotFound, RunbellError, did_you_mean
from runbell.base.home import expand_path
from runbell.store import approvals, task_rows
from runbell.store.task_rows import TaskRow
from runbell.task.names import is_task_file, may_be_a_note, normal_name

_MOST_NAMED = 10


def refresh(app: App, now: float, files: Iterable[str] | None = None) -> None:
    """Bring these files up to date in the index, or all of them."""
    if os.path.exists(app.home.move):
        from runbell.app.tasks.moves import finish_interrupted

        with app.catching_up():
            finish_interrupted(app)
    if files is None:
        known = task_rows.stamps(app.db)
        on_disk = [*_task_files(Source("", app.home.tasks)), *source_files(app)]
        files = (dict(zip(known, known, strict=True)) | {file_key(file): file for file in on_disk}).values()
    else:
        files = list(files)
        known = task_rows.stamps(app.db, list(map(file_key, files)))
    if changed := [file for file in files if not is_current(app, file, known.get(file_key(file), ""))]:
        from runbell.app.tasks.reindex import reindex

        with app.catching_up():
            reindex(app, changed, now)


def source_files(app: App) -> list[str]:
    """Those that are in a source's folder, or were when last seen."""
    files: dict[str, str] = {}
    for source in added_sources(app):
        files |= {file: file for file in task_rows.of_folder(app.db, source.file(""))}
        with suppress(RunbellError):  # a source that cannot be read must not stop the other tasks
            files |= {file_key(file): file for file in _task_files(source)}
    return list(files.values())


def find_rows(app: App, name: str, now: float, *, vanished: bool = False) -> list[TaskRow]:
    """The task of that name, or the tasks that the file of that name makes."""
    refresh(app, now)
    name = normal_name(name)
    rows = [row for row in task_rows.named(app.db, name) if row.parsed.present or vanished]
    if not rows:
        if name in approvals.requests(app.db):
            raise NeedsApproval(name)
        names = task_rows.names(app.db)
        in_source = next((each for each in names if each.endswith(f"/{name}")), name)
        hint = did_you_mean(in_source, names) or " `runbell list` shows the tasks."
        raise NotFound(f"There is no task named `{name}`.{hint}")
    # Callers judge a file by its first task, so one that is not approved must not hide behind others.
    return sorted(rows, key=lambda row: not row.parsed.needs_approval)


def find_row(app: App, name: str, now: float) -> TaskRow:
    first, *others = rows = find_rows(app, name, now)
    if others:
        names = ", ".join(row.name for row in rows[:_MOST_NAMED]) + (", ..." if rows[_MOST_NAMED:] else "")
        raise NotFound(f"`{name}` makes one task for each directory. Name one of them: {names}.")
    return first


def _task_files(source: Source) -> list[str]:
    try:
        files = os.listdir(source.folder)
        return [source.file(file) for file in files if is_task_file(file) or may_be_a_note(file)]
    except FileNotFoundError:
        return []  # a link to a drive or branch that is away; its tasks keep their state
    except OSError as error:
        raise RunbellError(f"The tasks folder {source.folder} cannot be read: {error.strerror}.") from None


def directory_of(app: App, row: TaskRow) -> Path:
    return expand_path(row.parsed.cwd) if row.parsed.cwd else app.home.work_folders / row.name
