"""Giving pending runs their turn, oldest slot first."""

import logging
import os
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.app.agents import editors, fallbacks, placements
from runbell.app.context import App
from runbell.app.runs import budgets, replying
from runbell.app.runs.hold_ups import contained
from runbell.app.runs.runner import LocalRunner, attempt_folder, marker_of
from runbell.app.scheduler.specs import build_spec
from runbell.app.tasks import index, pauses
from runbell.app.tasks.index import directory_of
from runbell.base.clock import from_epoch
from runbell.base.doorbell import ring
from runbell.base.macos import real_path
from runbell.base.vocabulary import BY_HAND, Reason, State, Status
from runbell.cluster.identity import bridge_bell
from runbell.engines.registry import objections
from runbell.run.spec import RunSpec
from runbell.store import global_pause, history, runs, starts, task_rows, workers
from runbell.store.database import transaction
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow
from runbell.task.engines import EDITORS, SCRIPTS
from runbell.task.names import TaskName
from runbell.task.timing import policy_of
from runbell.timing.decide import UNJUDGED, Admission, Pending, Situation, admit, start_of_day

# A file that is broken or gone for less than this is taken to be in the middle of a save.
LONGEST_SAVE_SECONDS = 10
# A queue, or a task's last run, outlasts a visit to a branch that lacks the task's file.
_LONGEST_ABSENCE_SECONDS = 7 * 86400

log = logging.getLogger(__name__)


def dispatch(
    app: App, runner: LocalRunner, now: float, *, up_since: float, tasks: set[str] | None = None
) -> None:
    """The runs of these tasks, or of all."""
    if not (pending := [run for run in history.pending(app.db) if tasks is None or run.task in tasks]):
        return
    in_line = {} if global_pause.get(app.db) else workers.in_line(app.db)
    full, read = placements.full_labels(app, now), set[str]()
    for queued in _in_turn(app, pending):
        # A long line for the same workers is not judged anew each time that one slot comes free.
        if in_line.get(queued.id) in full:
            continue
        with contained(app, queued):
            row = replying.row_of(app, queued)
            # Most ticks change nothing, and should not take the write lock to find that out.
            if (admission := _judge(app, queued, row, now, up_since)) == Admission("wait", queued.reason):
                continue
            # It stays as it is, so that `missed` decides when the machine really wakes.
            if admission.action == "start" and not queued.forced and runner.dark_wake.holds_runs(now):
                continue
            if row and row.file not in read:  # once, since a file can make a thousand tasks
                read.add(row.file)
                index.refresh(app, now, [row.file])
            with transaction(app.db):
                started = _take_turn(app, queued.id, now, up_since)
            if started:
                log.info("run %d of %r starts", queued.id, queued.task)
                if started[0].worker:
                    ring(bridge_bell(app.home))
                    full = placements.full_labels(app, now)
                else:
                    runner.start(*started)


def _in_turn(app: App, pending: list[Run]) -> list[Run]:
    # What a person asked for goes before the other runs of its task. An event passes only those held back.
    by_hand = {run.task for run in pending if run.forced and not run.is_tried_event}

    def place(run: Run) -> tuple[bool, float, int]:
        # After each start a queue goes to the back, or a burst would keep other tasks out until it was over.
        since = max(run.scheduled_at, starts.latest(app.db, run.task)) if run.queued else run.scheduled_at
        return run.task in by_hand and not run.forced, since, run.id

    return sorted(pending, key=place)


def _take_turn(app: App, run_id: int, now: float, up_since: float) -> tuple[Run, RunSpec] | None:
    run = history.get(app.db, run_id)
    if not run or run.status != Status.PENDING:
        return None
    row = replying.row_of(app, run)
    admission = _judge(app, run, row, now, up_since)
    if admission.action == "wait":
        runs.wait(app.db, run, admission.reason)
    elif admission.action == "skip" and admission.reason:
        note = _why_withdrawn(app, run, row, now) if admission.reason == Reason.WITHDRAWN else None
        if row and admission.reason == Reason.BUDGET:
            note = budgets.spent_budget(app, row, now)
        # What ends the first of a queue ends the others of its kind.
        alike = history.queue_of(app.db, run.task) if run.queued else [run]
        for each in alike:
            if each.forced == run.forced:
                runs.skip(app.db, each, admission.reason, now=now, note=note)
    elif row:
        return _start(app, run, row, now)
    return None


def _start(app: App, run: Run, row: TaskRow, now: float) -> tuple[Run, RunSpec]:
    attempt = run.attempt + 1
    choice, marker = fallbacks.choose(app, row.task, run, now).number, marker_of(run, attempt)
    spec = build_spec(app, row, run_id=run.id, marker=marker, scheduled_at=run.scheduled_at, choice=choice)
    spec = replace(spec, allowances=tuple(budgets.allowances(app, row, now, by_hand=budgets.is_by_hand(run))))
    worker = placements.place(app, row.task, spec.engine, now, run).worker if row.task.worker else None
    # Written before the run is `running`: a folder without `started` then proves that it never began,
    # and a full disk leaves it pending instead of using up its attempts.
    attempt_folder(app.home, run, attempt).write_spec(spec)
    runs.start(
        app.db,
        run,
        now=now,
        engine=spec.engine,
        model=spec.task.model,
        session_name=spec.task.session_name,
        session_id=row.task.session_id,
        writes_in=placements.writes_in(row.task, worker) if worker else _writes_in(app, row),
        choice=choice,
        worker=spec.task.worker,
    )
    if worker:
        workers.place(app.db, run, worker.id)
        runs.add_detail(app.db, run, "worker", worker.name)
    if run.trigger not in BY_HAND:
        starts.add(app.db, run.id, row.name, now=now)
        row.progress.runs_started += 1
        task_rows.save(app.db, row)
    started = history.get(app.db, run.id)
    assert started
    return started, spec


