"""A task's memory in the home. A run that fails leaves it alone, and none writes over a person's edit."""

import os
from collections import defaultdict
from difflib import SequenceMatcher, unified_diff

from msgspec.structs import replace

from runbell.app.context import App
from runbell.base.errors import BadInput
from runbell.base.files import write_atomically
from runbell.base.vocabulary import Reason, Status
from runbell.run.inputs.memory import MAX_CHARACTERS, read_notes
from runbell.run.spec import MemoryChange, Result
from runbell.store import task_rows

_MOST_OF_A_DIFF = 3 * MAX_CHARACTERS


def for_run(app: App, task: str) -> tuple[str, str | None]:
    """The notes, or why they cannot be used."""
    try:
        notes = _read(app, task)
    except BadInput as error:
        return "", str(error)
    if len(notes) > MAX_CHARACTERS:
        return "", f"{app.home.memory_of(task)} has {_too_long(notes)}. Shorten it."
    return notes, None


def take_in(app: App, task: str, result: Result) -> Result:
    """Keeps the run's change if it may be kept, and puts it into the record either way."""
    if not (change := result.memory):
        return result
    lines = list(unified_diff(_lines(change.before), _lines(change.after), lineterm="", n=1))[2:]
    details, notes = replace(result.details, memory_diff="\n".join(lines)[:_MOST_OF_A_DIFF]), result.notes
    try:
        if result.status != Status.COMPLETED and result.reason != Reason.QUESTION:
            raise BadInput("the run did not complete.")
        _keep(app, task, change)
    except (BadInput, OSError) as error:
        notes = [*notes, f"Its change to the memory was not kept: {error}"]
    return replace(result, details=details, notes=notes)


def _keep(app: App, task: str, change: MemoryChange) -> None:
    if not task_rows.get(app.db, task):
        raise BadInput("the task has been deleted.")
    current = _read(app, task)
    notes = change.after if current == change.before else _merged(change.before, current, change.after)
    if len(notes) > MAX_CHARACTERS:
        raise BadInput(f"it would have {_too_long(notes)}.")
    (file := app.home.memory_of(task)).parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, notes.encode())


def _read(app: App, task: str) -> str:
    return read_notes(file) if os.path.lexists(file := app.home.memory_of(task)) else ""


def _too_long(notes: str) -> str:
    return f"{len(notes):,} characters, more than the limit of {MAX_CHARACTERS:,}"


def _lines(notes: str) -> list[str]:
    return notes.split("\n")[:-1]


def _merged(base: str, *versions: str) -> str:
    """Without the lines that any version removed, and with those that any added, once."""
    old = _lines(base)
    removed: set[int] = set()
    added_before: defaultdict[int, list[str]] = defaultdict(list)
    for new in map(_lines, versions):
        for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            if kind != "equal":
                removed.update(range(start, end))
                added_before[end] += [
                    line for line in new[new_start:new_end] if line not in added_before[end]
                ]
    merged = []
    for number, line in enumerate(old):
        merged += added_before[number] if number in removed else [*added_before[number], line]
    return "".join(f"{line}\n" for line in (*merged, *added_before[len(old)]))
