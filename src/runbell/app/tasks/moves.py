"""Moving a task: its file, branch, notes, folder and state.

No transaction holds all of those. So the move is written down first, and whoever next reads the task files
finishes one that was cut short. Each step can be repeated.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from runbell.app.context import App
from runbell.app.tasks.writing import write
from runbell.base.errors import RunbellError
from runbell.base.files import stamp, sync_folder, write_atomically
from runbell.base.git import Git
from runbell.run.worktree.continued import ContinuedBranch
from runbell.store import approvals, history, imports, task_rows
from runbell.store.database import transaction
from runbell.task.names import TaskName


class Renaming(msgspec.Struct):
    """Of one task of the file."""

    row_id: int | None
    old: str
    new: str
    repository: str | None  # where it has a continued branch, which is named for it


class Move(msgspec.Struct):
    old_file: str
    old_stamp: str
    new_file: str
    text: str | None  # None within a folder, where the file is only renamed
    pin: str | None  # what is approved of the new file
    tasks: list[Renaming]


def carry_out(app: App, move: Move) -> None:
    with transaction(app.db):
        write_atomically(app.home.move, msgspec.json.encode(move))
        _take_steps(app, move)
    app.home.move.unlink(missing_ok=True)


def finish_interrupted(app: App) -> None:
    # One that is still under way holds the write lock. One that cannot be finished is undone.
    with suppress(FileNotFoundError, ValueError, RunbellError), transaction(app.db):
        _take_steps(app, msgspec.json.decode(app.home.move.read_bytes(), type=Move))
    if not app.db.in_transaction:
        app.home.move.unlink(missing_ok=True)


def _take_steps(app: App, move: Move) -> None:
    rows = {row.id: row for row in task_rows.of_file(app.db, move.old_file)}
    if any(task.row_id not in rows for task in move.tasks):
        return  # it has been done
    renamed: list[Renaming] = []
    try:
        for task in move.tasks:
            _rename_branch(task.repository, task.old, task.new)
            renamed.append(task)
        _move_file(app, move)
    except (RunbellError, OSError) as error:
        for task in renamed:
            _rename_branch(task.repository, task.new, task.old)
        app.home.move.unlink(missing_ok=True)
        raise RunbellError(f"The task was not moved: {str(error).rstrip('.')}.") from None
    _move_state(app, move, rows)


def _rename_branch(repository: str | None, old: str, new: str) -> None:
    if repository:
        ContinuedBranch(Git(Path(repository), os.environ).with_identity(), old).rename(new)


def _move_file(app: App, move: Move) -> None:
    old, new = app.home.tasks / move.old_file, app.home.tasks / move.new_file
    if not os.path.lexists(new):
        if move.text is None:
            os.rename(old, new)
        else:
            write(app, move.new_file, move.text)
    if move.text is not None and stamp(old) == move.old_stamp:
        try:
            old.unlink()
        except OSError:
            new.unlink()  # or the task would run twice
            raise
    with suppress(OSError):  # it has moved, and must not be told as a failure
        sync_folder(old.parent)


def _move_state(app: App, move: Move, rows: dict[int | None, task_rows.TaskRow]) -> None:
    home = app.home
    for task in move.tasks:
        row = rows[task.row_id]
        row.name, row.file = task.new, move.new_file
        task_rows.save(app.db, row)
        history.rename(app.db, task.old, task.new)
        for old, new in (
            (home.memory_of(task.old), home.memory_of(task.new)),
            (home.work_folders / task.old, home.work_folders / task.new),
        ):
            try:
                if os.path.lexists(old):
                    new.parent.mkdir(exist_ok=True)
                    old.replace(new)
            except OSError as error:
                app.remarks.append(f"{old} could not be moved to {new}: {error.strerror}.")
    old_name, new_name = TaskName.of(move.tasks[0].old).base, TaskName.of(move.tasks[0].new).base
    imports.rename(app.db, old_name, new_name)
    approvals.unpin(app.db, move.old_file)
    approvals.drop_request(app.db, old_name)
    if move.pin:
        approvals.pin(app.db, move.new_file, move.pin)