def _judge(app: App, run: Run, row: TaskRow | None, now: float, up_since: float) -> Admission:
    is_unusable = row and row.state in (State.INVALID, State.MISSING)
    if row and is_unusable and now - row.parsed.changed_at < LONGEST_SAVE_SECONDS:
        return Admission("wait", run.reason)
    if row and not (run.queued or run.forced) and _waits_for_its_file(app, row, now):
        return Admission("wait", run.reason if run.reason in UNJUDGED else Reason.PAUSED)
    if row and run.queued and not run.forced and _is_on_hold(app, row, now):
        return Admission("wait", Reason.PAUSED)
    if row and run.queued and row.used_up and history.running_of(app.db, run.task):
        return Admission("wait", Reason.OVERLAP)  # the last of `max_runs` may yet turn out not to count
    if not row or _why_withdrawn(app, run, row, now):
        return Admission("skip", Reason.WITHDRAWN)
    if budgets.is_by_hand(run) and row.progress.out_of_budget:
        return Admission("skip", Reason.BUDGET)
    config, moment = app.settings.config, from_epoch(now)
    policy = policy_of(row.task, row.parsed.zone)

    def started_today(zone: str, task: str | None = None) -> int:
        return starts.count_since(app.db, start_of_day(moment, ZoneInfo(zone)).timestamp(), task)

    task_is_running = bool(history.running_of(app.db, run.task))
    has_room = bool(row.task.worker) or history.count_running_here(app.db) < config.max_concurrent
    situation = Situation(
        now=moment,
        up_since=from_epoch(up_since),
        task_is_running=task_is_running,
        has_room=has_room and not _must_take_turns(app, row),
        runs_today=started_today(row.parsed.zone, row.name) if policy.max_runs_per_day else 0,
        overall_limit_reached=bool(config.max_runs_per_day)
        and started_today(app.settings.zone) >= config.max_runs_per_day,
        budget_is_spent=bool(budgets.spent_budget(app, row, now)),
        waits_for=_waits_for(app, run, row, now, task_is_running=task_is_running),
    )
    # An event is due from the first, even if the clock has since been set back.
    due = moment if run.queued and not run.attempt else from_epoch(run.not_before or run.scheduled_at)
    return admit(Pending(due, run.reason, run.forced, run.queued), policy, situation)


def _waits_for_its_file(app: App, row: TaskRow, now: float) -> bool:
    """A run that no later slot would make up for, as that of `once`, outlasts a sync or another branch."""
    is_away = row.state == State.MISSING and not os.path.lexists(app.home.tasks / row.file)
    is_unusable = is_away or row.state in (State.INVALID, State.NEEDS_APPROVAL)
    is_last = row.armed and row.progress.next_at is None
    return is_unusable and is_last and now - row.parsed.changed_at < _LONGEST_ABSENCE_SECONDS


def _is_on_hold(app: App, row: TaskRow, now: float) -> bool:
    """Whether it takes no runs now, but may again. Its queue is kept meanwhile."""
    if row.state == State.MISSING:
        return now - row.parsed.changed_at < _LONGEST_ABSENCE_SECONDS
    may_run = row.state in (State.ACTIVE, State.DONE, State.OTHER_HOST)
    return not may_run or bool(row.progress.paused or global_pause.get(app.db))


def _waits_for(app: App, run: Run, row: TaskRow, now: float, *, task_is_running: bool) -> Reason | None:
    if run.reply_to and budgets.spent_budget(app, row, now):
        return Reason.BUDGET
    choice = None if row.parsed.engine in SCRIPTS else fallbacks.choose(app, row.task, run, now)
    if choice and choice.held_until:
        return Reason.USAGE_LIMIT
    if choice and choice.engine in EDITORS and not row.task.worker:
        is_blocked = objections(choice.engine, choice.task)  # which needs no window to be told
        return None if is_blocked else editors.waits_for(app, run)
    if not row.task.worker or task_is_running:
        return None
    engine = choice.engine if choice else str(row.parsed.engine)
    return None if placements.place(app, row.task, engine, now, run).worker else Reason.WORKER


def _why_withdrawn(app: App, run: Run, row: TaskRow | None, now: float) -> str | None:
    if not row or not row.parsed.present:
        return f"The task's {'file or directory' if TaskName.of(run.task).directory else 'file'} was gone."
    if row.parsed.error:
        return f"The task's file was invalid: {row.parsed.error}"
    if row.parsed.needs_approval:
        return "The task had changed, and waited for approval."
    if not row.parsed.on_host:
        return "The task is for another machine."
    if run.forced:
        return None
    if global_pause.get(app.db):
        return pauses.WHY_WITHDRAWN
    if row.parsed.continuous and now > (row.progress.until_at or now):
        return "The task's time was over (`until`)."
    return None if row.armed else f"The task was {'paused' if row.progress.paused else row.state}."


def _writes_in(app: App, row: TaskRow) -> str | None:
    task = row.task
    is_here = placements.edits_in_place(task) and not task.worker
    return str(real_path(directory_of(app, row))) if is_here else None


def _must_take_turns(app: App, row: TaskRow) -> bool:
    directory, session, session_id = _writes_in(app, row), row.task.session_name, row.task.session_id
    running = history.running(app.db) if directory or session or session_id else []
    return any(
        placements.overlap(directory, other.writes_in)
        or (session_id and other.session_id == session_id)
        or (session and other.session_name == session and row.parsed.engine in (None, other.engine))
        for other in running
    )
