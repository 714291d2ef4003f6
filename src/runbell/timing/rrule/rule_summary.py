"""A recurrence rule in plain English."""

from calendar import month_name
from datetime import datetime

from runbell.timing.daytime import WEEKDAY_NAMES, WEEKEND, WORKDAYS, describe_time_of_day, describe_weekdays
from runbell.timing.rrule.rule import FREQUENCIES, SECONDS_IN_PERIOD, Rule
from runbell.timing.wallclock import second_of_day
from runbell.timing.wording import counted, listed, ordinal

_UNITS = dict(zip(FREQUENCIES, ["second", "minute", "hour", "day", "week", "month", "year"], strict=True))
_MOST_TIMES_LISTED = 8


def describe_rule(rule: Rule) -> str:
    clauses = [" ".join(filter(None, [_describe_days(rule), _describe_times(rule)]))]
    if rule.positions:
        clauses.append(f"only the {listed(map(ordinal, rule.positions))} of each {_UNITS[rule.frequency]}")
    if rule.start:
        clauses.append(f"from {_describe_stamp(rule.start)}")
    if rule.until:
        clauses.append(f"until {_describe_stamp(rule.until)}")
    if rule.count:
        clauses.append(counted(rule.count, "time"))
    return ", ".join(clauses) + (f" ({rule.zone.key})" if rule.zone else "")


def _describe_days(rule: Rule) -> str:
    plain = {day for day, nth in rule.weekdays if not nth}
    limits = []
    if rule.month_days:
        limits.append(f"on the {listed(map(ordinal, rule.month_days))} day of the month")
    if rule.year_days:
        limits.append(f"on the {listed(map(ordinal, rule.year_days))} day of the year")
    if rule.weeks:
        limits.append(f"in the {listed(map(ordinal, rule.weeks))} week of the year")
    if rule.months:
        limits.append(f"in {listed(month_name[month] for month in rule.months)}")
    if rule.interval == 1 and (rule.frequency == "DAILY" or (rule.frequency == "WEEKLY" and plain)):
        return " ".join([describe_weekdays(plain or range(7)), *limits])

    names = [f"the {ordinal(nth)} {WEEKDAY_NAMES[day]}" for day, nth in rule.weekdays if nth]
    if plain in (WORKDAYS, WEEKEND):
        names.append(describe_weekdays(plain).lower())
    elif len(plain) < 7 or rule.frequency in ("WEEKLY", "MONTHLY", "YEARLY"):
        names += [f"{WEEKDAY_NAMES[day]}s" for day in sorted(plain)]
    unit = _UNITS[rule.frequency]
    every = f"Every {unit if rule.interval == 1 else counted(rule.interval, unit)}"
    return " ".join([every, *([f"on {listed(names)}"] if names else []), *limits])


def _describe_times(rule: Rule) -> str:
    hours, minutes, seconds = rule.hours, rule.minutes, rule.seconds
    if rule.frequency not in SECONDS_IN_PERIOD:
        if start := rule.start:
            hours, minutes = hours or (start.hour,), minutes or (start.minute,)
        times = [h * 3600 + m * 60 + s for h in hours for m in minutes for s in seconds or (0,)]
        if 0 < len(times) <= _MOST_TIMES_LISTED:
            return f"at {listed(map(describe_time_of_day, times))}"
    words = []
    if minutes:
        words.append(f"at {listed(f':{minute:02}' for minute in minutes)}")
    if seconds not in ((), (0,)) or (seconds and rule.frequency == "SECONDLY"):
        words.append(f"at second {listed(map(str, seconds))}")
    if hours:
        words.append(f"in hour{'s' if len(hours) > 1 else ''} {listed(map(str, hours))}")
    return " ".join(words)


def _describe_stamp(stamp: datetime) -> str:
    return f"{stamp.date()} {describe_time_of_day(second_of_day(stamp))}{' UTC' if stamp.tzinfo else ''}"
