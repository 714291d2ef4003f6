"""What one line of a schedule can be. Cron and RRULE lines have modules of their own."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Protocol
from zoneinfo import ZoneInfo

from runbell.timing.daytime import EVERY_DAY, describe_time_of_day, describe_weekdays
from runbell.timing.durations import describe_duration
from runbell.timing.moments import place_in_zone
from runbell.timing.wallclock import DAY, SECOND, next_appointment, second_of_day
from runbell.timing.wording import listed, ordinal

LAST_DAY = -1


class Form(Protocol):
    @property
    def summary(self) -> str: ...

    def next_after(self, after: datetime, zone: ZoneInfo, anchor: datetime) -> datetime | None:
        """The first time strictly later than `after`. Both arguments and the result are in UTC."""


@dataclass(frozen=True)
class Once:
    @property
    def summary(self) -> str:
        return "Once, right away"

    def next_after(self, after: datetime, zone: ZoneInfo, anchor: datetime) -> datetime | None:
        return anchor if anchor > after else None


@dataclass(frozen=True)
class Continuously:
    """Any second will do. Which one it is depends on when the last run ends."""

    @property
    def summary(self) -> str:
        return "Continuously"

    def next_after(self, after: datetime, zone: ZoneInfo, anchor: datetime) -> datetime | None:
        return after.replace(microsecond=0) + SECOND


@dataclass(frozen=True)
class At:
    moment: datetime  # Naive when it is to be read in the task's zone.

    @property
    def summary(self) -> str:
        words = f"Once on {self.moment.date()} at {describe_time_of_day(second_of_day(self.moment))}"
        return f"{words} {self.moment.tzname()}" if self.moment.tzinfo else words

    def next_after(self, after: datetime, zone: ZoneInfo, anchor: datetime) -> datetime | None:
        instant = place_in_zone(self.moment, zone)
        return instant if instant > after else None


@dataclass(frozen=True)
class Interval:
    length: timedelta

    @property
    def summary(self) -> str:
        minutes = self.length / timedelta(minutes=1)
        if self.length == DAY:
            return "Every 24 hours"
        if 60 < minutes < 120 and minutes.is_integer():
            return f"Every {minutes:.0f} minutes"
        words = describe_duration(self.length)
        return f"Every {words.removeprefix('1 ') if words.count(' ') == 1 else words}"

    def next_after(self, after: datetime, zone: ZoneInfo, anchor: datetime) -> datetime | None:
        step = self.slots_through(after, anchor) + 1
        if step * self.length > datetime.max.replace(tzinfo=UTC) - DAY - anchor:
            return None
        return anchor + step * self.length

    def slots_through(self, moment: datetime, anchor: datetime) -> int:
        return max(0, (moment - anchor) // self.length)


@dataclass(frozen=True)
class TimesOfDay:
    """Set times on some weekdays, or on some days of each month."""

    times: tuple[int, ...]
    weekdays: frozenset[int] = EVERY_DAY
    month_days: frozenset[int] | None = None
    doubt: str | None = field(default=None, compare=False)  # why the phrase could mean other times

    @property
    def summary(self) -> str:
        times = listed(map(describe_time_of_day, self.times))
        if self.month_days is None:
            return f"{describe_weekdays(self.weekdays)} at {times}"
        in_order = sorted(self.month_days, key=lambda day: (day == LAST_DAY, day))
        days = listed("last day" if day == LAST_DAY else ordinal(day) for day in in_order)
        return f"Monthly on the {days} at {times}"

    def next_after(self, after: datetime, zone: ZoneInfo, anchor: datetime) -> datetime | None:
        return next_appointment(self._times_on, after, zone)

    def _times_on(self, day: date) -> tuple[int, ...]:
        if self.month_days is None:
            wanted = day.weekday() in self.weekdays
        else:
            wanted = day.day in self.month_days or (LAST_DAY in self.month_days and (day + DAY).day == 1)
        return self.times if wanted else ()


@dataclass(frozen=True)
class InZone:
    """A form that names its own zone."""

    form: Form
    zone: ZoneInfo

    @property
    def summary(self) -> str:
        return "; ".join(f"{part} ({self.zone.key})" for part in self.form.summary.split("; "))

    def next_after(self, after: datetime, zone: ZoneInfo, anchor: datetime) -> datetime | None:
        return self.form.next_after(after, self.zone, anchor)
