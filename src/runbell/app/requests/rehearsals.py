"""What saving a form would lead to, without saving it: all that is wrong, and the coming times."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.edits import drafts, task_edits, task_files
from runbell.app.tasks import checks, cursors
from runbell.app.tasks.reindex import describe
from runbell.app.tasks.sources import Source, source_named, source_of
from runbell.app.views.forecasts import Forecast, pinned_down
from runbell.base.clock import from_epoch
from runbell.base.errors import BadInput
from runbell.base.home import expand_path
from runbell.base.vocabulary import State
from runbell.store.database import transaction
from runbell.store.task_rows import TaskRow
from runbell.task.directories import Glob, as_list
from runbell.task.edit import EMPTY_FILE, parse_key
from runbell.task.file import read_task_text
from runbell.task.model import Task
from runbell.task.problem import KeyPath, Problem
from runbell.timing.zones import find_zone

# What stands in for a wrong value, so that the search can go on to the next. Any other is left out.
_STAND_INS: dict[KeyPath, Any] = {("schedule",): "manual"}


def problems(app: App, name: str, keys: Mapping[str, Any], now: float, *, is_new: bool) -> list[Problem]:
    """`keys` are as for `inputs.create` or `inputs.update`."""
    found: dict[KeyPath, Problem] = {}
    source, text, may_ask_engine = source_named(app, ""), EMPTY_FILE, True
    if is_new:
        try:
            source, name = task_edits.place_of(app, name)
            task_files.check_vacant(app, source, name, now)
        except BadInput as error:
            found["name",] = Problem(
                str(error) if name else "missing. Try one like `daily-report`.", ("name",)
            )
    else:
        source, text = _file_of(app, row := task_files.file_rows(app, name, now)[0])
        may_ask_engine = drafts.is_vouched_for(source, row)
    changes = {parse_key(key): value for key, value in keys.items() if key != "prompt"}
    prompt, task = keys.get("prompt", "" if is_new else None), None
    while True:
        try:
            task = drafts.draft(app, source, text, _pinned(app, changes, now), "-")[1]
            if is_new or ("schedule",) in changes:
                checks.check_new_schedule(app, task, now)
            checks.vet(app, task, with_choices=False, name=name)
            break
        except Problem as problem:
            if found.setdefault(problem.key, problem) is not problem or not problem.key:
                break
            changes[problem.key] = _STAND_INS.get(problem.key)
    if task and prompt is not None and not prompt.strip() and not task.prompt_file:
        found["prompt",] = Problem("missing. Say what the task should do.", ("prompt",))
    if task and keys.keys() & {"cwd", "worktree"} and (fault := _fault_of_directory(task)):
        found.setdefault(("cwd",), Problem(fault, ("cwd",)))
    # Asking is slow, and with nothing else wrong, saving asks.
    if task and found and may_ask_engine and ("engine",) not in found:
        found = {problem.key: problem for problem in _wrong_choices(app, task)} | found
    return list(found.values())


def _wrong_choices(app: App, task: Task) -> list[Problem]:
    """Of the model, the effort and the agent, which only the engine's program can judge."""
    try:
        checks.vet(app, task)
    except Problem as problem:
        if problem.key in (("model",), ("effort",), ("agent",)):
            # Which efforts there are depends on the model.
            without: dict[str, Any] = {problem.key[0]: None, "effort": None}
            return [problem, *_wrong_choices(app, replace(task, **without))]
    return []


def _fault_of_directory(task: Task) -> str | None:
    """The command line only warns of these, since a script may make the directory next."""
    if task.worker:
        return None
    for folder in as_list(task.cwd):
        if not Glob.of(folder) and not os.path.isdir(expand_path(folder)):
            return f"there is no directory {folder}. Create it, or correct the path."
    return "a worktree is made from a git repository. Name one." if task.worktree and not task.cwd else None


def forecast(app: App, name: str, keys: Mapping[str, Any], now: float, count: int) -> tuple[Task, Forecast]:
    """Of the task `name` with these keys. One that is new or not active counts from now."""
    row, source, text = TaskRow("", ""), source_named(app, ""), EMPTY_FILE
    changes = {parse_key(key): value or None for key, value in keys.items()}
    if name and (saved := task_files.file_rows(app, name, now)[0]).state == State.ACTIVE:
        row, (source, text) = saved, _file_of(app, saved)
    task = drafts.draft(app, source, text, _pinned(app, changes, now), "-")[1]
    with transaction(app.db):
        describe(app, row, task, now, needs_approval=False)
        slots = cursors.upcoming(app, row, now, count)
        app.db.rollback()  # of what a new schedule writes off
    if row.next_slot and row.next_slot <= now:
        slots = [from_epoch(row.next_slot), *slots][: min(count, row.runs_left or count)]
    zone = find_zone(row.parsed.zone)
    return task, Forecast(None, row.parsed.summary or "", zone.key, [slot.astimezone(zone) for slot in slots])


def _file_of(app: App, row: TaskRow) -> tuple[Source, str]:
    if not (source := source_of(app, row.file)):
        raise BadInput(app.settings.error)
    return source, read_task_text(app.home.tasks / row.file)


def _pinned(app: App, changes: dict[KeyPath, Any], now: float) -> dict[KeyPath, Any]:
    zone = changes.get(("timezone",)) or app.settings.defaults.get("timezone") or app.settings.zone
    with suppress(KeyError, BadInput):  # which the draft then finds, with its key
        return changes | {("schedule",): pinned_down(changes["schedule",], zone, now)}
    return changes
