"""Which wall times a recurrence rule wants on a given day.

dateutil can only walk a rule from its start, and never returns from one that matches nothing. So it is
asked for one year's days at a time, and INTERVAL, BYSETPOS and the times of day are arithmetic here.
"""

from calendar import Calendar
from collections.abc import Sequence
from dataclasses import replace
from datetime import MAXYEAR, date, datetime
from functools import lru_cache

from dateutil import rrule

from runbell.timing.daytime import WORKDAYS
from runbell.timing.rrule.rule import SECONDS_IN_PERIOD, Rule
from runbell.timing.wallclock import on_day, second_of_day

_SECONDS_IN_DAY = 86_400


class RuleCalendar:
    """Knows nothing of COUNT and UNTIL, and extends the pattern to before its start."""

    def __init__(self, rule: Rule, start: datetime) -> None:
        self._rule = rule = _with_defaults(rule, start)
        self._start = start
        self._unit = SECONDS_IN_PERIOD.get(rule.frequency, _SECONDS_IN_DAY)
        # A BY part finer than the frequency adds times within each period; the others filter periods.
        self._offsets = list(rule.times) or [
            hour * 3600 + minute * 60 + second
            for hour in (rule.hours or [start.hour] if self._unit > 3600 else [0])
            for minute in (rule.minutes or [start.minute] if self._unit > 60 else [0])
            for second in (rule.seconds or [start.second] if self._unit > 1 else [0])
        ]
        if rule.positions and self._unit < _SECONDS_IN_DAY:
            self._offsets = [self._offsets[index] for index in _pick(rule.positions, len(self._offsets))]
        self._times_by_phase: dict[int, list[int]] = {}
        self._picked: tuple[int, dict[date, list[int]]] | None = None
        self._day_parts = (
            rule.months or (tuple(range(1, 13)) if rule.frequency == "MONTHLY" else ()),
            rule.month_days,
            rule.year_days,
            rule.weeks,
            rule.weekdays,
            rule.week_start,
        )

    def times_on(self, day: date) -> Sequence[int]:
        if not self._matches(day):
            return ()
        if self._unit < _SECONDS_IN_DAY:
            return self._times_within(day)
        period = self._period_of(day)
        if (period - self._period_of(self._start.date())) % self._rule.interval:
            return ()
        return self._times_by_position(day, period) if self._rule.positions else self._offsets

    def _matches(self, day: date) -> bool:
        if self._rule.workdays and day.day not in _workdays(day.year, day.month, self._rule.workdays):
            return False
        return bool(_matching_days(day.year, *self._day_parts) >> (day.month * 32 + day.day) & 1)

    def _period_of(self, day: date) -> int:
        match self._rule.frequency:
            case "YEARLY":
                return day.year
            case "MONTHLY":
                return day.year * 12 + day.month
            case "WEEKLY":
                return (day.toordinal() - 1 - self._rule.week_start) // 7
        return day.toordinal()

    def _times_within(self, day: date) -> Sequence[int]:
        """For rules by the hour, minute or second, whose days differ only in where the first step falls."""
        rule, unit = self._rule, self._unit
        step = unit * rule.interval
        origin = second_of_day(self._start) // unit * unit
        phase = (origin - (day - self._start.date()).days * _SECONDS_IN_DAY) % step
        if phase >= _SECONDS_IN_DAY:
            return ()
        if phase not in self._times_by_phase:
            self._times_by_phase[phase] = [
                period + offset
                for period in range(phase, _SECONDS_IN_DAY, step)
                if (not rule.hours or period // 3600 in rule.hours)
                and (unit > 60 or not rule.minutes or period // 60 % 60 in rule.minutes)
                and (unit > 1 or not rule.seconds or period % 60 in rule.seconds)
                for offset in self._offsets
            ]
        return self._times_by_phase[phase]

    def _times_by_position(self, day: date, period: int) -> Sequence[int]:
        picked = self._picked
        if picked is None or picked[0] != period:
            reach = {"YEARLY": 365, "MONTHLY": 30, "WEEKLY": 6}.get(self._rule.frequency, 0)
            nearby = map(date.fromordinal, range(day.toordinal() - reach, day.toordinal() + reach + 1))
            days = [other for other in nearby if self._period_of(other) == period and self._matches(other)]
            times: dict[date, list[int]] = {}
            for index in _pick(self._rule.positions, len(days) * len(self._offsets)):
                which_day, which_time = divmod(index, len(self._offsets))
                times.setdefault(days[which_day], []).append(self._offsets[which_time])
            self._picked = picked = (period, times)
        return picked[1].get(day, ())


def _with_defaults(rule: Rule, start: datetime) -> Rule:
    """A rule that names no day takes its start's."""
    if rule.weekdays or rule.month_days or rule.year_days or rule.weeks or rule.workdays:
        return rule
    match rule.frequency:
        case "YEARLY":
            return replace(rule, months=rule.months or (start.month,), month_days=(start.day,))
        case "MONTHLY":
            return replace(rule, month_days=(start.day,))
        case "WEEKLY":
            return replace(rule, weekdays=((start.weekday(), 0),))
    return rule


def _pick(positions: tuple[int, ...], size: int) -> list[int]:
    return sorted({place - 1 if place > 0 else size + place for place in positions if abs(place) <= size})


@lru_cache(maxsize=64)
def _workdays(year: int, month: int, positions: tuple[int, ...]) -> list[int]:
    days = [day for day, weekday in Calendar().itermonthdays2(year, month) if day and weekday in WORKDAYS]
    return [days[index] for index in _pick(positions, len(days))]


@lru_cache(maxsize=4096)
def _matching_days(
    year: int,
    months: tuple[int, ...],
    month_days: tuple[int, ...],
    year_days: tuple[int, ...],
    weeks: tuple[int, ...],
    weekdays: tuple[tuple[int, int], ...],
    week_start: int,
) -> int:
    """A bit for each day of the year that passes the BY parts, at month * 32 + day."""
    wanted = [rrule.weekday(day, nth or None) for day, nth in weekdays or [(day, 0) for day in range(7)]]
    bits = 0
    # Asked for `MO,1TU` together, dateutil wants a day to be both.
    for group in ([day for day in wanted if day.n], [day for day in wanted if not day.n]):
        if group:
            for found in rrule.rrule(
                rrule.YEARLY,
                dtstart=on_day(date(year, 1, 1), 0),
                interval=MAXYEAR,  # So that it ends after this year, even with no match.
                wkst=week_start,
                bymonth=months or None,
                bymonthday=month_days or None,
                byyearday=year_days or None,
                byweekno=weeks or None,
                byweekday=group,
            ):
                bits |= 1 << (found.month * 32 + found.day)
    return bits
