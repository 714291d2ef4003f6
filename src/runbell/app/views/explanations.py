"""In plain words: why a task last ran or did not, and what happens next."""

import shlex
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from runbell.app import daemon_control
from runbell.app.agents import fallbacks, placements
from runbell.app.context import App
from runbell.app.runs import budgets, followers, goals
from runbell.app.tasks import cursors, index
from runbell.app.views import run_views, task_views
from runbell.base.errors import NotFound
from runbell.base.macos import lasting_host_name
from runbell.base.vocabulary import BY_HAND, Reason, State, Status, Trigger
from runbell.store import conversations, global_pause, history, task_rows, watches, workers
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow
from runbell.task.parts import Watch
from runbell.timing.decide import GRACE
from runbell.timing.durations import brief_duration

_SKIPPED: dict[Reason | None, str] = {
    Reason.MISSED: "missed while the machine slept or the daemon was stopped (see `missed`, `missed_within`)",
    Reason.OVERLAP: "skipped because the previous run had not ended, or its prompt was unread "
    "(see `overlap`)",
    Reason.WINDOW: "skipped because the time to start fell outside `window`",
    Reason.DAILY_LIMIT: "skipped because the limit of runs a day was reached (see `max_runs_per_day`)",
    Reason.BUDGET: "skipped because a budget was used up",
    Reason.ONLY_IF: "skipped by `only_if`, at no cost",
    Reason.STOP_WHEN: "skipped because `stop_when` succeeded, which ended the task",
    Reason.WITHDRAWN: "withdrawn before starting",
    Reason.QUEUE_FULL: "refused",
}
_ENDED = {
    Status.COMPLETED: "completed",
    Status.DELIVERED: "was delivered to its session",
    Status.CANCELLED: "was cancelled",
    Status.FAILED: "failed",
    Status.BLOCKED: "was blocked",
    Status.UNKNOWN: "ended in an unknown way",
}


@dataclass
class Answer:
    task: str
    state: str
    last: list[str]
    next: list[str]


def rows_of(app: App, name: str, now: float) -> list[TaskRow]:
    """With a task whose file is away, and one that is only asked for."""
    try:
        return task_views.rows_to_show(app, name, now)
    except NotFound:
        return index.find_rows(app, name, now, vanished=True)


def why(app: App, row: TaskRow, now: float) -> Answer:
    latest = history.first_in_queue(app.db, row.name) or history.latest(app.db, row.name)
    runs = {
        run.id: run
        for run in (history.latest_started(app.db, row.name), history.pending_of(app.db, row.name), latest)
        if run
    }
    last = [_describe(app, run, row.parsed.zone) for _, run in sorted(runs.items())]
    coming = _outlook(app, row, now)
    if length := history.queue_length(app.db, row.name):
        name = shlex.quote(row.name)
        coming.append(
            f"Its queue holds {length:,}. `runbell runs {name} --status pending` shows it, "
            f"and `runbell cancel {name} --queued` clears it."
        )
    return Answer(row.name, row.state, last or ["It has no runs yet."], coming)


def what_starts(watch: Watch) -> str:
    if watch.command:
        return f"It looks every {watch.every}, and starts for each new line of: {watch.command.strip()}"
    return f"It starts for each new or changed file of: {watch.files}"


def failed_look(app: App, name: str) -> str | None:
    """While the task's `watch` fails."""
    row = task_rows.get(app.db, name)
    if not (row and row.parsed.watches and (look := watches.last_look(app.db, row.id)).error):
        return None
    return f"Its watch failed at {_time(look.failed_at or 0, row.parsed.zone)}: {look.error}"


