"""Which of a timetable's slots will start a run, if nothing changes. Every forecast asks here."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from runbell.timing.decide import start_of_day
from runbell.timing.timetable import Timetable

INSTANT = timedelta(microseconds=1)
_HOUR = timedelta(hours=1)
_NO_LIMIT = 2**62


@dataclass(frozen=True)
class DailyLimit:
    runs: int
    zone: ZoneInfo
    today: datetime  # its start
    used: int


@dataclass(frozen=True)
class Prospect:
    timetable: Timetable
    after: datetime
    runs_left: int | None = None
    daily: tuple[DailyLimit, ...] = ()

    def slots(self, hours_from: datetime | None = None) -> Iterator[datetime]:
        """With `hours_from`, only the first of each hour counted from then; the others still use up runs."""
        timetable, after = self.timetable, self.after
        left = _NO_LIMIT if self.runs_left is None else self.runs_left
        used = Counter({(limit, limit.today): limit.used for limit in self.daily})
        while left > 0 and (slot := timetable.next_after(after)):
            days = {(limit, start_of_day(slot, limit.zone)) for limit in self.daily}
            if full := [day for limit, day in days if used[limit, day] >= limit.runs]:
                after = max(map(_end_of, full))
                continue
            yield slot
            after, count = slot, 1
            if hours_from:
                end_of_hour = slot + _HOUR - (slot - hours_from) % _HOUR - INSTANT
                after = min([end_of_hour, *(_end_of(day) for _, day in days)])
                if days or self.runs_left is not None:
                    room = (limit.runs - used[limit, day] for limit, day in days)
                    count = min([timetable.between(slot - INSTANT, after).count, *room])
            left -= count
            used.update(dict.fromkeys(days, count))


def _end_of(day: datetime) -> datetime:
    return (day + timedelta(days=1)).astimezone(UTC) - INSTANT
