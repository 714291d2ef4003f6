"""What the tools of other schedulers share: free text as a name, and a task that may wait for approval."""

from collections.abc import Iterator
from typing import Any

from runbell.app.context import App, View
from runbell.app.edits import authority, task_edits
from runbell.app.edits.authority import Action
from runbell.app.views import task_views
from runbell.base.errors import BadInput
from runbell.base.vocabulary import State
from runbell.compat.jobs import free_name, stated, task_name
from runbell.mcp import answers
from runbell.store import approvals, history, task_rows
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow

_PAGE = 500


def create(app: App, title: str, keys: dict[str, Any], prompt: str, now: float) -> list[TaskRow]:
    """Titles need not be unique. A `cwd` of None asks for no directory at all."""
    authority.permit(app, Action.SAVE)
    if not title.strip():
        raise BadInput("The name is empty. Give one.")
    task_views.catch_up(app, now)
    name = free_name(task_name(title), [*task_rows.names(app.db), *approvals.requests(app.db)])
    changes = stated({"description": title if title != name else None} | keys) | {"cwd": keys.get("cwd")}
    return task_edits.create(app, name, {(key,): value for key, value in changes.items()}, prompt, now)


def all_rows(app: App, now: float) -> list[TaskRow]:
    """With the tasks that agents have only asked for."""
    names = [view["name"] for view in task_views.task_list(app, now)]
    return [task_rows.get(app.db, name) or task_views.rows_to_show(app, name, now)[0] for name in names]


def valid_row(app: App, name: str, now: float) -> TaskRow:
    if (row := task_views.rows_to_show(app, name, now)[0]).parsed.error:
        raise BadInput(row.parsed.error)
    return row


def all_runs(app: App, name: str | None) -> Iterator[Run]:
    """Newest first."""
    before = None
    while runs := history.page(app.db, history.Filter(name), _PAGE, before):
        yield from runs
        before = runs[-1].id


def is_on(row: TaskRow) -> bool:
    """To those tools, a task that will not fire is disabled."""
    is_held = row.parsed.needs_approval or row.state in (State.DONE, State.PAUSED)
    return bool(row.parsed.enabled) and not is_held


def outcome_of_saving(app: App, rows: list[TaskRow], now: float) -> View:
    """It goes before the task in a reply, so that nobody takes a task that waits for one that runs."""
    saved = answers.saved_task(app, rows, now)
    return stated(
        {
            "message": saved.get("message"),
            "needsApproval": saved.get("needs_approval"),
            "warnings": saved.get("warnings"),
        }
    )


def refuse_if_spent(row: TaskRow, time_key: str) -> None:
    if is_spent(row):
        raise BadInput(f"`{row.name}` has had its last run. Give it a new `{time_key}` to run it again.")


def is_spent(row: TaskRow) -> bool:
    return row.progress.anchor is not None and row.progress.next_at is None and not row.parsed.manual
