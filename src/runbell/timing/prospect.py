"""Which of a timetable's slots will start a run, if nothing changes. Every forecast asks here."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from runbell.timing.decide import start_of_day
from runbell.timing.timetable import Timetable

INSTANT = timedelta(microseconds=1)
_HOUR = timedelta(hours=1)
_NO_LIMIT = 2**62


@dataclass(frozen=True)
class DailyLimit:
    runs: int
    today: datetime  # its start
    used: int


@dataclass(frozen=True)
class Prospect:
    timetable: Timetable
    after: datetime
    runs_left: int | None = None
    daily: DailyLimit | None = None

    def slots(self, hours_from: datetime | None = None) -> Iterator[datetime]:
        """With `hours_from`, only the first of each hour counted from then; the others still use up runs."""
        timetable, after, daily = self.timetable, self.after, self.daily
        left = _NO_LIMIT if self.runs_left is None else self.runs_left
        day, left_today = (daily.today, daily.runs - daily.used) if daily else (None, _NO_LIMIT)
        while left > 0 and (slot := timetable.next_after(after)):
            after, count = slot, 1
            if hours_from:
                after = slot + _HOUR - (slot - hours_from) % _HOUR - INSTANT
            if daily:
                if day != (day := start_of_day(slot, timetable.zone)):
                    left_today = daily.runs
                end_of_day = (day + timedelta(days=1)).astimezone(UTC) - INSTANT
                after = min(after, end_of_day) if left_today > 0 else end_of_day
                if left_today <= 0:
                    continue
            yield slot
            if hours_from and (daily or self.runs_left is not None):
                count = min(timetable.between(slot - INSTANT, after).count, left_today)
            left, left_today = left - count, left_today - count
