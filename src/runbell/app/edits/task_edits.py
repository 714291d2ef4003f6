"""Creating, changing, renaming and removing tasks. A failed edit leaves the file as it was."""

import re
from contextlib import suppress
from itertools import count

from filelock import FileLock, Timeout

from runbell.app.agents import fallbacks
from runbell.app.agents.installed import agent_for_new_task
from runbell.app.context import App
from runbell.app.edits import authority, ceilings, drafts, task_files
from runbell.app.edits.authority import Action
from runbell.app.edits.callers import is_agent_or_run
from runbell.app.edits.task_files import file_rows
from runbell.app.runs import budgets, continued
from runbell.app.tasks import cursors, index, moves
from runbell.app.tasks.checks import vet
from runbell.app.tasks.cursors import is_stranded
from runbell.app.tasks.sources import Source, source_named, source_of
from runbell.base.errors import BadInput, NeedsApproval, RunbellError
from runbell.base.files import stamp
from runbell.base.vocabulary import State
from runbell.store import approvals, conversations, history, limits, runs, task_rows
from runbell.store.database import transaction
from runbell.store.task_rows import TaskRow
from runbell.task.edit import EMPTY_FILE, Changes, rewrite
from runbell.task.file import faults_in, parse_task, read_task_text
from runbell.task.frontmatter import canonical, parse_document
from runbell.task.model import Task
from runbell.task.names import TaskName, check_new_name, normal_name
from runbell.task.values import typed_settings

_SWITCH_OFF: Changes = {("enabled",): False}


def create(app: App, name: str, changes: Changes, prompt: str, now: float) -> list[TaskRow]:
    """What goes past an agent's ceiling is kept as a request, in the state `needs_approval`."""
    authority.permit(app, Action.SAVE)
    source, name = place_of(app, name)
    if not source.dialect.is_foreign:
        usual = ceilings.usual_keys(app, {key[0]: value for key, value in changes.items()})
        changes = {**changes, **{(key,): value for key, value in usual.items()}}
        if ("engine",) not in changes and (
            engine := app.settings.defaults.get("engine") or agent_for_new_task(app)
        ):
            changes = {**changes, ("engine",): engine}
    task_files.check_vacant(app, source, name, now)
    text, task = drafts.draft(app, source, EMPTY_FILE, changes, prompt)
    if drafts.must_wait(app, name, task, changes, prompt, now, is_new=True):
        return [drafts.requested_row(app, approvals.requests(app.db)[name], now)]
    if source.dialect.is_foreign and task.start_now and task.enabled:
        app.remarks.append("A new task in this folder also runs right away.")
    return task_files.add_file(app, source, name, text, now, is_by_agent=is_agent_or_run(app))


def update(
    app: App, name: str, changes: Changes, prompt: str | None, now: float, *, if_version: int | None = None
) -> list[TaskRow]:
    switches_off = (changes, prompt) == (_SWITCH_OFF, None)
    authority.permit(app, Action.DISABLE if switches_off else Action.SAVE, name)
    if request := drafts.new_request(app, name, now):
        merged = {
            key: value for key, value in (dict(request.changes) | dict(changes)).items() if value is not None
        }
        if app.client and not switches_off:  # judged afresh, as if it had asked for this at first
            return create(app, name, merged, prompt or request.prompt or "", now)
        return [drafts.revise(app, request, merged, prompt or request.prompt, now)]

    def change(source: Source, row: TaskRow, text: str) -> str:
        with faults_in(app.home.tasks / row.file):
            document = parse_document(text)
        if switches_off:  # must work whatever else is wrong with the task
            authority.admit(app, Action.DISABLE, name)
            return rewrite(text, changes)
        for key in (key for key, value in changes.items() if value is None):
            if not document.root.child(key[0]):
                typed_settings({key[0]: None})  # refuses a misspelt key, which would unset nothing
        changed, task = drafts.draft(app, source, text, changes, prompt)
        own_name, is_vouched = row.base_name, drafts.is_vouched_for(source, row)
        waits = drafts.must_wait(app, own_name, task, changes, prompt, now, may_ask_engine=is_vouched)
        return text if waits else changed

    is_by_agent = not switches_off and is_agent_or_run(app)
    return task_files.change_file(app, name, change, now, if_version, is_by_agent=is_by_agent)


def set_enabled(
    app: App, name: str, enabled: bool, now: float, *, if_version: int | None = None
) -> list[TaskRow]:
    rows = update(app, name, {("enabled",): enabled}, None, now, if_version=if_version)
    is_held = any(row.progress.paused for row in rows) and normal_name(name) not in approvals.requests(app.db)
    return reset(app, name, now) if enabled and is_held else rows


