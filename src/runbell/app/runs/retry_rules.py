"""Whether a run whose attempt did no work gets another, and when. Pure: the clock is an argument."""

from collections.abc import Sequence
from typing import NamedTuple

from runbell.base.vocabulary import Reason, Setback, Status
from runbell.run.spec import Result
from runbell.store.attempts import Attempt
from runbell.store.history import Run

MAX_ATTEMPTS = 8
# A laptop that has just woken needs a while to find its network.
NETWORK_RETRY_SECONDS = (30, 60, 120)
SESSION_FULL = "The session had reached its context limit, so it starts afresh with the last answer."
_FIRST_QUEUE_WAIT_SECONDS, _LONGEST_QUEUE_WAIT_SECONDS = 5, 600
_DELIVERIES_IN_A_MINUTE, _DELIVERIES_IN_AN_HOUR, _DELIVERIES_IN_A_DAY = 4, 12, 150  # about, with those waits
_ANOTHER_ENGINE_MAY_WORK = (Reason.AUTH, Reason.MODEL, Reason.ENGINE)


class NextTry(NamedTuple):
    not_before: float | None
    reason: Reason | None = None  # why it is pending meanwhile
    note: str | None = None
    error: str | None = None
    falls_back: bool = False  # to the task's next engine or model
    is_stuck: bool = False  # until someone fixes the cause


def next_try(
    run: Run, result: Result, earlier: Sequence[Attempt], *, now: float, has_fallback: bool
) -> NextTry | None:
    """None when the result stands. A person who waits for a `forced` run gets the error at once."""
    repeats = [attempt.setback for attempt in earlier].count(result.retry)
    queue_wait = min(_FIRST_QUEUE_WAIT_SECONDS * 2 ** min(run.attempt - 1, 10), _LONGEST_QUEUE_WAIT_SECONDS)
    match result.retry:
        case _ if run.cancel_requested:
            return None
        case Setback.NEVER_STARTED if repeats + 1 < MAX_ATTEMPTS:
            return NextTry(run.not_before, note="An attempt was interrupted before it began.")
        case Setback.SESSION_LOST | Setback.SESSION_FULL if run.reply_to:
            return None if repeats else NextTry(now)
        case Setback.SESSION_LOST if run.session_name and repeats + 1 < MAX_ATTEMPTS:
            note = f"The session `{run.session_name}` could not be continued, so it starts afresh."
            return NextTry(now, note=note)
        case Setback.SESSION_FULL if run.session_name and not repeats:
            return NextTry(now, note=SESSION_FULL)
        case Setback.UNREACHABLE if not run.forced and repeats < len(NETWORK_RETRY_SECONDS):
            note = "The model could not be reached, and no work was done."
            return NextTry(now + NETWORK_RETRY_SECONDS[repeats], Reason.NETWORK, note, result.error)
        case Setback.LIMITED:
            is_news = Attempt(run.engine, Setback.LIMITED) not in earlier
            news = f"{run.engine} was at a usage limit." if is_news else None
            return NextTry(run.not_before, Reason.USAGE_LIMIT, news, result.error)
        case Setback.NO_WORKER:
            return NextTry(run.not_before, Reason.WORKER)
        case Setback.NO_EDITOR:
            return NextTry(run.not_before, Reason.EDITOR)
        case Setback.UNREAD:
            return NextTry(now + queue_wait, Reason.OVERLAP, is_stuck=repeats >= _DELIVERIES_IN_AN_HOUR)
        case Setback.NO_CONNECTION if not run.forced and (run.queued or repeats < _DELIVERIES_IN_A_DAY):
            is_stuck = repeats >= _DELIVERIES_IN_A_MINUTE
            return NextTry(now + queue_wait, Reason.NETWORK, error=result.error, is_stuck=is_stuck)
    is_unusable = result.status == Status.BLOCKED and result.reason in _ANOTHER_ENGINE_MAY_WORK
    if is_unusable and has_fallback and not result.worked:
        return NextTry(now, Reason.BUSY, f"{run.engine} could not be used: {result.error}", falls_back=True)
    # The events behind it would meet the same, and a whole queue would be gone in seconds.
    cannot_work = result.status == Status.BLOCKED or result.retry == Setback.UNREACHABLE
    if run.queued and not run.forced and cannot_work and not result.worked:
        return NextTry(now + queue_wait, Reason.BLOCKED, error=result.error, is_stuck=True)
    return None
