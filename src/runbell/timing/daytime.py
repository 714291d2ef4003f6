"""Times of day (seconds since midnight), weekdays (Monday is 0) and months, as people write them."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from runbell.base.errors import BadInput
from runbell.timing.wording import listed, quoted, runs_of

WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
EVERY_DAY = frozenset(range(7))
WORKDAYS = frozenset(range(5))
WEEKEND = frozenset({5, 6})
MOST_TIMES_LISTED = 8

# These match lowercase text, and capture nothing so that they can be part of other patterns.
TIME_OF_DAY = r"(?:noon|midnight|[0-9]{1,2}(?::[0-9]{2}){0,2}(?: ?[ap]\.?m\.?)?)"
WEEKDAY = r"(?:mon(?!th)|tue|wed|thu|fri|sat|sun)[a-z]*"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"

_WEEKDAY_BY_WORD = {
    word: number
    for number, name in enumerate(map(str.lower, WEEKDAY_NAMES))
    for word in [name + "s", *(name[:length] for length in range(3, len(name) + 1))]
} | {"weds": 2}


def parse_time_of_day(written: str) -> int:
    text = written.strip().lower()
    problem = BadInput(f"{quoted(written)} is not a time of day. Write it like `9:00`, `16:30` or `4:30pm`.")
    if not re.fullmatch(TIME_OF_DAY, text):
        if re.fullmatch(rf"{TIME_OF_DAY} (utc|[a-z]{{1,3}}t|\w+/[\w/]+)", text):
            raise BadInput(f"{quoted(written)} names a zone. Put that in `timezone`, or give --timezone.")
        raise problem
    if text in ("noon", "midnight"):
        return 12 * 3600 if text == "noon" else 0
    hour, minute, second, *_ = [*map(int, re.findall("[0-9]+", text)), 0, 0]
    if "m" in text:
        if not 1 <= hour <= 12:
            raise problem
        hour = hour % 12 + (12 if "p" in text else 0)
    if hour > 23 or minute > 59 or second > 59:
        raise problem
    return hour * 3600 + minute * 60 + second


def describe_time_of_day(seconds: int) -> str:
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}"
    return f"{clock}:{seconds % 60:02}" if seconds % 60 else clock


def paced_stretches(times: Sequence[int]) -> tuple[int, list[tuple[int, int]]] | None:
    """The step, and the first and last time of each stretch, if many times are better said that way."""
    if len(times) <= MOST_TIMES_LISTED:
        return None
    step = min(later - earlier for earlier, later in pairwise(times))
    stretches = runs_of(times, step)
    return (
        (step, stretches) if 3 * len(stretches) <= len(times) and all(a < b for a, b in stretches) else None
    )


def weekday_named(word: str) -> int | None:
    return _WEEKDAY_BY_WORD.get(word)


def month_named(word: str) -> int | None:
    names = enumerate(map(str.lower, MONTH_NAMES), 1)
    return next((number for number, name in names if word[2:] and name.startswith(word)), None)


def describe_weekdays(weekdays: Collection[int]) -> str:
    named = {EVERY_DAY: "Daily", WORKDAYS: "Weekdays", WEEKEND: "Weekends"}
    return named.get(frozenset(weekdays)) or listed(f"{WEEKDAY_NAMES[day]}s" for day in sorted(weekdays))
