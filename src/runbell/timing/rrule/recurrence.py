"""A recurrence rule as a schedule form: its wall times as instants, ended by COUNT and UNTIL."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from math import gcd
from zoneinfo import ZoneInfo

from runbell.base.errors import BadInput
from runbell.timing.daytime import paced_stretches
from runbell.timing.moments import place_in_zone
from runbell.timing.rrule.rule import SECONDS_IN_PERIOD, Rule, read_rule
from runbell.timing.rrule.rule_calendar import RuleCalendar
from runbell.timing.rrule.rule_summary import describe_rule
from runbell.timing.wallclock import (
    DAY,
    LAST_YEAR,
    SECOND,
    end_of_steady_day,
    instant_of,
    next_appointment,
    next_showing,
    second_of_day,
    wall_time,
)
from runbell.timing.wording import quoted

# Every month has a 1st, so from here a rule fails only through its own parts.
_TRIAL_ANCHOR = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Recurrence:
    rule: Rule

    @property
    def summary(self) -> str:
        return describe_rule(self.rule)

    def next_after(self, after: datetime, zone: ZoneInfo, anchor: datetime) -> datetime | None:
        return _series(self.rule, self.rule.zone or zone, anchor).next_after(after)


class _Series:
    """One rule's instants in one zone, from one start."""

    def __init__(self, rule: Rule, zone: ZoneInfo, anchor: datetime) -> None:
        self._zone = zone
        self._count = rule.count
        self._begins = instant_of(rule.start, zone) if rule.start else anchor
        self._calendar = RuleCalendar(rule, rule.start or wall_time(anchor, zone).replace(second=0))
        self._until = None
        if rule.until and rule.until.year < LAST_YEAR:
            self._until = place_in_zone(rule.until, zone)
        # Like a cron with a star, a frequent rule keeps its pace through a clock change.
        step = SECONDS_IN_PERIOD.get(rule.frequency, 86_400) * rule.interval
        step, _ = paced_stretches(rule.times) or (step, None)
        frequent = step <= 3600 and not (rule.frequency == "HOURLY" and rule.hours)
        self._search = next_showing if frequent else next_appointment
        self._ends: datetime | None = None
        # How many slots there are up to this instant, for COUNT.
        self._counted = (self._begins - SECOND, 0)

    def next_after(self, after: datetime) -> datetime | None:
        if any(end and after >= end for end in (self._until, self._ends)):
            return None
        found = self._search(self._calendar.times_on, max(after, self._begins - SECOND), self._zone)
        if found is None or (self._until and found > self._until):
            return None
        if self._count and self._ends is None:
            self._look_for_end(self._count, through=found)
        return None if self._ends and found > self._ends else found

    def _look_for_end(self, count: int, *, through: datetime) -> None:
        """Count slots a day at a time, or less where the clock changes."""
        reached, total = self._counted
        while reached < through and (first := self._search(self._calendar.times_on, reached, self._zone)):
            reached = end_of_steady_day(first, self._zone) - SECOND
            wall = wall_time(first, self._zone)
            times, second = self._calendar.times_on(wall.date()), second_of_day(wall)
            index = bisect_right(times, second)
            total += 1
            later = bisect_right(times, second + (reached - first) // SECOND) - index
            if total + later >= count:
                last = times[index + count - total - 1] if total < count else second
                self._ends = first + (last - second) * SECOND
                return
            total += later
        self._counted = (reached, total)


_series = lru_cache(maxsize=1024)(_Series)


def parse_recurrence(line: str, start_line: str | None) -> Recurrence:
    return recurrence_of(read_rule(line, start_line), line)


def recurrence_of(rule: Rule, line: str) -> Recurrence:
    """Refuses one that may never fire. `line` is the rule or the phrase that was written."""
    if rule.start is None:
        _refuse_if_left_to_chance(rule, line)
    trial = rule if rule.start else replace(rule, interval=1)
    series = _Series(trial, rule.zone or ZoneInfo("UTC"), _TRIAL_ANCHOR)
    if series.next_after(_TRIAL_ANCHOR - DAY) is None:
        raise BadInput(
            f"{quoted(line)} never fires: no time fits all of its parts. "
            "Check its days, and that its end is later than its start."
        )
    return Recurrence(rule)


def _refuse_if_left_to_chance(rule: Rule, line: str) -> None:
    """`FREQ=HOURLY;INTERVAL=2;BYHOUR=9` would fire only if first seen in an odd hour."""
    values, cycle = {
        "MINUTELY": (rule.minutes, 60),
        "HOURLY": (rule.hours, 24),
        "DAILY": (tuple(day for day, _ in rule.weekdays), 7),
        "MONTHLY": (rule.months, 12),
    }.get(rule.frequency, ((), 1))
    phases = gcd(rule.interval, cycle)
    out_of_step = values and len({value % phases for value in values}) < phases
    takes_start_day = not (rule.weekdays or rule.month_days or rule.year_days or rule.weeks or rule.workdays)
    only_short_months = rule.months and set(rule.months) <= {2, 4, 6, 9, 11}
    if out_of_step or (rule.frequency in ("MONTHLY", "YEARLY") and takes_start_day and only_short_months):
        fix = (
            "Put a line such as `DTSTART:20300926T210000` above it."
            if "=" in line
            else "Add a start, such as `from 2030-09-26`."
        )
        raise BadInput(f"{quoted(line)} may never fire, depending on when it is first seen. {fix}")
