"""From what a phrase says to the simplest form that means it. What could mean two things is refused."""

import re
from dataclasses import replace

from runbell.base.errors import BadInput
from runbell.timing.daytime import EVERY_DAY, WEEKDAY
from runbell.timing.durations import parse_duration
from runbell.timing.forms import LAST_DAY, Form, Interval, TimesOfDay
from runbell.timing.phrases.clauses import SECONDS_IN, Said, Step
from runbell.timing.phrases.clock_times import NOON, read_times
from runbell.timing.phrases.lists import numbers_in
from runbell.timing.rrule.rule import UNITS, Rule
from runbell.timing.wording import counted, listed, quoted

_DAY = SECONDS_IN["day"]
_FREQUENCY_OF = {unit: frequency for frequency, unit in UNITS.items()}
_WHICH_DAYS = {"weekdays", "not_on", "workdays", "month_days", "year_days", "weeks", "months"}
_LACKS_DAYS = {
    "WEEKLY": "needs a weekday. Write it like `mon at 9:00` or `every other mon at 9:00`.",
    "MONTHLY": "needs a day and a time. Write it like `monthly on 1 at 9:00` or "
    "`first monday of the month at 9:00`.",
    "YEARLY": "needs a month, a day and a time. Write it like `yearly on jan 1 at 9:00`.",
}


def form_of(said: Said) -> Form:
    _check_how_often(said)
    step = said.pace or said.period
    if step and len(said.clauses - {"how_often"}) == 1 and step.unit in SECONDS_IN:
        return Interval(parse_duration(f"{step.number} {step.unit}"))
    _check_days(said)
    times, doubt = _times(said)
    rule = _rule(said, times)
    if not said.starts_in_full:
        _check_complete(said, rule)
    if simple := _as_simple_form(rule, doubt, is_paced=bool(said.pace)):
        return simple
    if doubt:  # only a simple one can have been saved before it was doubted
        raise BadInput(doubt)
    from runbell.timing.rrule.recurrence import recurrence_of

    return recurrence_of(rule, said.text)


def _refusal(said: Said, why: str) -> BadInput:
    return BadInput(f"{quoted(said.text)} {why}")


def _check_how_often(said: Said) -> None:
    if not said.how_often:
        return
    number, unit = said.how_often
    days = len(said.weekdays) + len(said.month_days) + len(said.workdays)
    a_day = len(said.times) or 1
    named = {"hour": len(said.minutes), "day": a_day, "year": a_day * days * len(said.months)}
    if (named.get(unit, a_day * days) or 1) != number or (said.pace and said.period):
        example = "twice an hour at :00 and :30" if unit == "hour" else "twice a day at 9am and 5pm"
        raise _refusal(said, f"must name {counted(number, 'time')} per {unit}. Write it like `{example}`.")


def _check_days(said: Said) -> None:
    nth = re.search(rf"(?:every|each) (second|third|fourth|[2-5](?:nd|rd|th)) (day|{WEEKDAY})", said.text)
    in_month = said.of_the_month or said.months or (said.period and said.period.unit in ("month", "year"))
    if nth and not in_month:
        number = numbers_in(nth[1], 2, 5, "a number")[0]
        spaced = f"every {number} days" if nth[2] == "day" else f"every {number} weeks on {nth[2]}"
        raise _refusal(said, f"could mean `{spaced}` or `{nth[1]} {nth[2]} of the month`. Write one.")
    counts_weekdays = any(place for _, place in said.weekdays)
    step = said.period or (said.pace if said.starts_in_full else None)
    if counts_weekdays and step and step.unit in SECONDS_IN:
        raise _refusal(said, "counts weekdays within a month. Write it like `first monday of the month`.")
    if (
        sum(map(bool, (said.weekdays, said.workdays, said.month_days, said.year_days))) > 1
        and not said.narrows
    ):
        raise _refusal(
            said,
            "could mean either of those days, or only a day that is both. For either, write two schedules "
            "with a semicolon between them; for both, write it like `fridays if it is the 13th`.",
        )
    if said.not_on and (counts_weekdays or any(place for _, place in said.not_on)):
        raise _refusal(said, "leaves out a numbered weekday. Name the days that you want instead.")
    repeats = (
        said.period or said.of_the_month or re.search(r"every|each|days\b|ings\b|night(?:s|ly)", said.text)
    )
    if not (repeats or (said.weekdays and not counts_weekdays) or said.not_on or said.pace):
        if said.month_days or said.workdays or counts_weekdays:
            unit = "year" if said.months else "month"
            raise _refusal(
                said,
                f"is ambiguous: once, or every {unit}? Add `every {unit}`, "
                "or for one run write the whole date, as in `at 2030-09-26 21:00`.",
            )
        if said.times:
            clock = listed(said.times)
            raise _refusal(
                said,
                f"is ambiguous: once, or every day? Write `daily at {clock}`, or for one run "
                f"add the date, as in `at 2030-09-26 {clock}` (on the command line, `--at {clock}`).",
            )


