"""Lengths of time, read from text and put into words."""

import re
from datetime import timedelta

from runbell.base.errors import BadInput
from runbell.timing.wording import counted, quoted

LONGEST = timedelta(days=36_525)

_SECONDS_IN = {
    name: seconds
    for names, seconds in [
        ("ms msec millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86_400),
        ("w wk wks week weeks", 604_800),
    ]
    for name in names.split()
}
_CALENDAR_UNITS = {"mo", "mos", "month", "months", "y", "yr", "yrs", "year", "years"}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER}) ?([a-z]+),? ?(?:and )?")
_AMOUNT = rf"{_NUMBER} ?(?:{'|'.join(_SECONDS_IN)})(?![a-z])"
LENGTH = rf"{_AMOUNT}(?:,? ?(?:and )?{_AMOUNT})*"  # captures nothing, so that it can be part of a pattern
_ONE_TO_TWELVE = "one two three four five six seven eight nine ten eleven twelve"
_NUMBER_WORDS = {word: number for number, word in enumerate(_ONE_TO_TWELVE.split(), 1)}
_NUMBER_WORDS |= {"fifteen": 15, "twenty": 20, "thirty": 30, "forty-five": 45, "sixty": 60, "ninety": 90}
_FRACTIONS = {
    r"(?:an? )?half[ -](?:an )?hour": "30 minutes",
    r"(?:an? )?quarter[ -](?:of )?(?:an )?hour": "15 minutes",
    r"(?:an? |1 )?(hour|day) and a half": r"1.5 \1s",
    r"([0-9]+) and a half": r"\1.5",
    r"([0-9]+) (hours|days) and a half": r"\1.5 \2",
}
_LONGEST_TEXT = 200
_FIX = "Write a number and a unit, such as `90s`, `15m`, `1h30m`, `7d` or `2w`."


def parse_duration(value: str | int | float) -> timedelta:
    """Read `90m`, `1h30m` or `2 hours`. A bare number is seconds."""
    seconds = _seconds_in(value) if isinstance(value, str) else value
    if isinstance(value, bool) or seconds != seconds:  # NaN
        raise BadInput(f"{quoted(str(value))} is not a length of time. {_FIX}")
    if seconds < 0:
        raise BadInput(f"A length of time cannot be negative. {_FIX}")
    if seconds > LONGEST.total_seconds():
        raise BadInput("That length of time is over the limit of 100 years. Write a shorter one.")
    return timedelta(seconds=seconds)


def in_digits(text: str) -> str:
    """Lowercase text with `two` as `2` and `half an hour` as `30 minutes`."""
    text = re.sub("forty-five|[a-z]+", lambda word: str(_NUMBER_WORDS.get(word[0], word[0])), text)
    for words, digits in _FRACTIONS.items() if "half" in text or "quarter" in text else ():
        text = re.sub(rf"\b{words}\b", digits, text)
    return text


def _seconds_in(written: str) -> float:
    text = re.sub("^an? ", "1 ", in_digits(" ".join(written.lower().split())))
    unreadable = BadInput(f"{quoted(written)} is not a length of time. {_FIX}")
    if not text or len(text) > _LONGEST_TEXT:
        raise unreadable
    sign = -1 if text.startswith("-") else 1
    text = text.removeprefix("-")
    if re.fullmatch(_NUMBER, text):
        return sign * float(text)
    if re.fullmatch(r"[0-9]+:[0-9]+", text):
        raise BadInput(f"{quoted(written)} could be hours and minutes, or minutes and seconds. {_FIX}")
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text):
        raise unreadable
    if any(unit in _CALENDAR_UNITS for _, unit in parts):
        raise BadInput(
            f"{quoted(written)} is ambiguous, since months and years differ in length. "
            "Write days or weeks, such as `30d`."
        )
    if any(unit not in _SECONDS_IN for _, unit in parts):
        raise unreadable
    return sign * sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)


def describe_duration(span: timedelta) -> str:
    """The exact length in words: "1 hour 30 minutes"."""
    span = abs(span)
    hours, rest = divmod(span.seconds, 3600)
    minutes, seconds = divmod(rest, 60)
    amounts = [(span.days, "day"), (hours, "hour"), (minutes, "minute")]
    words = [counted(amount, unit) for amount, unit in amounts if amount]
    if span.microseconds:
        words.append(f"{seconds}.{span.microseconds:06}".rstrip("0") + " seconds")
    elif seconds or not words:
        words.append(counted(seconds, "second"))
    return " ".join(words)


def brief_duration(span: timedelta) -> str:
    """The length rounded for a table: "3s", "12m", "2h 5m", "3d". The sign is dropped."""
    seconds = abs(span).total_seconds()

    def nearest(unit: int) -> int:
        return int(seconds / unit + 0.5)

    if nearest(1) < 60:
        return f"{nearest(1)}s"
    if nearest(60) < 60:
        return f"{nearest(60)}m"
    if nearest(60) < 24 * 60:
        hours, minutes = divmod(nearest(60), 60)
        return f"{hours}h {minutes}m" if minutes else f"{hours}h"
    days, hours = divmod(nearest(3600), 24)
    return f"{days}d {hours}h" if hours and days < 3 else f"{nearest(86_400)}d"
