"""What people do with runs: start one now, cancel, settle, mark as read and forget."""

import shlex

from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.runs import budgets, lost_runs, results, triggers
from runbell.app.runs.changes import remove_branch
from runbell.app.runs.progress import asking, find_run, wait_for_end
from runbell.app.runs.retention import forget, make_room_to_forget
from runbell.app.runs.runner import LocalRunner, attempt_folder
from runbell.app.tasks import cursors, index
from runbell.base import doorbell
from runbell.base.errors import BadInput, NeedsApproval, NotFound, RunbellError
from runbell.base.macos import lasting_host_name
from runbell.base.vocabulary import Reason, Status, Trigger
from runbell.store import conversations, history, runs, task_rows
from runbell.store.database import transaction
from runbell.store.history import Input, Run
from runbell.store.task_rows import TaskRow
from runbell.task.names import normal_name


def runnable_row(app: App, name: str, now: float) -> TaskRow:
    return _runnable(app, index.find_row(app, name, now))


def runnable_rows(app: App, name: str, now: float) -> list[TaskRow]:
    """The task of that name, or those of its directories that are approved."""
    rows = index.find_rows(app, name, now)
    return [_runnable(app, row) for row in [row for row in rows if not row.parsed.needs_approval] or rows]


def _runnable(app: App, row: TaskRow) -> TaskRow:
    if row.parsed.error:
        raise BadInput(row.parsed.error)
    if row.parsed.needs_approval:
        raise NeedsApproval(row.name)
    if not row.parsed.on_host:
        host = lasting_host_name(app.settings.host)
        raise BadInput(f"`{row.name}` is for other machines. Add {host} to its `hosts`.")
    return row


def require_idle(app: App, name: str) -> None:
    if running := history.running_of(app.db, name):
        raise RunbellError(
            f"`{name}` is already running (run {running.id}). Follow it with `runbell logs -f {running.id}`."
        )


def run_now(app: App, name: str, now: float, *, keep: bool = False, given: Input | None = None) -> Run:
    """Returns the first run, where the task has many directories."""
    return run_everywhere(app, name, now, keep=keep, given=given)[0]


def run_again(app: App, run: Run, now: float, *, keep: bool = False) -> Run:
    """With the same event, if one started it."""
    first = history.get(app.db, run.conversation or run.id) or run
    return run_now(app, run.task, now, keep=keep, given=_event_of(app, first))


def _event_of(app: App, run: Run) -> Input | None:
    if run.trigger not in history.EVENTS and not run.is_tried_event:
        return None
    # The first attempt has it as it came, before `only_if` added to it.
    if (folder := attempt_folder(app.home, run, 1)).spec.exists():
        spec = folder.read_spec()
        return Input(spec.input, spec.input_from, event=spec.event)
    if (given := history.input_of(app.db, run.id)).origin:
        return given
    by_hand = f"runbell run {shlex.quote(run.task)} --input TEXT"
    raise NotFound(f"The event of run {run.id} is not kept. Give it by hand: {by_hand}")


def run_everywhere(
    app: App, name: str, now: float, *, keep: bool = False, given: Input | None = None
) -> list[Run]:
    """One run, or a round over the task's directories, less those where it is running."""
    authority.permit(app, Action.START)
    asked = runnable_rows(app, name, now)
    if all(row.progress.out_of_budget for row in asked):
        raise RunbellError(budgets.spent_total(asked[0]))
    for row in asked:
        authority.admit(app, Action.START, row.name, row.task)
    results.collect(app, now)
    with transaction(app.db):
        if given:
            return [_try_event(app, row, given, now) for row in asked]
        idle = [row for row in asked if not history.running_of(app.db, row.name)]
        return [_ask_for_run(app, row.name, now, keep=keep) for row in idle or asked]


def _try_event(app: App, row: TaskRow, given: Input, now: float) -> Run:
    """It is queued whatever the task's `overlap`, and is no slot, so the schedule stays as it is."""
    if history.queue_length(app.db, row.name) >= triggers.LONGEST_QUEUE:
        raise RunbellError(f"{triggers.QUEUE_IS_FULL} `runbell why {row.name}` says what holds it up.")
    run = triggers.add_run(app, row, Trigger.MANUAL, None, given, now)
    assert run
    return run