def _times(said: Said) -> tuple[tuple[int, ...], str | None]:
    """The times of day, and any doubt about them. There are none where a start sets the pace."""
    if said.times and (said.pace or said.spans or said.hours or said.minutes or said.seconds):
        raise _refusal(
            said, "mixes an interval with a time of day. Write it like `every 2 hours from 9am to 5pm`."
        )
    if said.pace:
        return tuple(sorted(_paced_times(said, said.pace))), None
    if said.spans:
        raise _refusal(said, "does not say how often. Write it like `every 2 hours from 9am to 5pm`.")
    seconds, doubt = read_times(said.times, said.part_of_day)
    if said.part_of_day == "night" and any(time < NOON for time in seconds):
        _check_past_midnight(said)
    return tuple(sorted(set(seconds))), doubt


def _paced_times(said: Said, pace: Step) -> set[int]:
    is_limited = said.clauses & {*_WHICH_DAYS, "hours", "minutes", "times", "part_of_day"}
    if not (said.period or said.spans or said.on_the_clock) and (said.starts_in_full or not is_limited):
        return set()
    if said.part_of_day and not said.spans:
        raise _refusal(said, "does not say which hours. Write it like `hourly from 10pm to 6am`.")
    step = pace.number * SECONDS_IN[pace.unit]
    if said.minutes and step % 3600:
        raise _refusal(said, "gives the minutes twice. Write it like `hourly at :05 and :35`.")
    if _DAY % step and not said.spans:
        raise _refusal(said, "does not fit evenly into a day. Add its hours, as in `from 8am to 6pm`.")
    minutes, seconds = said.minutes or (0,), said.seconds or (0,)
    times = set()
    for first, last in _spans(said) or [(0, _DAY - 1)]:
        starts = range(first - first % 3600 if said.minutes else first, last + 1, step)
        every = (start + minute * 60 + second for start in starts for minute in minutes for second in seconds)
        times |= {time % _DAY for time in every if first <= time <= last}
    if not (times := {time for time in times if not said.hours or time // 3600 in said.hours}):
        raise _refusal(said, "never fires: none of its times is within its hours.")
    return times


def _spans(said: Said) -> list[tuple[int, int]]:
    spans = []
    for ends in zip(said.spans[::2], said.spans[1::2], strict=True):
        (first, last), doubt = read_times(ends, said.part_of_day)
        if doubt:
            raise BadInput(doubt.replace(" and ", " to "))
        if last <= first:
            _check_past_midnight(said)
        spans.append((first, last if first < last else last + _DAY))
    return spans


def _check_past_midnight(said: Said) -> None:
    if said.clauses & _WHICH_DAYS or (said.period and said.period.number > 1):
        raise _refusal(
            said,
            "goes past midnight, which could be on the days named or on those after them. "
            "Name the days of the early hours, as in `tue-sat at 1am`.",
        )


def _rule(said: Said, times: tuple[int, ...]) -> Rule:
    weekdays = said.weekdays
    if said.not_on and not (
        weekdays := tuple(day for day in weekdays or [(day, 0) for day in range(7)] if day not in said.not_on)
    ):
        raise _refusal(said, "never fires: it leaves out every day.")
    is_in_month = said.workdays or any(place for _, place in weekdays)
    step = (None if times else said.pace) or said.period or Step(1, "month" if is_in_month else "day")
    return Rule(
        _FREQUENCY_OF[step.unit],
        step.number,
        count=said.count,
        until=said.until,
        start=said.start,
        # A week that ends on the day named makes the next such day the first of `every other`.
        week_start=(max(weekdays)[0] + 1) % 7 if said.alternates else said.week_start,
        hours=() if times else said.hours,
        minutes=() if times else said.minutes,
        seconds=() if times else said.seconds,
        weekdays=weekdays,
        month_days=said.month_days,
        year_days=said.year_days,
        weeks=said.weeks,
        months=said.months,
        positions=said.positions,
        times=times,
        workdays=said.workdays,
    )


def _check_complete(said: Said, rule: Rule) -> None:
    if not rule.names_its_days and not (said.start and not said.clauses & _WHICH_DAYS):
        raise _refusal(said, _LACKS_DAYS[rule.frequency])
    # Like `every other week`, these keep the time of day at which they are first seen.
    skips_weeks = any(place or rule.interval > 1 for _, place in rule.weekdays)
    keeps_time = skips_weeks and not said.clauses & {"start", "part_of_day", "hours", "minutes", "seconds"}
    if not (rule.names_its_times or said.pace or keeps_time):
        raise _refusal(said, f"has no time of day. Add one, as in {quoted(said.text + ' at 9:00')}.")


def _as_simple_form(rule: Rule, doubt: str | None, *, is_paced: bool) -> Form | None:
    """Other schedulers can be told of these."""
    bare = Rule(rule.frequency, times=rule.times)
    if is_paced:
        minutes = [time // 60 for time in rule.times if time < 3600]
        hourly = tuple(hour * 3600 + minute * 60 for hour in range(24) for minute in minutes)
        if not minutes or rule != Rule("DAILY", times=hourly):
            return None
        from runbell.timing.cron import parse_cron

        return parse_cron(f"{','.join(map(str, minutes))} * * * *")
    if not rule.times or not rule.names_its_days or any(place for _, place in rule.weekdays):
        return None
    if rule == replace(bare, weekdays=rule.weekdays):
        return TimesOfDay(rule.times, frozenset(day for day, _ in rule.weekdays) or EVERY_DAY, doubt=doubt)
    if rule == replace(bare, month_days=rule.month_days) and min(rule.month_days) >= LAST_DAY:
        return TimesOfDay(rule.times, month_days=frozenset(rule.month_days), doubt=doubt)
    return None
