"""A task's cursor: every way in which it moves, other than by claiming a slot.

These change the row that they are given. The caller saves it, in the same transaction.
"""

import math
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from runbell.app.context import App
from runbell.base.clock import from_epoch
from runbell.base.vocabulary import Reason, Trigger
from runbell.store import global_pause, history, runs, starts
from runbell.store.task_rows import TaskRow
from runbell.task.dialect import Timer
from runbell.task.timing import timetable_of, until_of
from runbell.timing.decide import GRACE, start_of_day
from runbell.timing.forms import Interval
from runbell.timing.prospect import DailyLimit, Prospect
from runbell.timing.timetable import Span, Timetable

# Puts a cursor just before the slot that `once` and `start_now` have at the anchor.
_JUST_BEFORE = 0.001
_WEEK = 7 * 86400
_LONG_AGO = 86_400


def timetable(row: TaskRow, now: float) -> Timetable:
    until = from_epoch(row.progress.until_at) if row.progress.until_at is not None else None
    return timetable_of(row.task, row.parsed.zone, from_epoch(row.progress.anchor or math.floor(now)), until)


def move_cursor(row: TaskRow, cursor: float, now: float) -> None:
    slot = timetable(row, now).next_after(from_epoch(cursor))
    row.progress.cursor, row.progress.next_at = cursor, slot.timestamp() if slot else None


def prospect(app: App, row: TaskRow, now: float) -> Prospect | None:
    """None when no slot will fire, as things stand."""
    pause = global_pause.current(app.db, now)
    if row.next_slot is None or (pause and pause.until is None):
        return None
    if row.parsed.continuous and history.unfinished_of(app.db, row.name):
        return None
    after = max(row.progress.cursor or now, (pause and pause.last_moment) or now)
    runs_left = 1 if row.parsed.continuous else row.runs_left
    return Prospect(timetable(row, now), from_epoch(after), runs_left, daily_limits(app, row, now))


def daily_limits(app: App, row: TaskRow, now: float) -> tuple[DailyLimit, ...]:
    """The task's own, and that of all tasks together."""
    limits = (
        (row.task.max_runs_per_day, row.parsed.zone, row.name),
        (app.settings.config.max_runs_per_day, app.settings.zone, None),
    )
    return tuple(daily_limit(app, most, zone, task, now) for most, zone, task in limits if most)


def daily_limit(app: App, most: int, zone: str, task: str | None, now: float) -> DailyLimit:
    today = start_of_day(from_epoch(now), ZoneInfo(zone))
    return DailyLimit(most, ZoneInfo(zone), today, starts.count_since(app.db, today.timestamp(), task))


def upcoming(app: App, row: TaskRow, now: float, count: int) -> list[datetime]:
    """The slots that will start a run, as things stand."""
    coming = prospect(app, row, now)
    return list(islice(coming.slots(), max(count, 0))) if coming else []


def retime(app: App, before: TaskRow, row: TaskRow, now: float, saved_at: float | None = None) -> None:
    """Carry the timer over an edit: `row` has the new definition, and `before` the old one.

    A new schedule is owed its slots since `saved_at`. One that repeats is so only if it is noticed soon,
    or a folder of tasks that was cloned or moved days ago would start them all at once.
    """
    since, is_one_time = now, timetable(row, now).schedule.is_one_time
    if saved_at and row.armed and now - saved_at < (_WEEK if is_one_time else GRACE.total_seconds()):
        since = min(now, max(saved_at, before.progress.cursor or 0))
    task = row.task
    is_new, was_due_at = before.progress.anchor is None, before.progress.next_at
    rescheduled = not is_new and _words(before.parsed.schedule) != _words(row.parsed.schedule)
    if not is_new and (rescheduled or not row.armed):
        why = "The schedule was changed." if rescheduled else "The task was switched off."
        if before.armed:
            write_off(app, before, since, why)
            withdraw_pending(app, row.name, now, why)
    if is_new or task.until != before.task.until:
        until = until_of(task, row.parsed.zone, from_epoch(math.floor(now)))
        row.progress.until_at = until.timestamp() if until else None

    schedule = timetable(row, now).schedule
    if is_new or rescheduled:
        row.progress.anchor = math.floor(now) if row.armed else None
        starts_now = schedule.starts_at_once or schedule.is_continuous or (is_new and task.start_now)
        move_cursor(row, math.floor(now) - _JUST_BEFORE if starts_now else since, now)
        has_passed = row.armed and row.progress.next_at is None and schedule.is_one_time
        if has_passed and is_new and task.missed == "ask":
            move_cursor(row, _LONG_AGO, now)  # so that the slot is found, as a missed one
        if has_passed and row.progress.next_at is None:
            note = "Its time had already passed when Runbell first saw it."
            runs.add_skipped(
                app.db, row.name, Reason.MISSED, first=now, last=now, count=1, now=now, note=note
            )
    elif was_due_at is None and schedule.is_one_time:
        return  # spent; in another zone the same wall time would come round again
    elif before.armed and row.armed and was_due_at is not None and was_due_at <= now:
        move_cursor(row, was_due_at - _JUST_BEFORE, now)
        if row.progress.next_at is None or row.progress.next_at > now:
            write_off(app, before, now, "The time zone, window or end was changed.")
            skip_ahead(row, now)
    else:
        skip_ahead(row, now)


