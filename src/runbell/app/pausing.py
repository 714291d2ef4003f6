"""Holding automatic runs and letting them go again: all tasks at once, or one that kept failing."""

from runbell.app import choosing, guards, index, timers
from runbell.app.context import App
from runbell.base.clock import from_epoch
from runbell.base.errors import BadInput
from runbell.store import history, holiday, limits, tasks
from runbell.store.database import transaction
from runbell.store.tasks import TaskRow

_WHY = "Everything was paused."


def pause_all(app: App, now: float, until: float | None) -> None:
    guards.admit(app)
    with transaction(app.db):
        lift_if_over(app, now)
        earlier = holiday.get(app.db)
        for row in tasks.owed(app.db, now) if not earlier else ():
            timers.write_off(app, row, now, _WHY)
            timers.skip_ahead(row, now)
            tasks.save(app.db, row)
        for run in history.pending(app.db):
            timers.withdraw_pending(app, run.task, now, _WHY)
        holiday.put(app.db, holiday.Pause(earlier.since if earlier else now, until))


def resume_all(app: App, now: float) -> bool:
    """False when nothing was paused."""
    guards.require_person(app, "end the pause")
    with transaction(app.db):
        lift_if_over(app, now)
        if was_paused := bool(holiday.get(app.db)):
            _lift(app, now, now)
    return was_paused


def lift_if_over(app: App, now: float) -> None:
    if holiday.get(app.db) and not holiday.current(app.db, now):
        with transaction(app.db):
            if (pause := holiday.get(app.db)) and pause.last_moment and not holiday.current(app.db, now):
                _lift(app, pause.last_moment, now)


def _lift(app: App, ended: float, now: float) -> None:
    holiday.put(app.db, None)
    for row in tasks.owed(app.db, ended):
        timetable = timers.timetable(row, now)
        if timetable.schedule.is_one_time:
            # It will never run now, which its owner should be able to find out.
            held = timetable.between(from_epoch(row.cursor or 0), from_epoch(ended))
            timers.record_skipped(app, row.name, "withdrawn", held, now, _WHY)
        timers.skip_ahead(row, ended)
        tasks.save(app.db, row)


def reset(app: App, name: str, now: float) -> list[TaskRow]:
    """Clear its failures, pause and usage limits, and pull back a cursor that a wrong clock left ahead."""
    found = index.find_rows(app, name, now)
    guards.admit(app, name, found[0].task if found[0].definition else None)
    names = [row.name for row in found]
    with transaction(app.db):
        rows = [row for name in names if (row := tasks.get(app.db, name))]
        for row in rows:
            was_paused, row.paused, row.stopped, row.failures = row.paused or row.stopped, False, False, 0
            for option in choosing.options(app, row.task, now) if row.definition and not app.client else ():
                limits.lift(app.db, choosing.limited_name(option.engine, row.task.worker))
            if row.definition and is_stranded(row, now):
                row.anchor = min(row.anchor or now, int(now))
                timers.move_cursor(row, now, now)
                # Left waiting for its far-off time, it would make every slot until then an overlap.
                timers.withdraw_pending(app, row.name, now, "The clock was set back.")
            elif row.definition and was_paused:
                timers.skip_ahead(row, now)
            tasks.save(app.db, row)
    return rows


def is_stranded(row: TaskRow, now: float) -> bool:
    """Whether the clock was set back past more than the one slot that Run now may have used up."""
    if row.cursor is None or row.cursor <= now:
        return False
    timetable = timers.timetable(row, now)
    if timetable.schedule.is_one_time:
        return False
    passed_over = timetable.upcoming(from_epoch(now), 2)
    return (row.anchor or 0) > now or (len(passed_over) == 2 and passed_over[1].timestamp() <= row.cursor)


def end_of_pause(text: str, zone_name: str, now: float) -> float:
    from runbell.timing.durations import parse_duration
    from runbell.timing.moments import understand_moment
    from runbell.timing.zones import find_zone

    zone = find_zone(zone_name)
    try:
        end = from_epoch(now) + parse_duration(text)
    except BadInput:
        end = understand_moment(text, zone, from_epoch(now))
    if end.timestamp() <= now:
        raise BadInput(
            f"The end is read as {end.astimezone(zone):%Y-%m-%d %H:%M}, which is past. Give a time to come."
        )
    return end.timestamp()
