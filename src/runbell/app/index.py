"""Keeping the task index true to the files. Only a file whose stamp changed is read."""

import os
from collections.abc import Iterable

from runbell.app.context import App
from runbell.base.errors import NotFound, RunbellError, did_you_mean
from runbell.base.files import stamp
from runbell.store import tasks
from runbell.store.tasks import TaskRow
from runbell.task.names import is_task_file, normal_name


def refresh(app: App, now: float, files: Iterable[str] | None = None) -> None:
    """Bring these files up to date in the index, or all of them."""
    if files is None:
        known = tasks.stamps(app.db)
        on_disk = {file_key(file): file for file in _task_files(app)}
        files = (dict(zip(known, known, strict=True)) | on_disk).values()
    else:
        files = list(files)
        known = {row.file: row.stamp for file in files for row in tasks.of_file(app.db, file) if row.present}
    if changed := [file for file in files if known.get(file_key(file)) != stamp_of(app, file)]:
        from runbell.app.reindex import reindex

        reindex(app, changed, now)


def stamp_of(app: App, file: str) -> str:
    return f"{stamp(f'{app.home.tasks}{os.sep}{file}')} {app.settings.fingerprint}"


def file_key(file: str) -> str:
    """A file's name as the index holds it: SQLite takes only valid text."""
    return file if file.isascii() else file.encode(errors="backslashreplace").decode()


def find_rows(app: App, name: str, now: float, *, vanished: bool = False) -> list[TaskRow]:
    """The task of that name, or the tasks that the file of that name makes."""
    refresh(app, now)
    name = normal_name(name)
    rows = [row for row in tasks.named(app.db, name) if row.present or vanished]
    if not rows:
        hint = did_you_mean(name, tasks.names(app.db)) or " `runbell list` shows the tasks."
        raise NotFound(f"There is no task named `{name}`.{hint}")
    return rows


def find_row(app: App, name: str, now: float) -> TaskRow:
    first, *others = rows = find_rows(app, name, now)
    if others:
        names = ", ".join(row.name for row in rows)
        raise NotFound(f"`{name}` makes one task for each directory. Name one of them: {names}.")
    return first


def _task_files(app: App) -> list[str]:
    try:
        return [file for file in os.listdir(app.home.tasks) if is_task_file(file)]
    except FileNotFoundError:
        return []  # a link to a drive or branch that is away; its tasks keep their state
    except OSError as error:
        raise RunbellError(f"The tasks folder {app.home.tasks} cannot be read: {error.strerror}.") from None
