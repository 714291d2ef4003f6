"""Recording how attempts ended. Any process may do it, so reading never waits for a daemon."""

import logging
from contextlib import suppress

from msgspec.structs import replace

from runbell.app import daemon_control
from runbell.app.agents import fallbacks
from runbell.app.context import App
from runbell.app.runs import budgets, memory, retention, retries, round_ends, snapshots, steps
from runbell.app.runs.announcements import announce_budget, announce_run, is_left_to_report, says_nothing
from runbell.app.runs.followers import start_followers
from runbell.app.runs.hold_ups import contained
from runbell.app.runs.retry_rules import SESSION_FULL
from runbell.app.runs.runner import START_TIMEOUT_SECONDS, LocalRunner, attempt_folder
from runbell.base import doorbell
from runbell.base.environment import env_file_warnings
from runbell.base.errors import RunbellError
from runbell.base.vocabulary import GOOD, TROUBLE, Reason, Setback, Status
from runbell.engines.events import Usage
from runbell.run.details import Details
from runbell.run.spec import Result
from runbell.store import activity, attempts, history, limits, round_runs, runs, sessions, starts, task_rows
from runbell.store.database import transaction
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow
from runbell.task.engines import SCRIPTS

_START_TIMEOUT_WITHOUT_DAEMON_SECONDS = 5

log = logging.getLogger(__name__)


def collect(app: App, now: float, runner: LocalRunner | None = None) -> None:
    if not (running := history.running(app.db)):
        return
    if not runner:
        is_up = daemon_control.running_daemon(app.home)
        runner = LocalRunner(
            app.home, START_TIMEOUT_SECONDS if is_up else _START_TIMEOUT_WITHOUT_DAEMON_SECONDS
        )
    for run in running:
        with app.catching_up(), contained(app, run):
            if (outcome := runner.poll(run, now)) != "running":
                _take_in(app, run, outcome if isinstance(outcome, Result) else _unstarted(app, run, now), now)


def _take_in(app: App, run: Run, result: Result, now: float) -> None:
    with transaction(app.db):
        current = history.get(app.db, run.id)
        if current and (current.status, current.attempt) == (Status.RUNNING, run.attempt):
            _record(app, current, result, now)
    if not history.get(app.db, run.id):  # skipped, and folded into a streak
        retention.forget(app, [run])
    retention.prune_history(app, run.task)
    snapshots.prune(app, run)
    if not app.is_daemon:
        doorbell.ring(app.home.doorbell)


def _unstarted(app: App, run: Run, now: float) -> Result:
    log_path = attempt_folder(app.home, run).supervisor_log
    error = f"The run's supervisor could not be started. See {log_path} and {app.home.daemon_log}."
    return Result(
        status=Status.FAILED, reason=Reason.ERROR, error=error, retry=Setback.NEVER_STARTED, finished_at=now
    )


def _record(app: App, run: Run, result: Result, now: float) -> None:
    account, own = fallbacks.limited_names(run.engine or "", run.worker, run.task)
    if (result.retry == Setback.SESSION_LOST or result.was_full) and run.engine and run.session_name:
        sessions.forget(app.db, run.engine, run.session_name)
    if result.reason == Reason.USAGE_LIMIT:
        fallbacks.hold(app, own if result.is_own_limit else account, run.model, result.resets_at, now)
    elif result.status == Status.COMPLETED:
        limits.lift(app.db, account, own, ended_by=now)
    if result.retry or result.status in (Status.BLOCKED, Status.SKIPPED):
        refund(app, run)
    if result.retry and run.cancel_requested:
        unheard = Details(went_unheard=True)
        result = Result(
            status=Status.CANCELLED, started_at=result.started_at, finished_at=now, details=unheard
        )
    if result.status in (Status.FAILED, Status.BLOCKED) and not run.worker:
        with suppress(RunbellError):  # the run itself says that the file is broken
            result = replace(result, notes=[*result.notes, *env_file_warnings(app.home.env)])
    if not retries.try_again(app, run, result, now):
        finish(app, run, result, now)


