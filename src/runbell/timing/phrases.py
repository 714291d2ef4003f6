"""Schedules in words: `every 90m`, `weekdays at 9am`, `weekly@16:30:mon,tue`, `at 2030-09-26 21:00`."""

import re
from contextlib import suppress
from datetime import timedelta

from runbell.base.errors import BadInput, did_you_mean
from runbell.timing.daytime import (
    EVERY_DAY,
    TIME_OF_DAY,
    WEEKDAY_NAMES,
    WEEKEND,
    WORKDAYS,
    parse_time_of_day,
    weekday_named,
)
from runbell.timing.durations import parse_duration
from runbell.timing.forms import LAST_DAY, At, Continuously, Form, Interval, Once, TimesOfDay
from runbell.timing.moments import read_moment, refuse_ambiguous_date, starts_with_date
from runbell.timing.wallclock import SECOND
from runbell.timing.wording import quoted

EXAMPLES = "Write, for example, `weekdays at 9:00`, `every 90m`, `0 9 * * 1-5` or `at 2030-09-26 21:00`."

_NAMED_INTERVALS = {"hourly": "1h", "daily": "1d", "weekly": "1w"}
_NAMED_DAYS = {
    **dict.fromkeys(["daily", "day", "everyday"], EVERY_DAY),
    **dict.fromkeys(["weekday", "weekdays"], WORKDAYS),
    **dict.fromkeys(["weekend", "weekends"], WEEKEND),
}
_VOCABULARY = [
    *["every", "hourly", "daily", "weekly", "monthly", "weekdays", "weekends", "once", "manual"],
    "continuously",
    *map(str.lower, WEEKDAY_NAMES),
]
_AND = r" ?, ?(?:and )?| and | ?& ?"
_TIMES = rf"{TIME_OF_DAY}(?:(?:{_AND}){TIME_OF_DAY})*"
_MONTHLY = r"(?:monthly|(?:every|each) month)"


def parse_phrase(written: str) -> Form | None:
    """Read one line whose spaces are single. None when it is no kind of phrase."""
    text = written.lower().replace("–", "-")
    if text in ("once", "now"):
        return Once()
    if text == "continuously":
        return Continuously()
    if re.fullmatch(rf"(?:at )?{TIME_OF_DAY}", text) and not text.isdigit():
        clock = text.removeprefix("at ")
        raise BadInput(
            f"{quoted(written)} is ambiguous: once, or every day? Write `daily at {clock}`, or for one run "
            f"add the date, as in `at 2030-09-26 {clock}` (on the command line, `--at {clock}`)."
        )
    moment = re.sub(r"^(?:once )?(?:at:? ?|on )?", "", text)
    if starts_with_date(moment):
        return At(read_moment(moment))
    form = _hourly(text) or _on_days(text) or _interval(text)
    if form is None:
        _refuse_near_miss(text)
    return form


def _hourly(text: str) -> Form | None:
    found = re.fullmatch(r"(?:hourly|(?:every|each) hour)(?: at |@)(.+)", text)
    if not found:
        return None
    from runbell.timing.cron import parse_cron

    minutes = [minute.removeprefix(":") for minute in re.split(_AND, found[1])]
    if not all(re.fullmatch("[0-5]?[0-9]", minute) for minute in minutes):
        raise BadInput(f"{quoted(found[1])} is not a minute of the hour. Write it like `hourly at :15`.")
    return parse_cron(f"{','.join(minutes)} * * * *")


def _on_days(text: str) -> Form | None:
    if found := re.fullmatch(r"weekly ?@ ?([0-9]+:[0-9]+):([a-z].*)", text):
        times, days = found.groups()
    elif found := re.fullmatch(r"(.+?)(?:,? at | ?@ ?)(.+)", text) or re.fullmatch(
        rf"([a-z].*?[a-z]) ({_TIMES})", text
    ):
        days, times = found.groups()
    elif found := re.fullmatch(rf"(?:at )?({_TIMES}),? ([a-z].+)", text):
        times, days = found.groups()
    else:
        return None
    weekdays, month_days = _weekdays(days), _month_days(days)
    if not weekdays and not month_days:
        return None
    seconds = tuple(sorted({parse_time_of_day(time) for time in re.split(_AND, times)}))
    return TimesOfDay(seconds, weekdays or EVERY_DAY, month_days)


