"""The coming times of a task or a schedule."""

import re
from datetime import datetime
from typing import Any, NamedTuple

from runbell.app.context import App
from runbell.app.tasks import cursors, index
from runbell.base.clock import from_epoch
from runbell.base.errors import BadInput, NotFound
from runbell.timing.moments import starts_with_date, understand_moment
from runbell.timing.schedule import parse_schedule
from runbell.timing.timetable import Timetable
from runbell.timing.zones import find_zone

_RELATIVE = re.compile(r"(?i)(?:once )?(?:at |on )?((?:in|today|tonight|tomorrow|next)\b.*)")


class Forecast(NamedTuple):
    task: str | None
    summary: str
    timezone: str
    slots: list[datetime]

    @property
    def times(self) -> list[str]:
        return [slot.isoformat() for slot in self.slots]

    @property
    def view(self) -> dict[str, object]:
        return {"summary": self.summary, "timezone": self.timezone, "next_runs": self.times}


def forecast(
    app: App, asked: str, now: float, *, timezone: str | None = None, after: str | None = None, count: int = 5
) -> Forecast:
    """`asked` is a task's name, or else a schedule."""
    try:
        row = index.find_rows(app, asked, now)[0]
    except NotFound as no_such_task:
        try:
            return of_schedule(asked, timezone or app.settings.zone, now, after=after, count=count)
        except BadInput as error:
            raise BadInput(f"{error}\n{no_such_task}" if len(asked.split()) == 1 else str(error)) from None
    if row.parsed.error:
        raise BadInput(row.parsed.error)
    zone, timetable = find_zone(timezone or row.parsed.zone), cursors.timetable(row, now)
    if after:
        slots = timetable.upcoming(understand_moment(after, zone, from_epoch(now)), count)
    else:
        slots = cursors.upcoming(app, row, now, count)
    return Forecast(
        row.name, timetable.schedule.summary, row.parsed.zone, [slot.astimezone(zone) for slot in slots]
    )


def pinned_down(schedule: Any, zone_name: str, now: float) -> Any:
    """`tomorrow at 8` as the date that it means now. Anything else is left to be judged as it is."""
    if (
        isinstance(schedule, str)
        and (found := _RELATIVE.fullmatch(schedule.strip()))
        and not starts_with_date(found[1])
    ):
        zone = find_zone(zone_name)
        moment = understand_moment(found[1], zone, from_epoch(now + 1))
        return f"at {moment.astimezone(zone).isoformat(timespec='seconds')}"
    return schedule


def of_schedule(
    text: str, timezone: str, now: float, *, after: str | None = None, count: int = 5
) -> Forecast:
    zone, schedule = find_zone(timezone), parse_schedule(pinned_down(text, timezone, now))
    if schedule.doubt:
        raise BadInput(schedule.doubt)
    start = understand_moment(after, zone, from_epoch(now)) if after else from_epoch(int(now))
    slots = ([start] if schedule.starts_at_once else []) + Timetable(schedule, zone, anchor=start).upcoming(
        start, count
    )
    return Forecast(None, schedule.summary, zone.key, [slot.astimezone(zone) for slot in slots[:count]])
