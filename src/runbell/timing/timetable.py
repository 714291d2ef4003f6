"""A task's slots: its schedule within its window and lifetime. Preview and firing both ask here."""

import heapq
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, islice
from zoneinfo import ZoneInfo

from runbell.base.errors import BadInput
from runbell.timing.daytime import MONTH
from runbell.timing.durations import in_digits, parse_duration
from runbell.timing.forms import Continuously, Form, Interval, Once
from runbell.timing.moments import (
    is_bare_date,
    parse_moment,
    read_moment,
    refuse_ambiguous_date,
    starts_with_date,
)
from runbell.timing.schedule import Schedule
from runbell.timing.wallclock import DAY, SEARCH_DAYS, SECOND, instant_of
from runbell.timing.window import Window
from runbell.timing.wording import quoted
from runbell.timing.zones import take_zone

MOST_COUNTED = 10_000
# Each miss jumps to the window's next opening, so this covers four years at the least.
_MOST_MISSES = 1500
_FOREVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Span:
    """The slots in a stretch of time. Unless `exact`, there are more than `count`."""

    count: int
    first: datetime | None
    last: datetime | None
    exact: bool


@dataclass(frozen=True)
class Timetable:
    schedule: Schedule
    zone: ZoneInfo
    anchor: datetime
    window: Window | None = None
    until: datetime | None = None
    start_now: bool = False

    def next_after(self, moment: datetime) -> datetime | None:
        return next(self._slots(moment, self._limit(_FOREVER)), None)

    def upcoming(self, after: datetime, count: int) -> list[datetime]:
        count = min(count, 1) if self.schedule.is_continuous else count
        return list(islice(self._slots(after, self._limit(_FOREVER)), max(count, 0)))

    def between(self, after: datetime, upto: datetime) -> Span:
        """The slots later than `after`, up to and including `upto`."""
        after, limit = after.astimezone(UTC), self._limit(upto)
        match self.schedule.forms:
            case [Continuously()]:  # it has no slots to miss
                return Span(0, None, None, exact=True)
            case [Interval() as interval] if self.window is None:
                return self._count_interval(interval, after, limit)
        slots = list(islice(self._slots(after, limit), MOST_COUNTED + 1))
        if not slots:
            return Span(0, None, None, exact=True)
        if len(slots) <= MOST_COUNTED:
            return Span(len(slots), slots[0], slots[-1], exact=True)
        newest = max(self._newest(form, slots[-1], limit) for form in self._forms())
        return Span(MOST_COUNTED, slots[0], newest, exact=False)

    def _forms(self) -> tuple[Form, ...]:
        return (*self.schedule.forms, Once()) if self.start_now else self.schedule.forms

    def _limit(self, upto: datetime) -> datetime:
        return min(upto.astimezone(UTC), self.until.astimezone(UTC) if self.until else _FOREVER)

    def _slots(self, after: datetime, limit: datetime) -> Iterator[datetime]:
        # Each form is searched alone, so that one that never meets the window hides no other.
        merged = heapq.merge(*(self._slots_of(form, after, limit) for form in self._forms()))
        return (slot for slot, _ in groupby(merged))

    def _slots_of(self, form: Form, after: datetime, limit: datetime) -> Iterator[datetime]:
        anchor = self.anchor.astimezone(UTC)
        after = after.astimezone(UTC)
        missed: list[datetime] = []
        while (time := form.next_after(after, self.zone, anchor)) and time <= limit:
            if self.window is None or self.window.contains(time, self.zone):
                yield time
                after, missed = time, []
                continue
            missed.append(time)
            opening = self.window.closed_until(time, self.zone)
            if opening is None or len(missed) > _MOST_MISSES or (time - missed[0]).days > SEARCH_DAYS:
                return
            after = opening - SECOND

    def _newest(self, form: Form, floor: datetime, limit: datetime) -> datetime:
        """The form's last slot up to `limit`, or else `floor`: the first second with no slot after it."""

        def is_past_all(seconds: int) -> bool:
            return next(self._slots_of(form, floor + seconds * SECOND, limit), None) is None

        if is_past_all(0):
            return floor
        return floor + SECOND * bisect_left(range((limit - floor) // SECOND + 1), True, key=is_past_all)

    def _count_interval(self, interval: Interval, after: datetime, limit: datetime) -> Span:
        anchor = self.anchor.astimezone(UTC)
        first = 0 if self.start_now and after < anchor else interval.slots_through(after, anchor) + 1
        last = (limit - anchor) // interval.length
        if last < first:
            return Span(0, None, None, exact=True)
        return Span(last - first + 1, anchor + first * interval.length, anchor + last * interval.length, True)


def parse_until(value: str | int | float, zone: ZoneInfo, anchor: datetime) -> datetime:
    """The last instant (UTC) that can be a slot: a moment, the end of a date, or a length from the anchor."""
    text, named = take_zone(str(value).strip())
    zone = named or zone
    if is_bare_date(text):
        return instant_of(read_moment(text) + DAY, zone) - SECOND
    if starts_with_date(text):
        return parse_moment(text, zone)
    fix = "Write a date such as `2030-09-26`, a time such as `2030-09-26 21:00`, or a length such as `7d`."
    refuse_ambiguous_date(text)
    if re.fullmatch(r"20[2-9][0-9]([01][0-9][0-3][0-9])?", text):
        raise BadInput(f"{quoted(text)} could be a date or a number of seconds. {fix}")
    if re.search(rf"(?<![a-z]){MONTH}", text.lower()):
        raise BadInput(f"{quoted(text)} needs a day, a month and a year of four digits. {fix}")
    if not re.match(r"[-.0-9]|an? ", in_digits(text.lower())) or ":" in text:
        raise BadInput(f"{quoted(text)} is neither an absolute time nor a length of time. {fix}")
    return (anchor.astimezone(UTC) + parse_duration(value)).replace(microsecond=0)
