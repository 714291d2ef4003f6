"""A recurrence rule in plain English, which `phrases` reads back as the same times."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

from runbell.timing.daytime import (
    MONTH_NAMES,
    MOST_TIMES_LISTED,
    WEEKDAY_NAMES,
    WEEKEND,
    WORKDAYS,
    describe_time_of_day,
    describe_weekdays,
    paced_stretches,
)
from runbell.timing.forms import Interval
from runbell.timing.rrule.rule import SECONDS_IN_PERIOD, UNITS, Rule
from runbell.timing.wallclock import second_of_day
from runbell.timing.wording import counted, listed, ordinal, runs_of

_DAY = 86_400


def describe_rule(rule: Rule) -> str:
    words = _describe_days(rule) + _describe_times(rule)
    clauses = [words if rule.start else words.removeprefix("Daily, ")]
    if rule.positions:
        clauses.append(f"only the {_numbers(rule.positions, ordinal)} of each {UNITS[rule.frequency]}")
    counts_weeks = rule.weeks or (rule.frequency == "WEEKLY" and (rule.interval > 1 or rule.positions))
    if rule.week_start and counts_weeks and not _is_every_other(rule):
        clauses.append(f"with weeks starting on {WEEKDAY_NAMES[rule.week_start]}")
    if rule.start:
        clauses.append(f"from {_describe_stamp(rule.start)}")
    elif not (rule.names_its_days and rule.names_its_times):
        clauses.append("from when first seen")
    if rule.until:
        clauses.append(f"until {_describe_stamp(rule.until)}")
    if rule.count:
        clauses.append(counted(rule.count, "time"))
    words = ", ".join(clauses) + (f" ({rule.zone.key})" if rule.zone else "")
    return words[0].upper() + words[1:]


def _is_every_other(rule: Rule) -> bool:
    """Its week ends on its weekday, so the first such day to come is one of them."""
    return (rule.frequency, rule.interval, rule.weekdays) == ("WEEKLY", 2, (((rule.week_start - 1) % 7, 0),))


def _describe_days(rule: Rule) -> str:
    plain = {day for day, nth in rule.weekdays if not nth}
    names = [f"the {ordinal(nth)} {WEEKDAY_NAMES[day]}" for day, nth in rule.weekdays if nth]
    if plain in (WORKDAYS, WEEKEND):
        names.append(describe_weekdays(plain).lower())
    else:
        names += [f"{WEEKDAY_NAMES[day]}s" for day in sorted(plain)]
    days = [listed(names)] if names else []
    for numbers, noun in (
        (rule.workdays, "weekday of the month"),
        (rule.month_days, "day of the month"),
        (rule.year_days, "day of the year"),
    ):
        days += [f"the {_numbers(numbers, ordinal)} {noun}"] if numbers else []
    unit, is_in_month = (
        UNITS[rule.frequency],
        rule.month_days or rule.workdays or len(plain) < len(rule.weekdays),
    )
    if unit in ("day", "month") and rule.months and is_in_month and rule.interval == 1 and not rule.positions:
        unit = "year"
    if days and (unit == "month" or rule.months):
        days[0] = days[0].removesuffix(" of the month")
    chosen = " if it is ".join(days)

    if _is_every_other(rule):
        words = f"Every other {chosen.replace('days', 'day', 1)}"
    elif rule.interval == 1 and unit in ("day", "week") and 0 < len(plain) < 7 and not rule.positions:
        words = chosen[0].upper() + chosen[1:]
    else:
        every = f"Every {unit if rule.interval == 1 else counted(rule.interval, unit)}"
        words = ("Daily" if every == "Every day" else every) + (chosen and f" on {chosen}")
    if rule.weeks:
        words += f" in the {_numbers(rule.weeks, ordinal)} week of the year"
    if rule.months:
        words += f" in {_numbers(rule.months, lambda month: MONTH_NAMES[month - 1])}"
    return words


def _describe_times(rule: Rule) -> str:
    hours, minutes, seconds, start = rule.hours, rule.minutes, rule.seconds, rule.start
    usual_second = start.second if start else 0
    if rule.times:
        return _describe_set_times(rule.times, usual_second)
    if rule.frequency not in SECONDS_IN_PERIOD:
        if start:
            hours, minutes = hours or (start.hour,), minutes or (start.minute,)
        if times := [
            h * 3600 + m * 60 + s for h in hours for m in minutes for s in seconds or (usual_second,)
        ]:
            return _describe_set_times(times, usual_second)
    goes_without_saying = seconds == (usual_second,) and rule.frequency != "SECONDLY"
    return _describe_parts(hours, minutes, () if goes_without_saying else seconds)


def _describe_set_times(times: Sequence[int], usual_second: int) -> str:
    hours, minutes, seconds = (sorted({time // unit % 60 for time in times}) for unit in (3600, 60, 1))
    is_grid = len(hours) * len(minutes) * len(seconds) == len(times)
    if paced := paced_stretches(times):
        step, stretches = paced
        every = Interval(timedelta(seconds=step)).summary.lower()
        if stretches == [(0, _DAY - step)] and step != 3600:
            return f", {every} on the clock"
        if (len(stretches) <= 2 and not (is_grid and len(hours) == 24)) or not is_grid:
            spans = (f"from {describe_time_of_day(a)} to {describe_time_of_day(b)}" for a, b in stretches)
            return f", {every} {listed(spans)}"
    if is_grid and len(times) > MOST_TIMES_LISTED:
        seconds = seconds if any(seconds) or usual_second else []
        if len(hours) == 24:  # listing them shows that `*/45` is not every 45 minutes
            return f", hourly{_describe_parts((), minutes, seconds)}"
        return _describe_parts(hours, minutes, seconds)
    return f" at {listed(map(describe_time_of_day, times))}"


def _describe_parts(hours: Sequence[int], minutes: Sequence[int], seconds: Sequence[int]) -> str:
    words = f" at {_numbers(minutes, ':{:02}'.format)}" if minutes else ""
    words += f" at second {_numbers(seconds)}" if seconds else ""
    return words + (f" in hour{'s' if hours[1:] else ''} {_numbers(hours)}" if hours else "")


def _numbers(numbers: Sequence[int], name: Callable[[int], str] = str) -> str:
    """With three or more in a row as a range, and those that count from the end last."""
    words: list[str] = []
    for first, last in runs_of([number for number in numbers if number >= 0]):
        words += [f"{name(first)} to {name(last)}"] if last - first > 1 else map(name, range(first, last + 1))
    return listed([*words, *(name(number) for number in numbers if number < 0)])


def _describe_stamp(stamp: datetime) -> str:
    return f"{stamp.date()} {describe_time_of_day(second_of_day(stamp))}{'+00:00' if stamp.tzinfo else ''}"