def _ask_for_run(app: App, name: str, now: float, *, keep: bool) -> Run:
    """A run that is already pending is hurried instead: there is never a second copy."""
    require_idle(app, name)
    if pending := history.pending_of(app.db, name):
        runs.force(app.db, pending)
    elif row := task_rows.get(app.db, name):
        runs.add_pending(app.db, name, trigger=Trigger.MANUAL, scheduled_at=now, not_before=now)
        cursors.after_manual_run(app, row, now, keep=keep)
        task_rows.save(app.db, row)
    if not (run := history.pending_of(app.db, name)):
        raise NotFound(f"`{name}` was deleted just now.")
    return run


def cancel(app: App, run_id: int, now: float) -> bool:
    """False when it had already ended. A started run ends when its supervisor says so."""
    if target := history.get(app.db, run_id):
        authority.admit(app, Action.CANCEL, target.task)
    with transaction(app.db):
        run = history.get(app.db, run_id)
        if not run or not (runs.cancel_pending(app.db, run, now=now) or runs.request_cancel(app.db, run)):
            return False
    if run.status == Status.RUNNING:
        LocalRunner(app.home).cancel(run)
    doorbell.ring(app.home.doorbell)
    return True


def settle_missed(app: App, reference: str | None, now: float, *, run_it: bool) -> list[Run]:
    """Settle the one that `reference` names, or all."""
    authority.permit(app, Action.SETTLE)
    with transaction(app.db):
        chosen = [run for run in asking(app) if reference in (None, run.task, str(run.id))]
        if reference and not chosen:
            raise NotFound(f"`{reference}` is not a missed run that asks. `runbell missed` shows those.")
        for run in chosen:
            if run_it:
                runs.force(app.db, run)
            else:
                runs.skip(app.db, run, Reason.MISSED, now=now)
    return chosen


def cancel_round(app: App, name: str, now: float) -> list[Run]:
    """What is under way in all the directories of a task. Empty if `name` has none, or nothing is."""
    results.collect(app, now)
    unfinished = (*history.pending(app.db), *history.running(app.db))  # or one that waits would get the room
    of_round = [run for run in unfinished if run.task.startswith(f"{normal_name(name)}@")]
    return [wait_for_end(app, run) for run in [run for run in of_round if cancel(app, run.id, now)]]


def cancel_and_wait(app: App, reference: str, now: float) -> Run:
    """Returns the last run, where the task has many directories."""
    if cancelled := cancel_round(app, reference, now):
        return cancelled[-1]
    found = find_run(app, reference, now, prefer_started=True)
    if reference != str(found.id):
        found = history.unfinished_of(app.db, found.task) or found
    if not cancel(app, found.id, now):
        lost_runs.cancel_if_lost(app, found)
        raise RunbellError(f"Run {found.id} of {found.task} has already ended ({found.status}).")
    return wait_for_end(app, found)


def forget_with_branches(app: App, chosen: list[Run]) -> tuple[list[Run], list[str]]:
    """Returns those that had ended, and remarks on any branch that was kept."""
    authority.admit(app, Action.FORGET)
    if chosen and all(run.finished_at is None for run in chosen):
        raise RunbellError(
            f"Run {chosen[0].id} has not ended. Cancel it first: `runbell cancel {chosen[0].id}`."
        )
    finished = [run for run in chosen if run.finished_at is not None]
    if busy := conversations.under_way(app.db) & {run.conversation or run.id for run in finished}:
        raise RunbellError(f"A reply to run {min(busy)} has not ended. Wait for it, or cancel it.")
    ids = {run.id for run in finished}
    # A branch goes with the last of the turns that are on it.
    owners = {
        run.branch: run
        for run in sorted(finished, key=lambda run: run.id)
        if run.branch
        and "step" not in run.facts
        and all(turn.id in ids or turn.branch != run.branch for turn in conversations.turns(app.db, run))
    }
    steps = (run for run in finished if "step" in run.facts)
    remarks = [remark for run in (*owners.values(), *steps) for remark in remove_branch(app, run)]
    make_room_to_forget(app, finished)
    forget(app, finished)
    return finished, remarks


def clear_history(app: App, chosen: history.Filter) -> None:
    """Runs with a branch stay: their work is removed one run at a time."""
    authority.admit(app, Action.FORGET)
    before = None
    while batch := history.page(app.db, chosen, 2000, before):
        forget(
            app, [run for run in batch if run.finished_at is not None and not (run.branch or run.commit_hash)]
        )
        before = batch[-1].id


def mark_read(app: App, read: list[Run]) -> None:
    """What a run reads stays unread for the person."""
    if authority.may(app, Action.MARK_READ):
        runs.mark_read(app.db, read)
