"""Giving an attempt that did no work another. The run stays the same one."""

from runbell.app.agents import fallbacks
from runbell.app.context import App
from runbell.run.spec import Result
from runbell.store import history, runs, task_rows
from runbell.store.history import Run

MAX_ATTEMPTS = 8
# A laptop that has just woken needs a while to find its network.
NETWORK_RETRY_SECONDS = (30, 60, 120)
_UNREACHABLE = "The model could not be reached, and no work was done."
_INTERRUPTED = "An attempt was interrupted before it began."
_QUEUE_WAITS = {"unread": "overlap", "no_connection": "network"}
_FIRST_QUEUE_WAIT_SECONDS, _LONGEST_QUEUE_WAIT_SECONDS = 5, 600
_ANOTHER_MAY_WORK = ("auth", "model", "engine")


def try_again(app: App, run: Run, result: Result, now: float) -> bool:
    """False when the result stands."""
    if run.cancel_requested:
        return False
    if result.input is not None:  # asking `only_if` again could lose what it reported once
        origin = history.input_of(app.db, run.id).origin or "the task's `only_if`"
        runs.give_input(app.db, run.id, history.Input(result.input, origin, has_passed=True))
    if result.retry in _QUEUE_WAITS:
        return _hold_prompt(app, run, result, now)
    notes = run.note_list
    lost = f"The session `{run.session_name}` could not be continued, so it starts afresh."
    if result.retry == "never_started" and notes.count(_INTERRUPTED) + 1 < MAX_ATTEMPTS:
        return _requeue(app, run, now, run.not_before, _INTERRUPTED)
    if result.retry == "session_lost" and run.session_name and notes.count(lost) + 1 < MAX_ATTEMPTS:
        return _requeue(app, run, now, now, lost)
    if result.retry == "session_full" and run.session_name and SESSION_FULL not in notes:
        return _requeue(app, run, now, now, SESSION_FULL)
    if (
        result.retry == "unreachable"
        and not run.forced
        and (tries := notes.count(_UNREACHABLE)) < len(NETWORK_RETRY_SECONDS)
    ):
        return _requeue(
            app, run, now, now + NETWORK_RETRY_SECONDS[tries], _UNREACHABLE, "network", result.error
        )
    if result.retry == "limited":
        note = f"{run.engine} was at a usage limit."
        return _requeue(
            app, run, now, run.not_before, None if note in notes else note, "usage_limit", result.error
        )
    if result.retry == "no_worker":
        return _requeue(app, run, now, run.not_before, None, "worker")
    if result.retry == "no_editor":
        return _requeue(app, run, now, run.not_before, None, "editor")
    return _fall_back(app, run, result, now)


def _fall_back(app: App, run: Run, result: Result, now: float) -> bool:
    row = task_rows.get(app.db, run.task)
    if result.status != "blocked" or result.reason not in _ANOTHER_MAY_WORK or result.worked:
        return False
    if not row or not row.parsed.definition:
        return False
    left = fallbacks.options(app, row.task, now, run.passed_over)
    if all(option.number == run.choice for option in left) or not runs.pass_over(app.db, run):
        return False
    return _requeue(app, run, now, now, f"{run.engine} could not be used: {result.error}", "busy")


def _requeue(
    app: App,
    run: Run,
    now: float,
    not_before: float | None,
    note: str | None,
    reason: str | None = None,
    error: str | None = None,
) -> bool:
    if newer := history.pending_of(app.db, run.task):
        runs.skip(app.db, newer, "overlap", now=now)
    return runs.requeue(app.db, run, not_before=not_before, reason=reason, error=error, note=note)


def _hold_prompt(app: App, run: Run, result: Result, now: float) -> bool:
    """A prompt that could not be queued yet. False when a person waits, and should get the error."""
    row, is_unread = task_rows.get(app.db, run.task), result.retry == "unread"
    if run.forced and not is_unread:
        return False
    delay = min(_FIRST_QUEUE_WAIT_SECONDS * 2 ** min(run.attempt - 1, 10), _LONGEST_QUEUE_WAIT_SECONDS)
    reason, error = _QUEUE_WAITS[result.retry or ""], None if is_unread else result.error
    _requeue(app, run, now, now + delay, None, reason, error)
    waits = row and row.parsed.definition and row.task.overlap == "wait" and not run.forced
    if is_unread and not waits and (held := history.get(app.db, run.id)):
        runs.skip(app.db, held, "overlap", now=now, note=result.error)
    return True


SESSION_FULL = "The session had reached its context limit, so it starts afresh with the last answer."
