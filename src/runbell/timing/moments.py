"""Single points in time, read from text."""

import re
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from runbell.base.errors import BadInput
from runbell.timing.daytime import (
    MONTH,
    TIME_OF_DAY,
    WEEKDAY_NAMES,
    month_named,
    parse_time_of_day,
    weekday_named,
)
from runbell.timing.wallclock import FIRST_YEAR, LAST_YEAR, instant_of, on_day
from runbell.timing.wording import quoted
from runbell.timing.zones import take_zone

DATE = r"[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}"
_DATE_AND_TIME = re.compile(
    rf"({DATE})(?:(?:t|,? |,? at )({TIME_OF_DAY})(?:(?<=:..:..)[.,][0-9]+)?"
    r" ?(z|utc|(?:utc)?[+-][0-9]{2}(?::?[0-5][0-9])?)?)?"
)
_DAY, _YEAR = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?", r"(?P<year>[0-9]{4})"
_OTHER_SPELLINGS = (
    rf"(?:the )?{_DAY}(?: of |\.? |[-/])?(?P<month>{MONTH})[.,]?[ /-]?{_YEAR}",
    rf"(?P<month>{MONTH})\.? {_DAY},? {_YEAR}",
    rf"{_YEAR}[.年 -](?P<month>[0-9]{{1,2}}(?=[.月])|{MONTH})[.月 -]{_DAY}日?",
)
_YEAR_LAST = r"\b([0-9]{1,2})([./-])([0-9]{1,2})\2([0-9]{4})\b"
_DAY_OR_MONTH_FIRST = re.compile(
    r"(?<![0-9:/.+-])[0-9]{1,2}(?:/[0-9]{1,2}|([.-])[0-9]{1,2}\1[0-9]{2,4})(?![0-9])"
)
_FIX = "Write it like `2030-09-26 21:00` or `2030-09-26T21:00+09:00`."


def with_iso_dates(written: str) -> str:
    """In lowercase, with each date that has a year and only one reading written as `2030-9-26`."""
    text = " ".join(written.lower().split())
    if not re.search("[0-9]{4}(?![-/][0-9])", text):
        return text
    for spelling in _OTHER_SPELLINGS:
        text = re.sub(rf"\b{spelling}(?![0-9:])", _iso_date, text)
    return re.sub(_YEAR_LAST, _iso_date_if_plain, text)


def _iso_date(found: re.Match[str]) -> str:
    month = found["month"] if found["month"].isdigit() else month_named(found["month"])
    return f"{found['year']}-{month}-{found['day']}" if month else found[0]


def _iso_date_if_plain(found: re.Match[str]) -> str:
    month, day = sorted((int(found[1]), int(found[3])))
    return f"{found[4]}-{month}-{day}" if day > 12 or day == month else found[0]


def _after_weekday(written: str) -> tuple[int | None, str]:
    first, _, rest = (text := with_iso_dates(written)).partition(" ")
    weekday = weekday_named(first.rstrip(",."))
    return weekday, text if weekday is None else rest


def starts_with_date(text: str) -> bool:
    return bool(re.match(DATE, _after_weekday(text)[1]))


def is_bare_date(text: str) -> bool:
    return bool(re.fullmatch(DATE, _after_weekday(text)[1]))


def refuse_ambiguous_date(text: str) -> None:
    if _DAY_OR_MONTH_FIRST.search(text):
        raise BadInput(
            f"{quoted(text)} is ambiguous: some countries put the day first, others the month. {_FIX}"
        )


def read_moment(written: str) -> datetime:
    """An absolute time as written: naive unless it has an offset."""
    weekday, text = _after_weekday(written)
    if not (found := _DATE_AND_TIME.fullmatch(text)):
        refuse_ambiguous_date(written)
        raise BadInput(f"{quoted(written)} is not a date and time. {_FIX}")
    _, clock, offset = found.groups()
    year, month, day = map(int, re.split("[-/]", found[1]))
    if not FIRST_YEAR <= year < LAST_YEAR:
        raise BadInput(f"{quoted(written)} is out of range. Use a year from {FIRST_YEAR} to {LAST_YEAR - 1}.")
    try:
        wall = on_day(date(year, month, day), parse_time_of_day(clock or "0"))
        if offset:
            wall = datetime.fromisoformat(wall.isoformat() + (offset.lstrip("utcz") or "Z"))
    except ValueError:
        raise BadInput(f"{quoted(written)} does not exist: check its month, day and offset. {_FIX}") from None
    if weekday not in (None, wall.weekday()):
        raise BadInput(
            f"{quoted(written)} is a {WEEKDAY_NAMES[wall.weekday()]}. Correct the date or the day."
        )
    return wall


def place_in_zone(moment: datetime, zone: ZoneInfo) -> datetime:
    """The instant (UTC) that a result of `read_moment` means in this zone."""
    return moment.astimezone(UTC) if moment.tzinfo else instant_of(moment, zone)


def parse_moment(text: str, zone: ZoneInfo) -> datetime:
    """An absolute time, in UTC. Without an offset it is read in `zone`."""
    return place_in_zone(read_moment(text), zone)


def understand_moment(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    """Like `parse_moment`, but also "tomorrow 8am", "in 2 hours" or "16:30". It may be in the past."""
    from runbell.timing.relative import read_relative_moment

    text, named = take_zone(text)
    zone = named or zone
    if re.match(DATE, text.strip()) or _DATE_AND_TIME.fullmatch(_after_weekday(text)[1]):
        return parse_moment(text, zone)
    refuse_ambiguous_date(text)
    return read_relative_moment(text, zone, now.astimezone(UTC).replace(microsecond=0))
