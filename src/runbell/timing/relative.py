"""English phrases that mean a time relative to now, such as "tomorrow 8am"."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from runbell.base.errors import BadInput
from runbell.timing.daytime import MONTH, TIME_OF_DAY, parse_time_of_day, weekday_named
from runbell.timing.durations import in_digits, parse_duration
from runbell.timing.wallclock import DAY, FIRST_YEAR, LAST_YEAR, instant_of, on_day, wall_time
from runbell.timing.wording import quoted

_LONGEST_PHRASE = 100
_NOON = 12 * 3600
_CLOCK = re.compile(rf"(?:^|(?<= ))(at |@ ?)?({TIME_OF_DAY})(?: o'clock)?(?=$|[ ,])")
_MONTH = re.compile(rf"\b{MONTH}")
_PART_OF_DAY = re.compile(r"\b(?:this |in the |at )?(morning|afternoon|evening|tonight|night)\b")
_ELAPSED_UNIT = re.compile(r"(?<![a-z])(h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)\b")
# A number with no unit, which dateparser would drop or take for a month.
_LONE_NUMBER = re.compile(r"[0-9](?![0-9]|(st|nd|rd|th)\b| ?([dwhms]\b|sec|min|hour|hr|day|week|month|year))")


def read_relative_moment(written: str, zone: ZoneInfo, now: datetime) -> datetime:
    text = " ".join(written.lower().split())
    if len(text) > _LONGEST_PHRASE or re.fullmatch(r"(in )?[0-9.]*( from now)?", in_digits(text)):
        raise _not_understood(written)
    if text == "now":
        return now
    with suppress(BadInput):
        length = parse_duration(text.removeprefix("in ").removesuffix(" from now"))
        return (now + length).replace(microsecond=0)

    if re.search(r"\b(half|quarter)\b", text):  # dateparser would drop the word
        raise _not_understood(written)
    wall_now = wall_time(now, zone)
    # dateparser drops the hour in "tomorrow at 8" and reads "sat at 9" as September: it gets only the day.
    second, day_words = _take_time_of_day(text)
    if _LONE_NUMBER.search(day_words) and not _MONTH.search(day_words):
        raise _not_understood(written)
    if second is None:
        wall = _ask_dateparser(text, wall_now, written)
        return now + (wall - wall_now) if _ELAPSED_UNIT.search(text) else instant_of(wall, zone)

    today = wall_now.date()
    later_today = instant_of(on_day(today, second), zone) > now
    day = _day_meant(day_words, today, written, later_today=later_today)
    return instant_of(on_day(day, second), zone)


def _take_time_of_day(text: str) -> tuple[int | None, str]:
    """The time of day in the phrase, and the remaining words."""
    clocks = [
        found
        for found in _CLOCK.finditer(text)
        if found[1] or not found[2].isdigit() or (found.end() == len(text) and not _MONTH.search(text))
    ]
    if not clocks:
        if re.search(r"[0-9][:.][0-9]|[0-9][ap]m|\bat [0-9]", text):
            raise _not_understood(text)
        return None, text
    if len(clocks) > 1:
        raise _not_understood(text)
    (clock,) = clocks
    second = parse_time_of_day(clock[2])
    rest = text[: clock.start()] + text[clock.end() :]
    if part := _PART_OF_DAY.search(rest):
        if part[1] != "morning" and "m" not in clock[2] and 3600 <= second < _NOON:
            second += _NOON
        # "Tonight at 1" and "Friday night at 12" belong to the next day, or do they?
        if "night" in part[1] and second < 17 * 3600:
            raise BadInput(f"{quoted(text)} could mean either of two days. Name the day, as in `friday 1am`.")
        rest = rest.replace(part[0], "").strip(" ,") or "today"
    return second, " ".join(rest.replace(",", " ").split()).removeprefix("on ")


def _day_meant(words: str, today: date, written: str, *, later_today: bool) -> date:
    if not words:
        return today if later_today else today + DAY
    weekday = weekday_named(words.removeprefix("next ").removeprefix("this "))
    if weekday is not None:
        earliest = today if later_today and not words.startswith("next ") else today + DAY
        return earliest + timedelta(days=(weekday - earliest.weekday()) % 7)
    # A month and day mean the next such date, which is today while that time is still to come.
    base = today - DAY if later_today and _MONTH.search(words) else today
    return _ask_dateparser(words, on_day(base, _NOON), written).date()


def _ask_dateparser(text: str, wall_now: datetime, written: str) -> datetime:
    import dateparser

    try:
        wall = dateparser.parse(
            text,
            languages=["en"],
            # Wall times go in and come out; naming a zone keeps the machine's own out of it.
            settings={
                "RELATIVE_BASE": wall_now,
                "TIMEZONE": "UTC",
                "PREFER_DATES_FROM": "future",
                "REQUIRE_PARTS": ["day"] if _MONTH.search(text) else [],
            },
        )
    except (OverflowError, ValueError):
        wall = None
    if wall is None or not FIRST_YEAR <= wall.year < LAST_YEAR:
        raise _not_understood(written)
    if wall.tzinfo:
        raise BadInput(
            f"{quoted(written)} names a time zone by an abbreviation or an offset. "
            "Write its name, as in `tomorrow 8am Europe/Paris`."
        )
    return wall.replace(microsecond=0)


def _not_understood(text: str) -> BadInput:
    return BadInput(
        f"{quoted(text)} is not a time that Runbell understands. "
        "Write it like `tomorrow 8am`, `in 2 hours`, `16:30` or `2030-09-26 21:00`."
    )