def _weekdays(text: str) -> frozenset[int] | None:
    text = re.sub(r"^(?:(?:weekly|(?:every|each) week) )?(?:(?:every|each|on) )?", "", text)
    days: set[int] = set()
    for item in re.split(rf"{_AND}|[ /]", re.sub(r" ?- ?| (?:to|through|thru) ", "-", text)):
        first, dash, last = item.partition("-")
        start, end = weekday_named(first), weekday_named(last if dash else first)
        if item in _NAMED_DAYS:
            days |= _NAMED_DAYS[item]
        elif start is not None and end is not None:
            days |= {(start + step) % 7 for step in range((end - start) % 7 + 1)}
        else:
            return None
    return frozenset(days)


def _month_days(text: str) -> frozenset[int] | None:
    found = re.fullmatch(rf"{_MONTHLY} on (?:days? )?(.+)", text)
    if not found:
        return None
    days = set()
    for item in re.split(_AND, found[1]):
        day = re.fullmatch(
            r"(?:the )?(?:(first|last)|(0?[1-9]|[12][0-9]|3[01])(?:st|nd|rd|th)?)( day)?", item
        )
        if not day:
            raise BadInput(
                f"{quoted(item)} is not a day of the month. Use 1 to 31 or `last`; for a weekday of the "
                "month use cron, such as `0 9 * * mon#1`."
            )
        days.add(int(day[2]) if day[2] else {"first": 1, "last": LAST_DAY}[day[1]])
    return frozenset(days)


def _interval(text: str) -> Form | None:
    if text in _NAMED_INTERVALS:
        return Interval(parse_duration(_NAMED_INTERVALS[text]))
    found = re.fullmatch(r"(?:@?every |each |interval: ?|interval )(.+)", text)
    if not found or " at " in text or _weekdays(found[1]) not in (None, EVERY_DAY):
        return None
    if found[1] in ("morning", "afternoon", "evening", "night"):
        raise BadInput(f"{quoted(text)} has no time of day. Write it like `daily at 9:00`.")
    if re.search(r"\b(month|year)", text):
        raise BadInput(
            f"{quoted(text)} is ambiguous, since months and years differ in length. "
            "Write `monthly on 1 at 9:00`, `every 30d`, or cron such as `0 9 1 */3 *`."
        )
    bare_unit = found[1] in ("second", "minute", "hour", "day", "week")
    length = parse_duration(f"1 {found[1]}" if bare_unit else found[1])
    if length < SECOND:
        raise BadInput(f"{quoted(text)} is too short. An interval is at least 1 second.")
    if length % SECOND != timedelta():
        raise BadInput(f"{quoted(text)} has a fraction of a second. Use whole seconds.")
    return Interval(length)


def _refuse_near_miss(text: str) -> None:
    """Explain a phrase whose intent is plain, but which lacks something."""
    if re.match(r"(?:once )?(?:at|on)\b", text) or not re.search(r"[ *]", text):
        refuse_ambiguous_date(text)
    if re.match(r"(?:once )?(?:at|in|today|tonight|tomorrow|next)\b", text):
        raise BadInput(
            f"{quoted(text)} is not an absolute time, so it would drift each time it is read. Write a date, "
            "as in `at 2030-09-26 21:00`, or use `--at` on the command line, which writes the date down."
        )
    if _weekdays(text) or _month_days(text):
        raise BadInput(f"{quoted(text)} has no time of day. Add one, as in {quoted(text + ' at 9:00')}.")
    if re.match(rf"{_MONTHLY}\b", text):
        raise BadInput(f"{quoted(text)} needs a day and a time. Write it like `monthly on 1 at 9:00`.")
    if re.match(r"(?:weekly|every week)(?: at |@)", text):
        raise BadInput(f"{quoted(text)} needs a weekday. Write it like `mon at 9:00` or `weekly@9:00:mon`.")
    if re.match(r"every (?:[0-9]+|other) ?[a-z]+ .*\bat ", text) or re.match(r"every [0-9]+ ?\w+ at ", text):
        raise BadInput(
            f"{quoted(text)} mixes an interval with a time of day. "
            "Use a rule, such as `RRULE:FREQ=DAILY;INTERVAL=2;BYHOUR=9;BYMINUTE=0`."
        )
    length = None
    with suppress(BadInput):
        length = parse_duration(text)
    if length:
        raise BadInput(f"{quoted(text)} is only a length of time. Write {quoted('every ' + text)}.")


def not_a_schedule(written: str) -> BadInput:
    unknown = (word for word in re.findall("[a-z]{3,}", written.lower()) if word not in _VOCABULARY)
    typos = (word for word in unknown if word not in _NAMED_DAYS and weekday_named(word) is None)
    hint = next(filter(None, (did_you_mean(word, _VOCABULARY) for word in typos)), "")
    return BadInput(f"{quoted(written)} is not a schedule.{hint} {EXAMPLES}")
