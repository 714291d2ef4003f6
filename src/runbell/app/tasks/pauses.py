"""The end of a pause of everything: when it is, and going on from there."""

from runbell.app.context import App
from runbell.app.tasks import cursors
from runbell.base.clock import from_epoch
from runbell.base.errors import BadInput
from runbell.base.vocabulary import Reason
from runbell.store import global_pause, task_rows
from runbell.store.database import transaction

WHY_WITHDRAWN = "Everything was paused."


def lift_if_over(app: App, now: float) -> None:
    if global_pause.get(app.db) and not global_pause.current(app.db, now):
        with transaction(app.db):
            pause = global_pause.get(app.db)  # again, now that no one else can lift it
            if pause and pause.last_moment and not global_pause.current(app.db, now):
                lift(app, pause.last_moment, now)


def lift(app: App, ended: float, now: float) -> None:
    global_pause.put(app.db, None)
    for row in task_rows.owed(app.db, ended):
        timetable = cursors.timetable(row, now)
        if timetable.schedule.is_one_time:
            # It will never run now, which its owner should be able to find out.
            held = timetable.between(from_epoch(row.progress.cursor or 0), from_epoch(ended))
            cursors.record_skipped(app, row.name, Reason.WITHDRAWN, held, now, WHY_WITHDRAWN)
        cursors.skip_ahead(row, ended)
        task_rows.save(app.db, row)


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
