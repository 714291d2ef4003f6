"""Creating, changing, renaming and removing task files. A failed edit leaves the file as it was."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from runbell.app import index, pausing
from runbell.app.checking import check_timely, vet
from runbell.app.context import App
from runbell.app.specs import first_agent
from runbell.base import doorbell
from runbell.base.errors import BadInput, RunbellError, VersionConflict
from runbell.base.files import sync_folder, write_atomically
from runbell.store import history, runs, tasks
from runbell.store.database import transaction
from runbell.store.tasks import TaskRow
from runbell.task.edit import EMPTY_FILE, Changes, rewrite
from runbell.task.file import MAX_TASK_BYTES, faults_in, parse_task, read_task_text
from runbell.task.frontmatter import parse_document
from runbell.task.names import check_new_name
from runbell.task.problem import Problem
from runbell.task.validate import build_task
from runbell.task.values import typed_settings

_LOCK_PATIENCE_SECONDS = 60
_CHOICES = ("engine", "model", "effort", "agent")


def create(app: App, name: str, changes: Changes, prompt: str, now: float) -> list[TaskRow]:
    if ("engine",) not in changes and (engine := app.settings.defaults.get("engine") or first_agent(app)):
        changes = {**changes, ("engine",): engine}
    text = rewrite(EMPTY_FILE, changes, prompt)
    _check_result(app, text, now, changes, is_new=True)
    return _add_file(app, name, text, now)


def update(
    app: App, name: str, changes: Changes, prompt: str | None, now: float, *, if_version: int | None = None
) -> list[TaskRow]:
    def change(path: Path, text: str) -> str:
        with faults_in(path):
            document = parse_document(text)
        for key in (key for key, value in changes.items() if value is None):
            if not document.root.child(key[0]):
                typed_settings({key[0]: None})  # refuses a misspelt key, which would unset nothing
        changed = rewrite(text, changes, prompt)
        # Switching off must work whatever else is wrong with the task.
        if (changes, prompt) != ({("enabled",): False}, None):
            _check_result(app, changed, now, changes)
        return changed

    return _change_file(app, name, change, now, if_version)


def set_enabled(
    app: App, name: str, enabled: bool, now: float, *, if_version: int | None = None
) -> list[TaskRow]:
    rows = update(app, name, {("enabled",): enabled}, None, now, if_version=if_version)
    return pausing.reset(app, name, now) if enabled and any(row.paused for row in rows) else rows


def replace_text(app: App, name: str, text: str, now: float, *, if_version: int) -> list[TaskRow]:
    def change(path: Path, _: str) -> str:
        parse_task(text, path, app.settings.defaults, lambda task: app.remarks.extend(vet(app, task)))
        return text

    return _change_file(app, name, change, now, if_version)


def copy(app: App, name: str, new_name: str, now: float) -> list[TaskRow]:
    """The copy is switched off, or the same work would be done twice."""
    path = app.home.tasks / file_rows(app, name, now)[0].file
    with faults_in(path):
        text = rewrite(read_task_text(path), {("enabled",): False})
    return _add_file(app, new_name, text, now)


def move(app: App, name: str, new_name: str, now: float) -> list[TaskRow]:
    new_name = check_new_name(new_name)
    with _editing(app), transaction(app.db):
        file = file_rows(app, name, now)[0].file
        target = _vacant_path(app, new_name)
        _drop_state(app, tasks.named(app.db, new_name), now)
        for row in tasks.of_file(app.db, file):
            old_name = row.name
            _, at, label = old_name.partition("@") if row.definition else ("", "", "")
            row.name, row.file = new_name + at + label, target.name
            if history.unfinished_of(app.db, row.name):
                raise RunbellError(f"A deleted task named `{row.name}` is still running. Wait, or cancel it.")
            tasks.save(app.db, row)
            history.rename(app.db, old_name, row.name)
            with suppress(OSError):
                (app.home.work_folders / old_name).rename(app.home.work_folders / row.name)
        os.rename(app.home.tasks / file, target)
        sync_folder(app.home.tasks)
    return index.find_rows(app, new_name, now)


def delete(app: App, name: str, now: float, *, if_version: int | None = None) -> list[TaskRow]:
    """Remove the file and the task's state. Its history stays, and a run in flight goes on."""
    with _editing(app):
        rows = file_rows(app, name, now, vanished=True)
        _check_version(rows, if_version)
        _remove(app, rows, now)
    return rows