def waiting_for(app: App, run: Run) -> str:
    """Completes "It waits ..."."""
    start = _time(run.not_before or run.scheduled_at, app.settings.zone)
    if run.queued and (ahead := history.count_ahead(app.db, run)):
        return f"in the task's queue, behind {ahead:,} more"
    row = task_rows.get(app.db, run.task)
    if row and row.state in (State.MISSING, State.INVALID, State.NEEDS_APPROVAL):
        return "for its task to be active again"
    match run.reason:
        case Reason.PAUSED if global_pause.get(app.db):
            return "for the pause to end: `runbell resume`"
        case Reason.PAUSED:
            return "for its task to be active again"
        case Reason.WINDOW:
            return "for the task's `window` to open"
        case Reason.DAILY_LIMIT:
            return "for tomorrow, since the day's runs are used up (`max_runs_per_day`)"
        case Reason.BUDGET:
            return "for room in a budget that is used up"
        case Reason.BLOCKED:
            fix = f"`runbell reset {shlex.quote(run.task)}` tries at once"
            return f"until {start} to try again; {fix}. It was blocked: {str(run.error).rstrip('.')}"
        case Reason.JITTER:
            return f"until {start}, its random delay (`jitter`)"
        case Reason.USAGE_LIMIT:
            until = run_views.held_until(app, run)
            end = f" at {_time(until, app.settings.zone)}" if until else ""
            return f"for a usage limit to end{end}; `runbell reset {shlex.quote(run.task)}` tries at once"
        case Reason.EDITOR:
            return "for a VS Code window with the Runbell extension, open on its directory if it has one"
        case Reason.WORKER:
            return _waiting_for_worker(app, run)
        case Reason.NETWORK:
            return f"until {start} to try again, since no connection could be made"
        case Reason.OVERLAP:
            return "for the task's previous run to end, or its queued prompt to be read"
        case Reason.MISSED:
            return "for your answer, since it was missed: `runbell missed run` or `runbell missed skip`"
        case Reason.BUSY if _lacks_room_here(app, run):
            return f"for room: {app.settings.config.max_concurrent} may run at once (`max_concurrent`)"
        case Reason.BUSY:
            return "for another run in the same directory or session, or in Chat, to end"
    return "for the daemon to start it"


def _lacks_room_here(app: App, run: Run) -> bool:
    task, here = task_rows.task_of(app.db, run.task), history.count_running_here(app.db)
    return here >= app.settings.config.max_concurrent and not (task and task.worker)


def _waiting_for_worker(app: App, run: Run) -> str:
    task, now = task_rows.task_of(app.db, run.task), time.time()
    if fault := placements.cluster_fault(app):
        return f"for a worker. {fault.rstrip('.')}"
    if not task or not daemon_control.running_daemon(app.home):
        return "for the daemon to find it a worker"
    placement = placements.place(app, task, fallbacks.choose(app, task, run, now).engine, now, run)
    return ". ".join(filter(None, (placement.waits or "for a worker", placement.fix))).rstrip(".")


def _describe(app: App, run: Run, zone: str) -> str:
    due = _time(run.scheduled_at, zone)
    remarks = " ".join(filter(None, (run.error, *run.note_list)))
    if run.status == Status.SKIPPED:
        last = _time(run.last_scheduled_at or run.scheduled_at, zone)
        noun = "slot" if run.trigger == Trigger.SCHEDULE else "event"
        slots = (
            f"The {noun} of {due} was" if run.count == 1 else f"{run.count:,} {noun}s, {due} to {last}, were"
        )
        return f"{slots} {_SKIPPED.get(run.reason, f'skipped ({run.reason})')}. {remarks}".rstrip()
    subject = f"Run {run.id}, {'started by hand at' if run.trigger in BY_HAND else 'due at'} {due},"
    if run.status == Status.PENDING:
        return f"{subject} waits {waiting_for(app, run)}."
    delay = timedelta(seconds=(run.started_at or run.scheduled_at) - run.scheduled_at)
    began = f" began {brief_duration(delay)} later and" if delay > GRACE else ""
    ending = _ENDED.get(run.status, "is running") + (f" ({run.reason})" if run.reason else "")
    if run.reason == Reason.QUESTION:
        is_waiting = conversations.is_waiting(app.db, run)
        ending = f"is waiting for you (`runbell reply {run.id}`)" if is_waiting else "has had your answer"
    if run.status == Status.RUNNING and (worker := workers.worker_of(app.db, run)):
        ending += f" on {worker.name}" + ("" if worker.is_online(time.time()) else ", which does not answer")
        remarks += " It is cancelled once the worker hears of that." if run.cancel_requested else ""
        remarks = remarks.lstrip()
    return f"{subject}{began} {ending}. {remarks}".rstrip()


