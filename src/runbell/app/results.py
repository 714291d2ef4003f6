"""Recording how attempts ended. Any process may do it, so reading never waits for a daemon."""

import logging

from runbell.app import daemon_control, retention
from runbell.app.context import App
from runbell.app.runner import START_PATIENCE_SECONDS, LocalRunner, attempt_folder
from runbell.base import doorbell
from runbell.run.spec import Result
from runbell.store import history, runs, sessions, starts, tasks
from runbell.store.database import transaction
from runbell.store.history import Run

MAX_ATTEMPTS = 8
NOTHING_TO_REPORT = "NOTHING_TO_REPORT"
# A laptop that has just woken needs a while to find its network.
NETWORK_RETRY_SECONDS = (30, 60, 120)
_UNREACHABLE = "The model could not be reached, and no work was done."
_QUEUE_WAITS = {"unread": "overlap", "no_connection": "network"}
_FIRST_QUEUE_WAIT_SECONDS, _LONGEST_QUEUE_WAIT_SECONDS = 5, 600
_PATIENCE_WITHOUT_DAEMON_SECONDS = 5

log = logging.getLogger(__name__)


def collect(app: App, now: float, runner: LocalRunner | None = None) -> None:
    if not (running := history.running(app.db)):
        return
    if not runner:
        is_up = daemon_control.running_daemon(app.home)
        runner = LocalRunner(app.home, START_PATIENCE_SECONDS if is_up else _PATIENCE_WITHOUT_DAEMON_SECONDS)
    for run in running:
        outcome = runner.poll(run, now)
        if outcome == "running":
            continue
        with transaction(app.db):
            current = history.get(app.db, run.id)
            if current and (current.status, current.attempt) == ("running", run.attempt):
                _record(
                    app, current, outcome if isinstance(outcome, Result) else _unstarted(app, run, now), now
                )
        retention.prune_history(app, run.task)
        if not app.is_daemon:
            doorbell.ring(app.home.doorbell)


def _unstarted(app: App, run: Run, now: float) -> Result:
    log_path = attempt_folder(app.home, run).supervisor_log
    error = f"The run's supervisor could not be started. See {log_path} and {app.home.daemon_log}."
    return Result(status="failed", reason="error", error=error, retry="never_started", finished_at=now)


def _record(app: App, run: Run, result: Result, now: float) -> None:
    if result.retry == "session_lost" and run.engine and run.session_name:
        sessions.forget(app.db, run.engine, run.session_name)
    if result.retry and run.cancel_requested:
        result = Result(status="cancelled", started_at=result.started_at, finished_at=now)
    if result.retry or result.status == "blocked":
        _refund(app, run)
    if result.retry in _QUEUE_WAITS and _hold_prompt(app, run, result, now):
        return
    if not _try_again(app, run, result, now):
        runs.finish(app.db, run, result, unread=_is_worth_reading(app, run, result))
        log.info("run %d of %r: %s %s", run.id, run.task, result.status, result.reason or "")
        if result.session_id and run.engine and run.session_name and not result.retry:
            sessions.remember(app.db, run.engine, run.session_name, result.session_id)
        _count_failure(app, run, result)


def _is_worth_reading(app: App, run: Run, result: Result) -> bool:
    if result.branch or result.denials or result.status in ("failed", "unknown"):
        return True
    if result.status == "blocked":  # once for each cause
        before = history.started_before(app.db, run)
        return not before or (before.status, before.error) != ("blocked", result.error)
    return result.status == "completed" and result.output.strip(" \t\r\n*`.") not in ("", NOTHING_TO_REPORT)


def _hold_prompt(app: App, run: Run, result: Result, now: float) -> bool:
    """A prompt that could not be queued yet. False when a person waits, and should get the error."""
    row, is_unread = tasks.get(app.db, run.task), result.retry == "unread"
    if run.forced and not is_unread:
        return False
    if newer := history.pending_of(app.db, run.task):
        runs.skip(app.db, newer, "overlap", now=now)
    delay = min(_FIRST_QUEUE_WAIT_SECONDS * 2 ** min(run.attempt - 1, 10), _LONGEST_QUEUE_WAIT_SECONDS)
    reason, error = _QUEUE_WAITS[result.retry or ""], None if is_unread else result.error
    runs.requeue(app.db, run, not_before=now + delay, reason=reason, error=error, note=None)
    waits = row and row.definition and row.task.overlap == "wait" and not run.forced
    if is_unread and not waits and (held := history.get(app.db, run.id)):
        runs.skip(app.db, held, "overlap", now=now, note=result.error)
    return True


def _try_again(app: App, run: Run, result: Result, now: float) -> bool:
    not_before, reason, network_retries = run.not_before, None, run.note_list.count(_UNREACHABLE)
    if run.attempt >= MAX_ATTEMPTS:
        return False
    if result.retry == "never_started":
        note = "An attempt was interrupted before it began."
    elif result.retry == "session_lost" and run.session_name:
        not_before, note = (
            now,
            f"The session `{run.session_name}` could not be continued, so it starts afresh.",
        )
    elif result.retry == "unreachable" and not run.forced and network_retries < len(NETWORK_RETRY_SECONDS):
        not_before, reason, note = now + NETWORK_RETRY_SECONDS[network_retries], "network", _UNREACHABLE
    else:
        return False
    if newer := history.pending_of(app.db, run.task):
        runs.skip(app.db, newer, "overlap", now=now)
    error = result.error if reason else None
    return runs.requeue(app.db, run, not_before=not_before, reason=reason, error=error, note=note)


def _refund(app: App, run: Run) -> None:
    """An attempt that did no work uses up neither a daily limit nor `max_runs`."""
    if starts.refund(app.db, run.id) and (row := tasks.get(app.db, run.task)):
        row.runs_started = max(0, row.runs_started - 1)
        tasks.save(app.db, row)


def _count_failure(app: App, run: Run, result: Result) -> None:
    row = tasks.get(app.db, run.task)
    if not row or not row.definition:
        return
    if result.status in ("completed", "delivered") and row.failures and not row.paused:
        row.failures = 0
        tasks.save(app.db, row)
    elif result.status == "failed" and not result.slept:
        row.failures += 1
        row.paused = row.paused or 0 < row.task.pause_after <= row.failures
        tasks.save(app.db, row)