def replace_text(app: App, name: str, text: str, now: float, *, if_version: int) -> list[TaskRow]:
    authority.permit(app, Action.REWRITE)

    def change(source: Source, row: TaskRow, _: str) -> str:
        def check(task: Task) -> None:
            source.dialect.check_edited(parse_document(text).settings)
            authority.admit(app, Action.REWRITE, name, drafts.as_it_would_run(app, task))
            app.remarks += vet(app, task, with_choices=drafts.is_vouched_for(source, row), name=name)

        drafts.check_size(text)
        parse_task(text, app.home.tasks / row.file, app.settings.defaults, check, source.dialect)
        return text

    return task_files.change_file(app, name, change, now, if_version, is_by_agent=is_agent_or_run(app))


def copy(app: App, name: str, new_name: str, now: float) -> list[TaskRow]:
    """The copy is switched off, or the same work would be done twice."""
    authority.permit(app, Action.REWRITE)
    target, new_name = place_of(app, new_name)
    row = file_rows(app, name, now)[0]
    text = _carried(app, row, target, new_name)
    with faults_in(app.home.tasks / row.file):
        text = rewrite(text, _SWITCH_OFF)
    is_approved, is_by_agent = _is_vouched_for(app, row), row.progress.by_agent or is_agent_or_run(app)
    return task_files.add_file(
        app, target, new_name, text, now, is_approved=is_approved, is_by_agent=is_by_agent
    )


def name_for_copy(app: App, name: str, now: float) -> str:
    stem, taken = file_rows(app, name, now)[0].base_name + "-copy", task_rows.names(app.db)
    names = (stem + (f"-{number}" if number > 1 else "") for number in count(1))
    return next(each for each in names if not any(TaskName.of(other).base == each for other in taken))


def move(app: App, name: str, new_name: str, now: float) -> list[TaskRow]:
    """To another name, another source or both. A `new_name` of `SOURCE/` or `/` keeps the name."""
    authority.permit(app, Action.REWRITE)
    if new_name.endswith("/"):
        new_name += TaskName.of(name).within_source
    target, new_name = place_of(app, new_name.lstrip("/"))
    with task_files.editing(app):
        first = file_rows(app, name, now)[0]
        with transaction(app.db):
            planned = _planned_move(app, first, target, new_name, now)
        followers = task_rows.followers(app.db, first.name)
        moves.carry_out(app, planned)
    app.remarks += [
        f"`{row.name}` will not start, since its `after` names `{leader}`. Set it to `{new_name}`."
        for row, leader in followers
    ]
    return index.find_rows(app, new_name, now)


def _planned_move(app: App, first: TaskRow, target: Source, new_name: str, now: float) -> moves.Move:
    """It also drops what a vanished task of the new name has left."""
    old, file = app.home.tasks / first.file, task_files.vacant_file(app, target, new_name)
    old_stamp, text = stamp(old), _carried(app, first, target, new_name)
    task_files.drop_state(app, task_rows.named(app.db, new_name), now)
    tasks = []
    for row in task_rows.of_file(app.db, first.file):
        directory = TaskName.of(row.name).directory if row.parsed.definition else ""
        renamed = str(TaskName.of(new_name)._replace(directory=directory))
        if history.unfinished_of(app.db, renamed):
            raise RunbellError(f"A deleted task named `{renamed}` is still running. Wait, or cancel it.")
        has_branch = row.parsed.definition and row.task.continues_branch
        repository = continued.repository_to_rename_in(app, row.name) if has_branch else None
        tasks.append(moves.Renaming(row.id, row.name, renamed, repository))
    shown = task_files.to_approve(app, target, file, text) if _is_vouched_for(app, first) else None
    new_text = None if old.parent == target.folder else text
    return moves.Move(first.file, old_stamp, file, new_text, shown.stored if shown else None, tasks)


def delete(app: App, name: str, now: float, *, if_version: int | None = None) -> list[TaskRow]:
    """Remove the file and the task's state. Its history stays, and a run in flight goes on."""
    authority.permit(app, Action.DELETE, name)
    with task_files.editing(app):
        request = drafts.new_request(app, name, now)
        rows = [TaskRow(request.name, "")] if request else file_rows(app, name, now, vanished=True)
        if not request:
            task_files.check_version(rows, if_version)
        authority.admit(app, Action.DELETE, name)
        if not request:
            task_files.remove(app, rows, now)
        approvals.drop_request(app.db, rows[0].base_name)
    return rows


