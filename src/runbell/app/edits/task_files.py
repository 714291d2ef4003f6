"""Writing and removing task files, one editor at a time, with the state that goes with them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from runbell.app.context import App
from runbell.app.edits.drafts import is_vouched_for
from runbell.app.tasks import index
from runbell.app.tasks.pins import Shown, digest_of, pin_of, shown_of
from runbell.app.tasks.sources import Source, source_of
from runbell.app.tasks.writing import Intent, set_intent, write
from runbell.base import doorbell
from runbell.base.errors import AlreadyExists, BadInput, RunbellError, VersionConflict
from runbell.base.files import sync_folder
from runbell.base.vocabulary import Reason
from runbell.store import approvals, history, runs, task_rows
from runbell.store.database import transaction
from runbell.store.task_rows import TaskRow
from runbell.task.dialect import Timer
from runbell.task.file import parse_task, read_task_text
from runbell.task.names import TaskName

_LOCK_TIMEOUT_SECONDS = 60


@contextmanager
def editing(app: App) -> Iterator[None]:
    try:
        with FileLock(app.home.edit_lock, timeout=_LOCK_TIMEOUT_SECONDS, poll_interval=0.01):
            yield
    except Timeout:
        raise RunbellError("Another command has been editing tasks for a minute. Try again.") from None
    doorbell.ring(app.home.doorbell)


def file_rows(app: App, name: str, now: float, *, vanished: bool = False) -> list[TaskRow]:
    """The tasks of the file that `name` stands for."""
    rows = index.find_rows(app, name, now, vanished=vanished)
    siblings = [row for row in task_rows.of_file(app.db, rows[0].file) if row.parsed.present]
    if len(siblings) > len(rows) and rows[0].parsed.present:
        whole = TaskName.of(name).base
        raise BadInput(f"`{name}` shares its file with other directories. Name `{whole}`, or edit its `cwd`.")
    return rows


def add_file(
    app: App,
    source: Source,
    name: str,
    text: str,
    now: float,
    *,
    is_approved: bool = True,
    timer: Timer | None = None,
    is_by_agent: bool = False,
) -> list[TaskRow]:
    with editing(app):
        index.refresh(app, now)
        file = vacant_file(app, source, name)
        # What a vanished file left behind, a pause or a spent `once`, is not this new task's.
        with transaction(app.db):
            drop_state(app, task_rows.named(app.db, name), now)
            set_intent(app, file, Intent(digest_of(text), is_by_agent, timer))
            if is_approved:
                vouch_for(app, source, file, text)
        with transaction(app.db):
            approvals.drop_request(app.db, name)
            write(app, file, text)
            index.refresh(app, now, [file])
        return index.find_rows(app, name, now)


def change_file(
    app: App,
    name: str,
    change: Callable[[Source, TaskRow, str], str],
    now: float,
    if_version: int | None,
    *,
    is_by_agent: bool = False,
) -> list[TaskRow]:
    with editing(app):
        rows = file_rows(app, name, now)
        check_version(rows, if_version)
        file, path = rows[0].file, app.home.tasks / rows[0].file
        if not (source := source_of(app, file)):
            raise BadInput(app.settings.error)
        text = read_task_text(path)
        is_approved = is_vouched_for(source, rows[0])
        shown = to_approve(app, source, file, text)
        changed = change(source, rows[0], text)
        # An editor takes no lock.
        if read_task_text(path) != text:
            raise VersionConflict(
                f"{path} was saved by someone else just now. Nothing was changed; try again."
            )
        if is_by_agent and changed != text:
            set_intent(app, file, Intent(digest_of(changed), is_by_agent))
        # One transaction, or the daemon could find the new text beside the old approval.
        with transaction(app.db):
            if changed != text:
                if is_approved and shown and (pin := pin_of(app, file)) and pin.covers(shown):
                    vouch_for(app, source, file, changed)
                write(app, file, changed)
            index.refresh(app, now, [file])
        return [row for row in task_rows.of_file(app.db, file) if row.parsed.present]


def vouch_for(app: App, source: Source, file: str, text: str) -> None:
    """What is written through Runbell needs no approval."""
    if shown := to_approve(app, source, file, text):
        approvals.pin(app.db, file, shown.stored)


def to_approve(app: App, source: Source, file: str, text: str) -> Shown | None:
    if source.needs_approval:
        with suppress(BadInput):
            task = parse_task(text, app.home.tasks / file, app.settings.defaults, dialect=source.dialect)
            return shown_of(app, text, task, source)[0]
    return None


def check_version(rows: list[TaskRow], expected: int | None) -> None:
    if expected is not None and expected != (actual := max(row.parsed.version for row in rows)):
        raise VersionConflict(
            f"`{rows[0].name}` is at version {actual}, not {expected}, so nothing was changed. "
            "Look at it with `runbell get`, then try again."
        )


def check_vacant(app: App, source: Source, name: str, now: float) -> None:
    """For a new name. Most laptops keep `Standup` and `standup` as one file."""
    index.refresh(app, now)
    vacant_file(app, source, name)
    taken = (each.partition("@")[0] for each in task_rows.names(app.db))
    if alike := next((each for each in taken if each.casefold() == name.casefold()), None):
        raise AlreadyExists(
            f"`{alike}` exists, and most computers take the two for one file. Choose another name."
        )


def vacant_file(app: App, source: Source, name: str) -> str:
    file = source.file(f"{TaskName.of(name).stem}.md")
    if os.path.lexists(app.home.tasks / file) or task_rows.exists(app.db, name):
        raise AlreadyExists(
            f"A task named `{name}` exists. Choose another name, or change it with `runbell update`."
        )
    return file


def remove(app: App, rows: list[TaskRow], now: float) -> None:
    # The file goes first: without its state, a file that a crash left would be a new task and run again.
    if any(row.parsed.present for row in rows):
        (path := app.home.tasks / rows[0].file).unlink()
        sync_folder(path.parent)
    with transaction(app.db):
        drop_state(app, rows, now)


def drop_state(app: App, rows: list[TaskRow], now: float) -> None:
    for row in rows:
        for run in filter(None, (history.pending_of(app.db, row.name), *history.queue_of(app.db, row.name))):
            runs.skip(app.db, run, Reason.WITHDRAWN, now=now, note="The task was deleted.")
        task_rows.delete(app.db, row.name)
        approvals.unpin(app.db, row.file)
        app.home.memory_of(row.name).unlink(missing_ok=True)
