"""Five-field cron, as Debian's cron reads it."""

import re
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from runbell.base.errors import BadInput, did_you_mean
from runbell.timing.forms import LAST_DAY, TimesOfDay
from runbell.timing.rrule.rule import Rule
from runbell.timing.rrule.rule_summary import describe_rule
from runbell.timing.wallclock import next_appointment, next_showing, next_wall_time, on_day
from runbell.timing.wording import listed, quoted

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FIELD_VALUES = {
    "minute": "0-59",
    "hour": "0-23",
    "day-of-month": "1-31, L or LW",
    "month": "1-12 or jan-dec",
    "day-of-week": "0-7 or sun-sat (0 and 7 are Sunday), 5L or 1#2",
}
_FIVE_FIELDS = "Write five: minute, hour, day of month, month and day of week, such as `0 9 * * 1-5`."
_ANY_START = on_day(date(2000, 1, 1), 0)
_MOST_TIMES_LISTED = 6


class Cron:
    """cronsim reads the fields and matches days. Its own search goes wrong near clock changes."""

    def __init__(self, fields: list[str]) -> None:
        self._fields = fields
        self._parsed = parsed = CronSim(" ".join(fields), _ANY_START)
        self._times = tuple(
            sorted(hour * 3600 + minute * 60 for hour in parsed.hours for minute in parsed.minutes)
        )
        # Debian makes up for a clock change only if neither the minute nor the hour starts with a star.
        self._follows_clock = fields[0].startswith("*") or fields[1].startswith("*")

    def next_after(self, after: datetime, zone: ZoneInfo, anchor: datetime) -> datetime | None:
        return (next_showing if self._follows_clock else next_appointment)(self.times_on, after, zone)

    def times_on(self, day: date) -> tuple[int, ...]:
        return self._times if day.month in self._parsed.months and self._parsed.match_day(day) else ()

    @cached_property
    def summary(self) -> str:
        if simple := self.as_times_of_day:
            return simple.summary
        rules = self._as_rules()
        return "; ".join(map(describe_rule, filter(_can_fire, rules) if rules[1:] else rules))

    def _as_rules(self) -> list[Rule]:
        """A rule has no way to say "either", so there may be several."""
        parsed = self._parsed
        pairs = (item if isinstance(item, tuple) else (item, 0) for item in parsed.weekdays)
        weekdays = sorted({((day - 1) % 7, LAST_DAY if nth == CronSim.LAST else nth) for day, nth in pairs})
        days = {LAST_DAY if day == CronSim.LAST else day for day in parsed.days} - {CronSim.LAST_WEEKDAY}
        months = tuple(sorted(parsed.months)) if len(parsed.months) < 12 else ()
        rule = Rule("DAILY", times=self._times, months=months)
        by_weekday = rule
        if not {(day, 0) for day in range(7)} <= set(weekdays):
            frequency = "MONTHLY" if any(nth for _, nth in weekdays) else "DAILY"
            by_weekday = replace(rule, frequency=frequency, weekdays=tuple(weekdays))
        if days >= set(range(1, 32)):
            return [by_weekday if parsed.day_and else rule]
        monthly = replace(by_weekday if parsed.day_and else rule, frequency="MONTHLY")
        return [
            *([replace(monthly, month_days=tuple(sorted(days)))] if days else []),
            *([replace(monthly, workdays=(LAST_DAY,))] if CronSim.LAST_WEEKDAY in parsed.days else []),
            *([] if parsed.day_and else [by_weekday]),
        ]

    def described(self, locale: str) -> str:
        from cron_descriptor import ExpressionDescriptor, Options  # type: ignore[import-untyped]

        options = Options()
        options.use_24hour_time_format = True
        options.locale_code = locale
        return str(ExpressionDescriptor(" ".join(self._fields).upper(), options).get_description())

    @property
    def month_days(self) -> frozenset[int] | None:
        days = frozenset(LAST_DAY if item == CronSim.LAST else item for item in self._parsed.days)
        return None if self._fields[2].startswith("*") else days

    @property
    def minutes_of_every_hour(self) -> list[int] | None:
        return sorted(self._parsed.minutes) if set(self._fields[1:]) == {"*"} else None

    @property
    def as_times_of_day(self) -> TimesOfDay | None:
        parsed = self._parsed
        _, _, day, month, weekday = self._fields
        if month != "*" or len(self._times) > _MOST_TIMES_LISTED:
            return None
        if day == "*" and all(isinstance(item, int) for item in parsed.weekdays):
            weekdays = frozenset((item - 1) % 7 for item in parsed.weekdays if isinstance(item, int))
            return TimesOfDay(self._times, weekdays)
        if weekday == "*" and len(parsed.days) <= _MOST_TIMES_LISTED and "w" not in day:
            days = frozenset(LAST_DAY if item == CronSim.LAST else item for item in parsed.days)
            return TimesOfDay(self._times, month_days=days)
        return None


def _can_fire(rule: Rule) -> bool:
    from runbell.timing.rrule.rule_calendar import RuleCalendar

    return bool(next_wall_time(RuleCalendar(rule, _ANY_START).times_on, _ANY_START))


def parse_cron(written: str) -> Cron:
    text = written.lower()
    fields = (_expand_macro(text) if text.startswith("@") else text).split()
    if len(fields) != 5:
        raise BadInput(f"{quoted(written)} {_wrong_field_count(fields)} {_FIVE_FIELDS}")
    if "?" in text:
        raise BadInput(f"{quoted(written)} has `?`, which belongs to Quartz cron. Write `*` in its place.")
    for position, (name, values) in enumerate(_FIELD_VALUES.items()):
        if not _is_valid_field(position, fields[position]):
            raise BadInput(
                f"{quoted(written)} has a bad {name} field, {quoted(fields[position])}. "
                f"Use {values}, with `*`, lists, rising ranges and `/` steps."
            )
    try:
        cron = Cron(fields)
    except CronSimError:  # Each field is valid, so no chosen month has such a day.
        cron = None
    if cron is None or next_wall_time(cron.times_on, _ANY_START) is None:
        raise BadInput(
            f"{quoted(written)} never fires: no date matches its day, month and weekday together. "
            "Change one of them; `L` is the last day of a month."
        )
    return cron


def _is_valid_field(position: int, field: str) -> bool:
    # cronsim would read `L/2` as `L`, and trips over steps on `1#2` and on very long numbers.
    if not field.isascii() or re.search(r"(\bl|lw|[0-9]l|#[^,]*)/|[0-9]{5}|/[^,]*/", field):
        return False
    try:
        CronSim(" ".join(field if index == position else "*" for index in range(5)), _ANY_START)
    except CronSimError:
        return False
    return True


def _expand_macro(text: str) -> str:
    if text == "@reboot":
        raise BadInput("`@reboot` is not a time. Write `once`, or a schedule with `start_now: true`.")
    if text not in _MACROS:
        raise BadInput(
            f"{quoted(text)} is not a cron macro.{did_you_mean(text, _MACROS)} "
            f"The macros are {listed(_MACROS)}."
        )
    return _MACROS[text]


def _wrong_field_count(fields: list[str]) -> str:
    if len(fields) < 5:
        return f"has only {len(fields)} of cron's fields."
    if len(fields) <= 7 and re.fullmatch(r"[0-9*?][0-9*?,/#l-]*|(sun|mon|tue|wed|thu|fri|sat).*", fields[5]):
        extra = "seconds or a year" if len(fields) == 6 else "seconds and a year"
        return f"has {len(fields)} fields: cron with {extra} is not supported."
    return "has text after its five fields; the command or prompt does not belong in the schedule."