def _outlook(app: App, row: TaskRow, now: float) -> list[str]:
    name = shlex.quote(row.name)
    match row.state:
        case State.MISSING:
            fix = f"`runbell delete {name}` forgets it."
            return [f"Nothing: its file is gone. It goes on if the file returns; {fix}"]
        case State.INVALID:
            return [f"Nothing, until its file is corrected: {row.parsed.error}"]
        case State.NEEDS_APPROVAL:
            return [f"Nothing, until a person has seen it: use `runbell approve {name}`, or the dashboard."]
        case State.REJECTED:
            return [
                f"Nothing: you turned it down. It asks again if it changes, or use `runbell approve {name}`."
            ]
        case State.OTHER_HOST:
            host = lasting_host_name(app.settings.host)
            return [f"Nothing here: it runs on {', '.join(row.task.hosts)}, and this is {host}."]
        case State.DISABLED:
            return [f"Nothing: it is disabled. `runbell enable {name}` switches it on."]
        case State.DONE if row.parsed.continuous and (goal := goals.goal_of(app, row)):
            return [f"Nothing: it is done. {goal.why or 'Its last step is under way.'}"]
        case State.PAUSED if not row.progress.failures:
            return [f"Nothing: it is paused. {watches.last_look(app.db, row.id).error}"]
        case State.PAUSED:
            return [
                f"Nothing: it was paused after {row.progress.failures} failures in a row. "
                f"Fix the cause, then use `runbell reset {name}`."
            ]
        case State.DONE:
            return [f"Nothing: it is done, since {_why_done(row, now)}."]
    lines = []
    pause = global_pause.current(app.db, now)
    if pause:
        end = _time(pause.until, row.parsed.zone) if pause.until else "you `runbell resume`"
        lines.append(f"Everything is paused until {end}.")
    if plan := row.task.after_plan:
        lines.append(f"It starts after `{'` and `'.join(row.leaders)}` ({plan.on}).")
        if (awaited := followers.awaited(app, row)) != row.leaders:
            lines.append(f"It still waits for `{'` and `'.join(awaited)}`.")
        unknown = (leader for leader in row.leaders if not task_rows.exists(app.db, leader))
        lines += [f"There is no such task as `{leader}`. Correct `after`." for leader in unknown]
    if row.parsed.has_webhook:
        lines.append("It starts when its webhook is called.")
    if watch := row.task.watch:
        lines.append(what_starts(watch))
        lines += filter(None, [failed_look(app, row.name)])
    if row.parsed.manual and not (plan or row.parsed.has_webhook or watch):
        lines.append(f"It has no schedule, and runs only with `runbell run {name}`.")
    if spent := budgets.spent_budget(app, row, now):
        lines.append(spent if row.progress.out_of_budget else f"{spent} It starts no run until midnight.")
    if row.parsed.continuous and history.unfinished_of(app.db, row.name):
        lines.append("Its next step follows when this one has ended.")
    # The very next slot, even one that a limit will skip.
    if (coming := cursors.prospect(app, row, now)) and (slot := coming.timetable.next_after(coming.after)):
        lines.append(_next_slot(app, row, slot.timestamp(), now))
    if cursors.is_stranded(row, now):
        lines.append(
            f"The clock was set back, and no slot runs twice. If it is right now: `runbell reset {name}`."
        )
    if not daemon_control.running_daemon(app.home):
        lines.append(daemon_control.NOT_RUNNING)
    return lines


def _next_slot(app: App, row: TaskRow, slot: float, now: float) -> str:
    due, distance = _time(slot, row.parsed.zone), brief_duration(timedelta(seconds=abs(slot - now)))
    if slot <= now:
        return f"It was due at {due}, {distance} ago; `missed: {row.task.missed}` applies to late slots."
    line = f"It is due at {due}, in {distance}."
    if row.task.jitter:
        line += f" It starts up to {row.task.jitter} after that (`jitter`)."
    for limit in cursors.daily_limits(app, row, slot):
        if limit.used >= limit.runs:
            return (
                f"{line} That slot will be skipped: "
                f"the day's limit of {limit.runs} is used up (`max_runs_per_day`)."
            )
    return line


def _why_done(row: TaskRow, now: float) -> str:
    if row.progress.stopped:
        return f"`stop_when` succeeded. `runbell reset {shlex.quote(row.name)}` starts it again"
    unmet = ", and gave up before `stop_when` succeeded" if row.task.stop_when else ""
    if row.used_up:
        return f"it has had its {row.parsed.max_runs} runs (`max_runs`){unmet}"
    if row.progress.until_at is not None:
        return f"it has no slot left before {_time(row.progress.until_at, row.parsed.zone)} (`until`){unmet}"
    if cursors.timetable(row, now).schedule.is_one_time:
        return "its one time is spent. Give it a new time to run it again"
    return "its schedule has no time left" + (" inside `window`" if row.task.window else "")


def _time(seconds: float, zone: str) -> str:
    return f"{datetime.fromtimestamp(seconds, ZoneInfo(zone)):%a %Y-%m-%d %H:%M:%S %Z}".replace(":00 ", " ")
