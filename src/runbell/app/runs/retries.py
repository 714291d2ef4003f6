"""Giving an attempt that did no work another. The run stays the same one."""

from msgspec.structs import replace

from runbell.app.agents import fallbacks
from runbell.app.context import App
from runbell.app.runs.announcements import cause_of, post, recipients
from runbell.app.runs.retry_rules import next_try
from runbell.base.vocabulary import Reason, Setback, Status
from runbell.run.spec import Result
from runbell.store import attempts, history, runs, task_rows
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow


def try_again(app: App, run: Run, result: Result, now: float) -> bool:
    """False when the result stands."""
    row = task_rows.get(app.db, run.task)
    task = row.task if row and row.parsed.definition else None
    options = (
        fallbacks.options(app, task, now, run.passed_over)
        if task and task.fallback and not run.reply_to
        else []
    )
    has_fallback = any(option.number != run.choice for option in options)
    if not (plan := next_try(run, result, attempts.of_run(app.db, run), now=now, has_fallback=has_fallback)):
        return False
    attempts.add(app.db, run, result.retry)
    if result.input is not None:  # asking `only_if` again could lose what it reported once
        given = history.input_of(app.db, run.id)
        origin = given.origin or "the task's `only_if`"
        runs.give_input(app.db, run.id, given._replace(text=result.input, origin=origin, has_passed=True))
    if plan.falls_back:
        runs.pass_over(app.db, run)
    if not run.queued and (newer := history.pending_of(app.db, run.task)):
        runs.skip(app.db, newer, Reason.OVERLAP, now=now)
    if plan.is_stuck and row:
        _tell_of_block(app, row, run, result, now)
        runs.restore_choices(app.db, run)
    note = None if plan.falls_back and plan.note in run.note_list else plan.note
    runs.requeue(app.db, run, not_before=plan.not_before, reason=plan.reason, error=plan.error, note=note)
    waits_its_turn = run.queued or (task and task.overlap != "skip" and not run.forced)
    if result.retry == Setback.UNREAD and not waits_its_turn and (held := history.get(app.db, run.id)):
        runs.skip(app.db, held, Reason.OVERLAP, now=now, note=result.error)
    return True


def _tell_of_block(app: App, row: TaskRow, run: Run, result: Result, now: float) -> None:
    """Once for each cause, however often it is tried."""
    if row.progress.alerted == (cause := cause_of(replace(result, status=Status.BLOCKED))):
        return
    if result.retry in (Setback.NO_CONNECTION, Setback.UNREAD):
        title, meanwhile = (
            "cannot deliver its prompt",
            f"It is still being tried. More: runbell show {run.id}",
        )
    else:
        title = f"is blocked ({result.reason})"
        meanwhile = "It goes on once that is fixed." if row.parsed.continuous else "Its events wait."
        meanwhile += f" To try again at once: runbell reset {row.name}"
    body = f"{result.error}\n\n{meanwhile}"
    post(app, recipients(app, row), row.name, "block", f"{row.name} {title}", body, now, run.id)
    runs.mark_unread(app.db, run)
    row.progress.alerted = cause
    task_rows.save(app.db, row)