def take_over(row: TaskRow, timer: Timer, now: float) -> None:
    """Go on with a new task from where another tool had got to."""
    row.progress.failures, row.progress.paused = timer.failures, timer.is_paused
    schedule, start = timetable(row, now).schedule, math.floor(now)
    due = math.floor(timer.next_at) if timer.next_at else None
    if schedule.starts_at_once and not timer.is_spent and not row.armed:
        row.progress.anchor = None  # it has yet to run, and does when it is switched on
        return
    row.progress.anchor, cursor = start, now
    if due and timer.is_owed and row.armed and due <= now:
        row.progress.anchor, cursor = due, due - _JUST_BEFORE
    elif schedule.starts_at_once and not timer.is_spent:
        cursor = start - _JUST_BEFORE
    elif due and len(schedule.forms) == 1 and isinstance(interval := schedule.forms[0], Interval):
        row.progress.anchor = start - (start - due) % interval.length.total_seconds()
    move_cursor(row, cursor, now)


def fall_in(app: App, row: TaskRow, leader: TaskRow, now: float) -> None:
    """Give a directory that joins a task the slots and the end of the others, so that they run as a round."""
    is_alike = row.parsed.schedule == leader.parsed.schedule and row.task.until == leader.task.until
    if not is_alike or not row.armed or timetable(row, now).schedule.starts_at_once:
        return
    row.progress.anchor, row.progress.until_at = leader.progress.anchor, leader.progress.until_at
    first = row.progress.next_at
    if first is not None and first <= now < (row.progress.until_at or math.inf):  # `start_now`
        runs.add_pending(app.db, row.name, trigger=Trigger.SCHEDULE, scheduled_at=first, not_before=first)
    move_cursor(row, now, now)


def move_to_first_from(row: TaskRow, moment: float, now: float) -> None:
    move_cursor(row, math.floor(moment) - _JUST_BEFORE, now)


def renew_end(row: TaskRow, now: float) -> None:
    """Count an `until` that is a duration afresh, if it has passed."""
    until = until_of(row.task, row.parsed.zone, from_epoch(math.floor(now)))
    if until and (row.progress.until_at or math.inf) <= now < until.timestamp():
        row.progress.until_at = until.timestamp()
        move_to_first_from(row, now, now)


def skip_ahead(row: TaskRow, now: float) -> None:
    """Owe nothing for the time up to `now`."""
    move_cursor(row, max(row.progress.cursor or now, now), now)


def write_off(app: App, row: TaskRow, now: float, why: str) -> None:
    """Record the slots that are due but will not be claimed, so that none goes without a word."""
    cursor, next_at = row.progress.cursor, row.progress.next_at
    if cursor is None or next_at is None or next_at > now or global_pause.current(app.db, now):
        return
    # A pause may be over without anyone having lifted it. The slots since its end are owed.
    pause = global_pause.get(app.db)
    after = max(cursor, (pause and pause.last_moment) or cursor)
    owed = timetable(row, now).between(from_epoch(after), from_epoch(now))
    record_skipped(app, row.name, Reason.WITHDRAWN, owed, now, why)


def record_skipped(
    app: App, name: str, reason: Reason, span: Span, now: float, note: str | None = None
) -> None:
    if span.first and span.last:
        note = note if span.exact else "There were more slots than could be counted."
        first, last = span.first.timestamp(), span.last.timestamp()
        runs.add_skipped(app.db, name, reason, first=first, last=last, count=span.count, now=now, note=note)


def withdraw_pending(app: App, name: str, now: float, why: str) -> None:
    if (run := history.pending_of(app.db, name)) and not run.forced:
        runs.skip(app.db, run, Reason.WITHDRAWN, now=now, note=why)


def after_manual_run(app: App, row: TaskRow, now: float, *, keep: bool) -> None:
    one_time = timetable(row, now).schedule.is_one_time
    policy = row.task.manual_run
    if keep or row.progress.next_at is None or not (one_time or (row.armed and policy != "keep")):
        return
    if one_time or policy == "advance":
        row.progress.anchor = row.progress.anchor or math.floor(now)
        move_cursor(row, row.progress.next_at if row.armed else max(row.progress.next_at, now), now)
    else:
        write_off(app, row, now, "The task was run by hand, and counts from then.")
        row.progress.anchor = math.floor(now)
        skip_ahead(row, now)


def _words(schedule: str | None) -> list[str]:
    return (schedule or "").lower().split()


def is_stranded(row: TaskRow, now: float) -> bool:
    """Whether the clock was set back past more than the one slot that Run now may have used up."""
    cursor, anchor = row.progress.cursor, row.progress.anchor or 0
    if cursor is None or cursor <= now:
        return False
    slots = timetable(row, now)
    if slots.schedule.is_one_time:
        return False
    passed_over = slots.upcoming(from_epoch(now), 2)
    return anchor > now or (len(passed_over) == 2 and passed_over[1].timestamp() <= cursor)