def remove_spent_files(app: App, now: float) -> None:
    """`when_done: delete`. A task that never ran keeps its file, the only place that holds its prompt."""

    def spent(file: str) -> list[TaskRow]:
        rows = [row for row in task_rows.of_file(app.db, file) if row.parsed.present]
        is_over = all(row.state == State.DONE and not history.unfinished_of(app.db, row.name) for row in rows)
        ran = [run for row in rows if is_over and (run := history.latest_started(app.db, row.name))]
        could_be_answered = (turn for run in ran for turn in conversations.turns(app.db, run))
        return (
            rows
            if ran and not any(conversations.is_waiting(app.db, each) for each in could_be_answered)
            else []
        )

    for file in filter(spent, task_rows.files_to_remove(app.db)):
        # The daemon waits for no editor; the next tick tries again.
        with suppress(Timeout), FileLock(app.home.edit_lock, timeout=0):
            index.refresh(app, now, [file])
            if (rows := spent(file)) and rows[0].parsed.delete_when_done:
                task_files.remove(app, rows, now)


def place_of(app: App, name: str) -> tuple[Source, str]:
    """Where a new task of that name goes, and the name as it will be."""
    asked = TaskName.of(name)
    has_source = re.fullmatch(r"\w[^/]*", asked.source)  # or else it is a path, which is refused as a name
    source = source_named(app, asked.source if has_source else "")
    return source, source.task_name(
        check_new_name(name.removeprefix(f"{source.name}/") if has_source else name)
    )


def _is_vouched_for(app: App, row: TaskRow) -> bool:
    source = source_of(app, row.file)
    return bool(source and drafts.is_vouched_for(source, row))


def _carried(app: App, row: TaskRow, target: Source, new_name: str) -> str:
    """The task's text as it must be written in `target` to mean the same."""
    path, source = app.home.tasks / row.file, source_of(app, row.file) or target
    text = read_task_text(path)
    if not _is_vouched_for(app, row) and not target.needs_approval:
        raise BadInput(row.parsed.error) if row.parsed.error else NeedsApproval(row.name)
    task = drafts.as_it_would_run(app, row.task) if row.parsed.definition else None
    authority.admit(app, Action.REWRITE, new_name, task)
    if source == target:
        return text
    with faults_in(path):
        document = parse_document(text)
        meant = source.dialect.read(document.settings)
        if source.dialect.is_foreign or target.dialect.is_foreign:
            changes: Changes = {(canonical(key),): value for key, value in meant.items()}
            return drafts.draft(app, target, EMPTY_FILE, changes, document.body)[0]
        cwd = next((value for key, value in meant.items() if canonical(key) == "cwd"), None)
        return rewrite(text, target.dialect.write({("cwd",): cwd}))


def reset(app: App, name: str, now: float, *, budget: bool = False) -> list[TaskRow]:
    """Clear its failures, pause and usage limits, and pull back a cursor that a wrong clock left ahead."""
    if budget:
        authority.permit(app, Action.RESET_BUDGET)
    found = index.find_rows(app, name, now)
    authority.admit(app, Action.RESET, name, found[0].task if found[0].parsed.definition else None)
    names = [row.name for row in found]
    with transaction(app.db):
        rows = [row for name in names if (row := task_rows.get(app.db, name))]
        for row in rows:
            progress, is_defined = row.progress, bool(row.parsed.definition)
            was_paused = progress.paused or progress.stopped
            progress.paused, progress.stopped, progress.failures = False, False, 0
            progress.idle_steps = 0
            if budget:
                progress.spent_usd, progress.spent_tokens, progress.out_of_budget = 0, 0, False
            elif is_defined and (spent := budgets.spent_total(row)):
                app.remarks.append(spent)
            for option in fallbacks.options(app, row.task, now) if is_defined and not app.client else ():
                limits.lift(app.db, *fallbacks.limited_names(option.engine, row.task.worker, row.name))
            runs.hurry_blocked(app.db, row.name, now=now)
            if is_defined and is_stranded(row, now):
                progress.anchor = min(progress.anchor or now, int(now))
                cursors.move_cursor(row, now, now)
                # Left waiting for its far-off time, it would make every slot until then an overlap.
                cursors.withdraw_pending(app, row.name, now, "The clock was set back.")
            elif is_defined and was_paused:
                cursors.skip_ahead(row, now)
            if row.parsed.continuous:  # by the morning, when its report is read, its time is over
                cursors.renew_end(row, now)
            task_rows.save(app.db, row)
    return rows