def remove_spent_files(app: App, now: float) -> None:
    """`when_done: delete`. A task that never ran keeps its file, the only place that holds its prompt."""

    def spent(file: str) -> list[TaskRow]:
        rows = [row for row in tasks.of_file(app.db, file) if row.present]
        is_over = all(row.state == "done" and not history.unfinished_of(app.db, row.name) for row in rows)
        return rows if is_over and any(history.latest_started(app.db, row.name) for row in rows) else []

    for file in filter(spent, tasks.files_to_remove(app.db)):
        # The daemon waits for no editor; the next tick tries again.
        with suppress(Timeout), FileLock(app.home.edit_lock, timeout=0):
            index.refresh(app, now, [file])
            if (rows := spent(file)) and rows[0].delete_when_done:
                _remove(app, rows, now)


def file_rows(app: App, name: str, now: float, *, vanished: bool = False) -> list[TaskRow]:
    """The tasks of the file that `name` stands for."""
    rows = index.find_rows(app, name, now, vanished=vanished)
    siblings = [row for row in tasks.of_file(app.db, rows[0].file) if row.present]
    if len(siblings) > len(rows) and rows[0].present:
        whole = name.partition("@")[0]
        raise BadInput(f"`{name}` shares its file with other directories. Name `{whole}`, or edit its `cwd`.")
    return rows


@contextmanager
def _editing(app: App) -> Iterator[None]:
    try:
        with FileLock(app.home.edit_lock, timeout=_LOCK_PATIENCE_SECONDS, poll_interval=0.01):
            yield
    except Timeout:
        raise RunbellError("Another command has been editing tasks for a minute. Try again.") from None
    doorbell.ring(app.home.doorbell)


def _add_file(app: App, name: str, text: str, now: float) -> list[TaskRow]:
    name = check_new_name(name)
    with _editing(app):
        index.refresh(app, now)
        path = _vacant_path(app, name)
        # What a vanished file left behind, a pause or a spent `once`, is not this new task's.
        with transaction(app.db):
            _drop_state(app, tasks.named(app.db, name), now)
        write_atomically(path, text.encode())
        return index.find_rows(app, name, now)


def _change_file(
    app: App, name: str, change: Callable[[Path, str], str], now: float, if_version: int | None
) -> list[TaskRow]:
    with _editing(app):
        rows = file_rows(app, name, now)
        _check_version(rows, if_version)
        path = app.home.tasks / rows[0].file
        text = read_task_text(path)
        changed = change(path, text)
        # An editor takes no lock.
        if read_task_text(path) != text:
            raise VersionConflict(
                f"{path} was saved by someone else just now. Nothing was changed; try again."
            )
        if changed != text:
            write_atomically(path, changed.encode())
        index.refresh(app, now, [path.name])
        return [row for row in tasks.of_file(app.db, path.name) if row.present]


def _check_result(app: App, text: str, now: float, changes: Changes, *, is_new: bool = False) -> None:
    if len(text.encode(errors="replace")) > MAX_TASK_BYTES:
        raise Problem("The task would be larger than the limit of 1 MB. Shorten the prompt.")
    document = parse_document(text)
    task = build_task(document.settings, document.body, app.settings.defaults)
    if is_new or ("schedule",) in changes:
        check_timely(app, task, now)
    app.remarks += vet(app, task, with_choices=is_new or any(key[0] in _CHOICES for key in changes))


def _check_version(rows: list[TaskRow], expected: int | None) -> None:
    if expected is not None and expected != (actual := max(row.version for row in rows)):
        raise VersionConflict(
            f"`{rows[0].name}` is at version {actual}, not {expected}, so nothing was changed. "
            "Look at it with `runbell get`, then try again."
        )


def _vacant_path(app: App, name: str) -> Path:
    path = app.home.tasks / f"{name}.md"
    if os.path.lexists(path) or any(row.present for row in tasks.named(app.db, name)):
        raise BadInput(
            f"A task named `{name}` exists. Choose another name, or change it with `runbell update`."
        )
    return path


def _remove(app: App, rows: list[TaskRow], now: float) -> None:
    # The file goes first: without its state, a file that a crash left would be a new task and run again.
    if any(row.present for row in rows):
        (app.home.tasks / rows[0].file).unlink()
        sync_folder(app.home.tasks)
    with transaction(app.db):
        _drop_state(app, rows, now)


def _drop_state(app: App, rows: list[TaskRow], now: float) -> None:
    for row in rows:
        if run := history.pending_of(app.db, row.name):
            runs.skip(app.db, run, "withdrawn", now=now, note="The task was deleted.")
        tasks.delete(app.db, row.name)
