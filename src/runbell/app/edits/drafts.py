"""What a task would be after a change, and whether that may be saved or must wait for a person."""

from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.runs import announcements
from runbell.app.tasks import index
from runbell.app.tasks.checks import check_timely, vet
from runbell.app.tasks.reindex import describe
from runbell.app.tasks.sources import Source, source_named
from runbell.base import doorbell
from runbell.base.errors import BadInput, Forbidden
from runbell.store import approvals, task_rows
from runbell.store.approvals import Request
from runbell.store.task_rows import TaskRow
from runbell.task.edit import EMPTY_FILE, Changes, rewrite
from runbell.task.file import MAX_TASK_BYTES
from runbell.task.frontmatter import parse_document
from runbell.task.model import Task
from runbell.task.names import normal_name
from runbell.task.problem import Problem
from runbell.task.validate import build_task

MOST_REQUESTS = 50
_CHOICES = ("engine", "model", "effort", "agent")


def draft(app: App, source: Source, text: str, changes: Changes, prompt: str | None) -> tuple[str, Task]:
    dialect = source.dialect
    changed = rewrite(text, dialect.write(changes), prompt)
    check_size(changed)
    document = parse_document(changed)
    return changed, build_task(dialect.read(document.settings), document.body, app.settings.defaults)


def check_size(text: str) -> None:
    if len(text.encode(errors="replace")) > MAX_TASK_BYTES:
        raise Problem("The task would be larger than the limit of 1 MB. Shorten the prompt.")


def is_vouched_for(source: Source, row: TaskRow) -> bool:
    """Whether a person stands behind what the file says now. Nobody has seen an invalid one."""
    return not source.needs_approval or not (row.needs_approval or row.error)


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
        check_timely(app, task, now)
    vet(app, task, with_choices=False, name=name)
    authority.admit(app, name, task)
    if app.client and (reasons := authority.needs_approval(app, task)):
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
    # Only now: this starts the engine's program in the task's directory, with the task's variables.
    if may_ask_engine and (is_new or any(key[0] in _CHOICES for key in changes)):
        app.remarks += vet(app, task, name=name)
    return False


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
    return None if any(row.present for row in task_rows.named(app.db, request.name)) else request


def requested_row(app: App, request: Request, now: float) -> TaskRow:
    """A task that is only asked for, as it would be listed. It is never saved."""
    row = TaskRow(request.name, "", needs_approval=True)
    try:
        source = source_named(app, request.name.rpartition("/")[0])
        _, task = draft(app, source, EMPTY_FILE, dict(request.changes), request.prompt)
        describe(app, row, task, now, needs_approval=True)
    except BadInput as error:
        row.error = str(error)
    return row
