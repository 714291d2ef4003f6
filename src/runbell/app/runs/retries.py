"""Giving an attempt that did no work another. The run stays the same one."""

from runbell.app.agents import fallbacks
from runbell.app.context import App
from runbell.app.runs.retry_rules import next_try
from runbell.base.vocabulary import Reason, Setback
from runbell.run.spec import Result
from runbell.store import attempts, history, runs, task_rows
from runbell.store.history import Run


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
        origin = history.input_of(app.db, run.id).origin or "the task's `only_if`"
        runs.give_input(app.db, run.id, history.Input(result.input, origin, has_passed=True))
    if plan.falls_back:
        runs.pass_over(app.db, run)
    if not run.queued and (newer := history.pending_of(app.db, run.task)):
        runs.skip(app.db, newer, Reason.OVERLAP, now=now)
    runs.requeue(
        app.db, run, not_before=plan.not_before, reason=plan.reason, error=plan.error, note=plan.note
    )
    waits_its_turn = run.queued or (task and task.overlap != "skip" and not run.forced)
    if result.retry == Setback.UNREAD and not waits_its_turn and (held := history.get(app.db, run.id)):
        runs.skip(app.db, held, Reason.OVERLAP, now=now, note=result.error)
    return True
