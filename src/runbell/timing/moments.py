"""Single points in time, read from text."""

import re
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from runbell.base.errors import BadInput
from runbell.timing.daytime import TIME_OF_DAY, parse_time_of_day
from runbell.timing.wallclock import FIRST_YEAR, LAST_YEAR, instant_of, on_day
from runbell.timing.wording import quoted

_DATE = r"([0-9]{4})[-/]([0-9]{1,2})[-/]([0-9]{1,2})"
_DATE_AND_TIME = re.compile(
    rf"{_DATE}(?:(?:t|,? | at )({TIME_OF_DAY})(?:(?<=:..:..)[.,][0-9]+)?"
    r" ?(z|utc|[+-][0-9]{2}(?::?[0-5][0-9])?)?)?"
)
_DAY_OR_MONTH_FIRST = re.compile(
    r"(?<![0-9:/.+-])[0-9]{1,2}(?:/[0-9]{1,2}|([.-])[0-9]{1,2}\1[0-9]{2,4})(?![0-9])"
)
_FIX = "Write it like `2030-09-26 21:00` or `2030-09-26T21:00+09:00`."


def starts_with_date(text: str) -> bool:
    return bool(re.match(_DATE, text.strip()))


def is_bare_date(text: str) -> bool:
    return bool(re.fullmatch(_DATE, text.strip()))


def refuse_ambiguous_date(text: str) -> None:
    if _DAY_OR_MONTH_FIRST.search(text):
        raise BadInput(
            f"{quoted(text)} is ambiguous: some countries put the day first, others the month. {_FIX}"
        )


def read_moment(written: str) -> datetime:
    """An absolute time as written: naive unless it has an offset."""
    found = _DATE_AND_TIME.fullmatch(" ".join(written.lower().split()))
    if not found:
        refuse_ambiguous_date(written)
        raise BadInput(f"{quoted(written)} is not a date and time. {_FIX}")
    year, month, day, clock, offset = found.groups()
    if not FIRST_YEAR <= int(year) < LAST_YEAR:
        raise BadInput(f"{quoted(written)} is out of range. Use a year from {FIRST_YEAR} to {LAST_YEAR - 1}.")
    try:
        wall = on_day(date(int(year), int(month), int(day)), parse_time_of_day(clock or "0"))
        if offset:
            return datetime.fromisoformat(wall.isoformat() + ("Z" if offset.isalpha() else offset))
    except ValueError:
        raise BadInput(f"{quoted(written)} does not exist: check its month, day and offset. {_FIX}") from None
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

    if starts_with_date(text):
        return parse_moment(text, zone)
    refuse_ambiguous_date(text)
    return read_relative_moment(text, zone, now.astimezone(UTC).replace(microsecond=0))