def finish(app: App, run: Run, result: Result, now: float) -> None:
    """With all that follows from it, in the caller's transaction."""
    is_session_full = result.was_full and run.session_name
    if is_session_full and not attempts.met(app.db, run, Setback.SESSION_FULL):
        result = replace(result, notes=[*result.notes, SESSION_FULL])
    attempts.add(app.db, run, Setback.SESSION_FULL if is_session_full else result.retry)
    if not result.worked and (result.retry or result.status == Status.BLOCKED):
        result = replace(result, details=replace(result.details, went_unheard=True))
    if result.status == Status.SKIPPED:
        result = replace(result, finished_at=now, notes=[])
    result = memory.take_in(app, run.task, snapshots.among_neighbours(app, run, result))
    last = history.latest_completed(app.db, run.task)
    if last and _is_repeated_by(app, last, result):
        runs.mark_read(app.db, [last])
    row = task_rows.get(app.db, run.task)
    is_unread = not (row and is_left_to_report(row, run, result)) and _is_worth_reading(app, run, result)
    runs.finish(app.db, run, result, unread=is_unread)
    log.info("run %d of %r: %s %s", run.id, run.task, result.status, result.reason or "")
    if result.session_id and run.engine and run.session_name and not (result.retry or result.was_full):
        sessions.remember(app.db, run.engine, run.session_name, result.session_id)
    if result.status != Status.SKIPPED:
        used = result.usage or Usage()
        unpriced = (
            run.engine not in SCRIPTS
            and used.cost_usd is None
            and bool(result.usage or result.worked or result.status in (Status.DELIVERED, Status.UNKNOWN))
        )
        failed, ended = (
            result.status in TROUBLE,
            result.finished_at,
        )  # which may be days before it is recorded
        activity.add(app.db, run.task, run.engine or "", used, at=ended, failed=failed, unpriced=unpriced)
    its_round = round_runs.Round.of(run)
    if its_round and result.status != Status.SKIPPED:
        round_runs.add(app.db, its_round, run)
    if row and row.parsed.definition:
        before = row.copy()
        _count_failure(row, run, result)
        budgets.charge(row, result.usage or Usage())
        if result.reason == Reason.STOP_WHEN or result.details.goal_met:
            row.progress.stopped = True
        is_compared = row.task.notify or row.parsed.continuous
        answer = history.texts(app.db, last.id).output if last and is_compared else None
        if row.parsed.continuous:
            steps.count_idle(row, run, result, answer)
        elif row.progress.out_of_budget and not before.progress.out_of_budget:
            announce_budget(app, row, now)
        announce_run(
            app,
            row,
            run,
            result,
            now,
            last_answer=answer,
            has_paused=row.progress.paused and not before.progress.paused,
        )
        if row != before:
            task_rows.save(app.db, row)
    start_followers(app, run, result, now)
    if its_round:
        round_ends.end_if_over(app, its_round, now)


def _is_worth_reading(app: App, run: Run, result: Result) -> bool:
    if result.branch or result.denials or result.status in (Status.FAILED, Status.UNKNOWN):
        return True
    if result.details.other_branches or (result.details.changes and run.engine not in SCRIPTS):
        return True
    if result.status == Status.BLOCKED:  # once for each cause
        before = history.started_before(app.db, run)
        return not before or (before.status, before.error) != (Status.BLOCKED, result.error)
    return result.status == Status.COMPLETED and not says_nothing(result.output)


def _is_repeated_by(app: App, last: Run, result: Result) -> bool:
    """A script that silently pushes to the same branch every few minutes has one place in the inbox."""
    branches = last.facts.get("other_branches")
    return (
        last.engine in SCRIPTS
        and not last.branch
        and branches == list(result.details.other_branches)
        and says_nothing(history.texts(app.db, last.id).output or "")
    )


def refund(app: App, run: Run) -> None:
    """An attempt that did no work uses up neither a daily limit nor `max_runs`."""
    if starts.refund(app.db, run.id) and (row := task_rows.get(app.db, run.task)):
        row.progress.runs_started = max(0, row.progress.runs_started - 1)
        task_rows.save(app.db, row)


def _count_failure(row: TaskRow, run: Run, result: Result) -> None:
    if result.reason == Reason.QUESTION or (run.reply_to and result.status not in GOOD):
        return
    if result.status in GOOD and not row.progress.paused:
        row.progress.failures = 0
    elif result.status == Status.FAILED and not result.slept and result.reason != Reason.USAGE_LIMIT:
        row.progress.failures += 1
        row.progress.paused = row.progress.paused or 0 < row.task.pause_after <= row.progress.failures
