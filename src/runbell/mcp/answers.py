"""Tasks and runs as a model should read them: short, with nothing secret, and saying what happens next."""

import time
from typing import Any, get_args

import msgspec

from runbell.app.context import App, View
from runbell.app.edits import drafts
from runbell.app.requests import run_control
from runbell.app.requests.inputs import HIDDEN, preview_of
from runbell.app.runs import progress, records
from runbell.app.tasks import checks
from runbell.app.views import explanations, run_views, task_views
from runbell.app.views.run_record import RunRecord
from runbell.base import clock
from runbell.base.clock import awake_seconds, from_epoch
from runbell.base.errors import NeedsApproval
from runbell.base.vocabulary import Status
from runbell.mcp.daemon import wake_for_client
from runbell.store import approvals, history, task_rows
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow
from runbell.task.model import Task
from runbell.task.servers import SECRET_REFERENCE, named_servers

_LONGEST_OUTPUT = 8000
_START_SECONDS = 20
_OF_A_TASK = (
    "name description schedule summary timezone enabled state error next_run last_run last_status queued"
)
_OF_A_RUN = " ".join(
    each.name
    for each in msgspec.structs.fields(RunRecord)
    if each.required and get_args(each.type)[1].extra["in_brief"]
)
_UNSET = msgspec.to_builtins(Task(schedule=""))


def listed_task(app: App, view: View) -> View:
    row = task_rows.get(app.db, view["name"])
    request = approvals.requests(app.db).get(view["name"]) if not row else None
    prompt = row.task.prompt if row and row.parsed.definition else (request and request.prompt) or ""
    facts = _only(view, f"{_OF_A_TASK} last_reason engine cwd version requested")
    return facts | {"prompt_preview": preview_of(prompt), "prompt_length": len(prompt)}


def whole_task(app: App, row: TaskRow, now: float) -> View:
    view = task_views.task_view(app, row, now)
    stated = {key: view[key] for key, unset in _UNSET.items() if view.get(key, unset) != unset}
    if stated.get("env"):
        stated["env"] = dict.fromkeys(stated["env"], HIDDEN)
    if stated.get("mcp"):
        stated["mcp"] = list(named_servers(row.task.mcp))
    if stated.get("notify"):
        plan = row.task.notify_plan
        stated["notify"] = {"to": _masked(plan.to), "on": plan.on, "ping": _masked(plan.ping)}
    if stated.get("webhook"):
        stated["webhook"] = True
    return _only(view | stated, f"{_OF_A_TASK} version requested next_runs rules {' '.join(stated)}")


def saved_task(app: App, rows: list[TaskRow], now: float) -> View:
    row = rows[0]
    view = task_views.task_view(app, row, now)
    answer = _only(view, f"{_OF_A_TASK} engine model cwd permissions version") | {
        "next_runs": view["next_runs"]
    }
    if len(rows) > 1:
        answer["names"] = [each.name for each in rows]
    if view["requested"] or row.parsed.needs_approval:
        answer = {
            "message": str(NeedsApproval(row.name)),
            "needs_approval": view["requested"] or True,
        } | answer
        request = approvals.requests(app.db).get(row.base_name)
        if request and row.file and request.asked_at != now:
            answer["message"] = "This change is saved. An earlier one still waits for the person's approval."
        elif request and row.file:
            answer["message"] = f"The task is unchanged for now. The change to {answer['message']}".replace(
                "starts it", "of it applies"
            )
        elif drafts.new_request(app, row.name, now) and not row.parsed.error:
            coming = checks.as_if_new(app, row.task, now).upcoming(from_epoch(now), 3)
            answer["next_runs"] = [clock.iso(slot, row.parsed.zone) for slot in coming]
    return answer | _only({"warnings": checks.remarks_on_saved(app, rows, now)}, "warnings")


def listed_run(app: App, run: Run, search: str | None = None) -> View:
    output = history.texts(app.db, run.id).output or ""
    facts = _only(
        msgspec.to_builtins(run_views.run_record(app, run, search=search)), f"{_OF_A_RUN} excerpt"
    ) | ({"count": run.count} if run.count > 1 else {})
    return facts | ({"output_preview": preview_of(output), "output_length": len(output)} if output else {})


def whole_run(app: App, run: Run) -> View:
    output = history.texts(app.db, run.id).output or ""
    if len(output) > _LONGEST_OUTPUT:
        output = f"{output[:_LONGEST_OUTPUT]}… [cut from {len(output):,} characters]"
    return _only(
        msgspec.to_builtins(run_views.run_record(app, run)) | {"output": output},
        f"{_OF_A_RUN} session_id notes denials asks output",
    )


def started_run(app: App, name: str, wait_seconds: float = 0, given: history.Input | None = None) -> View:
    return run_under_way(app, run_control.run_now(app, name, time.time(), given=given), wait_seconds)


def run_under_way(app: App, run: Run, wait_seconds: float) -> View:
    """Waits until it is clear whether the prompt went out."""
    if not wake_for_client(app):
        deadline = awake_seconds() + (0 if wait_seconds else _START_SECONDS)
        run = progress.wait_for_end(app, run, wait_seconds)
        while _is_starting(app, run) and awake_seconds() < deadline:
            run = progress.wait_for_end(app, run, 0.2)
    sent = records.prompt_went_out(app, run)
    if run.status == Status.PENDING:
        message = f"It waits {explanations.waiting_for(app, run)}. It starts by itself, and never twice."
    elif run.status == Status.RUNNING:
        message = "It is running. Do not start it again; look at the run later."
    elif sent is False:
        message = "Nothing was sent. Correct the cause, then start it again."
    else:
        message = "It has ended. Starting it again may repeat its work."
    return whole_run(app, run) | {"prompt_sent": sent, "retry_safe": sent is False, "message": message}


def _is_starting(app: App, run: Run) -> bool:
    if run.status == Status.PENDING:
        return not run.reason and not history.count_ahead(app.db, run)
    return run.status == Status.RUNNING and not records.prompt_went_out(app, run)


def _masked(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_masked, value))
    return value if value in (None, "desktop") or SECRET_REFERENCE.fullmatch(value) else HIDDEN


def _only(view: View, names: str) -> View:
    return {name: view[name] for name in names.split() if view.get(name) not in (None, "", [])}
