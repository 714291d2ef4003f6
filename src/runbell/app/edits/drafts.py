"""What a task would be after a change, and whether that may be saved or must wait for a person."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.edits import authority, ceilings
from runbell.app.edits.authority import Action
from runbell.app.edits.callers import is_agent_or_run
from runbell.app.runs import announcements
from runbell.app.tasks import index
from runbell.app.tasks.checks import check_new_schedule, vet
from runbell.app.tasks.pins import shown_of
from runbell.app.tasks.reindex import describe
from runbell.app.tasks.sources import Source, source_named
from runbell.base import doorbell
from runbell.base.errors import BadInput, Forbidden
from runbell.library.markdown import custom_agent_of, read_markdown
from runbell.store import approvals, task_rows
from runbell.store.approvals import Request
from runbell.store.task_rows import ParsedFile, TaskRow
from runbell.task.directories import remarks_on
from runbell.task.edit import EMPTY_FILE, Changes, rewrite
from runbell.task.engines import SCRIPTS
from runbell.task.file import MAX_TASK_BYTES
from runbell.task.frontmatter import parse_document
from runbell.task.model import Task
from runbell.task.names import TaskName, normal_name
from runbell.task.problem import KeyPath, Problem
from runbell.task.validate import build_task

MOST_REQUESTS = 50
_CHOICES = ("engine", "model", "effort", "agent")


def draft(app: App, source: Source, text: str, changes: Changes, prompt: str | None) -> tuple[str, Task]:
    dialect = source.dialect
    if not dialect.is_foreign:
        changes = _keeping_defaults(app, text, changes)
    changed = rewrite(text, dialect.write(changes), prompt)
    check_size(changed)
    document = parse_document(changed)
    return changed, build_task(dialect.read(document.settings), document.body, app.settings.defaults)


def _keeping_defaults(app: App, text: str, changes: Changes) -> Changes:
    """A file's own value replaces the default whole, so setting a part must not drop the default's rest."""
    defaults, own = app.settings.defaults, parse_document(text).root
    parts = {key[0] for key, value in changes.items() if key[1:] and value is not None}
    inherited = parts & defaults.keys() & {"permissions", "worktree", "verify", "output"}
    kept: dict[KeyPath, Any] = {(name,): defaults[name] for name in inherited if not own.child(name)}
    kept |= {key: value for key, value in changes.items() if key not in kept or value is not None}
    preset, rules = app.settings.usual_task.rules.preset, kept.get(("permissions",))
    if isinstance(rules, Mapping) and "preset" not in rules and preset != "workspace":
        kept["permissions",] = {"preset": preset, **rules}
    return kept


def as_it_would_run(app: App, task: Task) -> Task:
    """With the custom agent that its prompt file names."""
    for path in shown_of(app, "", task)[0].prompt_files if not (task.agent or task.engine in SCRIPTS) else ():
        with suppress(BadInput):  # its runs are blocked
            if agent := custom_agent_of(read_markdown(Path(path))[0]):
                return replace(task, agent=agent)
    return task


def check_size(text: str) -> None:
    if len(text.encode(errors="replace")) > MAX_TASK_BYTES:
        raise Problem("The task would be larger than the limit of 1 MB. Shorten the prompt.")


def is_vouched_for(source: Source, row: TaskRow) -> bool:
    """Whether a person stands behind what the file says now. Nobody has seen an invalid one."""
    return not source.needs_approval or not (row.parsed.needs_approval or row.parsed.error)


def must_wait(
    app: App,
    name: str,
    task: Task,
    changes: Changes,
    prompt: str | None,
    now: float,
    *,
    is_new: bool = False,
    may_ask_engine: bool = True,
) -> bool:
    """Raises for what can never be saved. True when it was kept as a request instead."""
    if is_new or ("schedule",) in changes:
        check_new_schedule(app, task, now)
    vet(app, task, with_choices=False, name=name)
    if is_agent_or_run(app) and (named := as_it_would_run(app, task)) != task:
        task, changes = named, {**changes, ("agent",): named.agent}
    authority.admit(app, Action.SAVE, name, task)
    if app.client and (reasons := ceilings.needs_approval(app, task, name)):
        if len(approvals.requests(app.db).keys() - {name}) >= MOST_REQUESTS:
            raise Forbidden(
                f"{MOST_REQUESTS} requests already wait for approval. Ask the person to settle them."
            )
        request = Request(name, is_new, list(changes.items()), prompt, reasons, app.client.name, now)
        if earlier := approvals.requests(app.db).get(name):
            request = request if is_new or earlier.is_new else _joined(earlier, request)
        else:
            why = f"{app.client.name} asked: {'; '.join(reasons)}."
            announcements.announce_approval(
                app, announcements.recipients(app, task_rows.get(app.db, name)), [name], why, now
            )
        approvals.put_request(app.db, request)
        doorbell.ring(app.home.doorbell)
        return True
    app.remarks += remarks_on(task.cwd)
    # Only now: this starts the engine's program in the task's directory, with the task's variables.
    if may_ask_engine and (is_new or any(key[0] in _CHOICES for key in changes)):
        app.remarks += vet(app, task, name=name)
    return False


def revise(app: App, request: Request, changes: Changes, prompt: str | None, now: float) -> TaskRow:
    """Change a task that is only asked for. It goes on waiting, whoever changes it."""
    source = source_named(app, TaskName.of(request.name).source)
    _, task = draft(app, source, EMPTY_FILE, changes, prompt)
    if changes.get(("schedule",)) != dict(request.changes).get(("schedule",)):
        check_new_schedule(app, task, now)
    vet(app, task, with_choices=False, name=request.name)
    authority.admit(app, Action.SAVE, request.name, task)
    request = replace(request, changes=list(changes.items()), prompt=prompt)
    approvals.put_request(app.db, request)
    return requested_row(app, request, now)


def _joined(earlier: Request, later: Request) -> Request:
    kept = [
        (key, value)
        for key, value in earlier.changes
        if not any(key[: len(new)] == new for new, _ in later.changes)
    ]
    prompt = earlier.prompt if later.prompt is None else later.prompt
    reasons = list(dict.fromkeys((*earlier.reasons, *later.reasons)))
    return replace(later, changes=[*kept, *later.changes], prompt=prompt, reasons=reasons)


def new_request(app: App, name: str, now: float) -> Request | None:
    """The request for a task of that name, if there is no such task yet."""
    request = approvals.requests(app.db).get(normal_name(name))
    if not request or not request.is_new:
        return None
    index.refresh(app, now)
    return None if task_rows.exists(app.db, request.name) else request


def requested_row(app: App, request: Request, now: float) -> TaskRow:
    """A task that is only asked for, as it would be listed. It is never saved."""
    row = TaskRow(request.name, "", parsed=ParsedFile(needs_approval=True))
    try:
        source = source_named(app, TaskName.of(request.name).source)
        _, task = draft(app, source, EMPTY_FILE, dict(request.changes), request.prompt)
        describe(app, row, task, now, needs_approval=True)
    except BadInput as error:
        row.parsed.error = str(error)
    return row
