"""The text of an RFC 5545 recurrence rule and its DTSTART, read and checked."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from runbell.base.errors import BadInput, did_you_mean
from runbell.timing.wallclock import FIRST_YEAR, LAST_YEAR
from runbell.timing.wording import listed, quoted
from runbell.timing.zones import find_zone

FREQUENCIES = ("SECONDLY", "MINUTELY", "HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY")
SECONDS_IN_PERIOD = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600}
UNITS = dict(zip(FREQUENCIES, ["second", "minute", "hour", "day", "week", "month", "year"], strict=True))
WEEKDAY_CODES = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")

_RANGES = {
    "INTERVAL": (1, 1_000_000),
    "COUNT": (1, 1_000_000_000),
    "BYSECOND": (0, 59),
    "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23),
    "BYMONTH": (1, 12),
    "BYMONTHDAY": (-31, 31),
    "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53),
    "BYSETPOS": (-366, 366),
}
_PART_NAMES = ("FREQ", "UNTIL", "WKST", "BYDAY", *_RANGES)
_EXAMPLE = "`RRULE:FREQ=WEEKLY;BYDAY=MO,TH;BYHOUR=9;BYMINUTE=0`"


@dataclass(frozen=True)
class Rule:
    frequency: str
    interval: int = 1
    count: int | None = None
    until: datetime | None = None  # Naive when it is a wall time.
    start: datetime | None = None  # A wall time.
    zone: ZoneInfo | None = None
    week_start: int = 0
    seconds: tuple[int, ...] = ()
    minutes: tuple[int, ...] = ()
    hours: tuple[int, ...] = ()
    weekdays: tuple[tuple[int, int], ...] = ()  # The weekday, and which of them in the period (0 for all).
    month_days: tuple[int, ...] = ()
    year_days: tuple[int, ...] = ()
    weeks: tuple[int, ...] = ()
    months: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()
    # Phrases and cron say these, and RFC 5545 cannot.
    times: tuple[int, ...] = ()  # Of day, in place of hours, minutes and seconds.
    workdays: tuple[int, ...] = ()  # Which of a month's days from Monday to Friday.

    @property
    def names_its_days(self) -> bool:
        """Whether it says which days of its week, month or year it wants."""
        counts_weekdays = any(nth or self.positions for _, nth in self.weekdays)
        in_month = self.month_days or self.workdays or counts_weekdays
        in_year = self.year_days or (self.weeks and self.weekdays) or (self.months and in_month)
        return bool(
            {"WEEKLY": self.weekdays, "MONTHLY": in_month, "YEARLY": in_year}.get(self.frequency, True)
        )

    @property
    def names_its_times(self) -> bool:
        if self.frequency in SECONDS_IN_PERIOD:
            return (
                (self.frequency, self.interval) == ("HOURLY", 1) and bool(self.minutes) and not self.positions
            )
        return bool(self.times or (self.hours and self.minutes))


def read_rule(line: str, start_line: str | None) -> Rule:
    parts = _split_parts(line)
    frequency = parts.get("FREQ", "")
    if frequency not in FREQUENCIES:
        raise BadInput(
            f"{quoted(line)} has no valid FREQ.{did_you_mean(frequency, FREQUENCIES)} "
            f"The frequencies are {listed(FREQUENCIES)}."
        )
    start, zone = _read_start(start_line) if start_line else (None, None)
    return Rule(
        frequency=frequency,
        interval=_number("INTERVAL", parts.get("INTERVAL", "1")),
        count=_number("COUNT", parts["COUNT"]) if "COUNT" in parts else None,
        until=_read_stamp("UNTIL", parts["UNTIL"], date_means="235959") if "UNTIL" in parts else None,
        start=start,
        zone=zone,
        week_start=_read_week_start(parts.get("WKST", "MO")),
        seconds=_numbers(parts, "BYSECOND"),
        minutes=_numbers(parts, "BYMINUTE"),
        hours=_numbers(parts, "BYHOUR"),
        weekdays=_read_weekdays(parts),
        month_days=_numbers(parts, "BYMONTHDAY"),
        year_days=_numbers(parts, "BYYEARDAY"),
        weeks=_numbers(parts, "BYWEEKNO"),
        months=_numbers(parts, "BYMONTH"),
        positions=_numbers(parts, "BYSETPOS"),
    )


def _split_parts(line: str) -> dict[str, str]:
    text = line.upper().replace(" ", "").removeprefix("RRULE:")
    if text.startswith(("EXDATE", "EXRULE", "RDATE")):
        raise BadInput("EXDATE, EXRULE and RDATE are not supported. Add single times as `at` lines.")
    parts: dict[str, str] = {}
    for part in filter(None, text.split(";")):
        name, _, value = part.partition("=")
        if name == "DTSTART":
            raise BadInput("DTSTART is not part of a rule. Put `DTSTART:20300926T210000` on the line above.")
        if name not in _PART_NAMES:
            raise BadInput(
                f"{quoted(name)} is not part of a rule.{did_you_mean(name, _PART_NAMES)} "
                f"Write it like {_EXAMPLE}."
            )
        if name in parts:
            raise BadInput(f"The rule has {name} twice. Keep one; a list takes commas, as in `BYHOUR=9,17`.")
        parts[name] = value
    return parts


def _number(name: str, text: str) -> int:
    low, high = _RANGES[name]
    if re.fullmatch(r"[+-]?[0-9]{1,10}", text) and low <= int(text) <= high and (int(text) or low == 0):
        return int(text)
    but = ", other than 0" if low < 0 else ""
    raise BadInput(f"{name} cannot be {quoted(text)}. Use a whole number from {low} to {high}{but}.")


def _numbers(parts: dict[str, str], name: str) -> tuple[int, ...]:
    return tuple(sorted({_number(name, item) for item in parts[name].split(",")})) if name in parts else ()


def _read_week_start(code: str) -> int:
    if code not in WEEKDAY_CODES:
        raise BadInput(f"WKST cannot be {quoted(code)}. Use one of {listed(WEEKDAY_CODES)}.")
    return WEEKDAY_CODES.index(code)


def _read_weekdays(parts: dict[str, str]) -> tuple[tuple[int, int], ...]:
    if "BYDAY" not in parts:
        return ()
    most = 53 if parts["FREQ"] == "YEARLY" and "BYMONTH" not in parts else 5
    weekdays = set()
    for item in parts["BYDAY"].split(","):
        found = re.fullmatch(rf"([+-]?[1-9][0-9]?)?({'|'.join(WEEKDAY_CODES)})", item)
        if not found or abs(int(found[1] or 0)) > most:
            raise BadInput(
                f"BYDAY cannot be {quoted(item)}. Use {listed(WEEKDAY_CODES)}, "
                "or `2MO` for the second Monday and `-1FR` for the last Friday."
            )
        if found[1] and parts["FREQ"] not in ("MONTHLY", "YEARLY"):
            raise BadInput(f"BYDAY={item} counts within a month or year. Use FREQ=MONTHLY or FREQ=YEARLY.")
        weekdays.add((WEEKDAY_CODES.index(found[2]), int(found[1] or 0)))
    return tuple(sorted(weekdays))


def _read_start(line: str) -> tuple[datetime, ZoneInfo | None]:
    head, _, stamp = line.rpartition(":")
    start = _read_stamp("DTSTART", stamp.strip().upper(), date_means="000000")
    if start.year >= LAST_YEAR:
        raise BadInput(f"DTSTART is out of range. Use a year from {FIRST_YEAR} to {LAST_YEAR - 1}.")
    zone = None
    for parameter in head.split(";")[1:]:
        name, _, value = parameter.partition("=")
        if name.upper() == "TZID":
            zone = find_zone(value.strip('"'))
        elif name.upper() != "VALUE":
            raise BadInput(
                f"DTSTART cannot have {quoted(parameter)}. "
                "Write it like `DTSTART;TZID=Asia/Tokyo:20300926T210000`."
            )
    if start.tzinfo and zone:
        raise BadInput("DTSTART has both a TZID and a final Z, which means UTC. Remove one of them.")
    return start.replace(tzinfo=None), find_zone("UTC") if start.tzinfo else zone


def _read_stamp(name: str, text: str, *, date_means: str) -> datetime:
    problem = BadInput(
        f"{name} is not a date and time in a rule's format. Write it like `20300926T210000`, "
        "with a final Z for UTC."
    )
    found = re.fullmatch(r"([0-9]{8})(?:T([0-9]{6})(Z)?)?", text)
    if not found:
        raise problem
    try:
        stamp = datetime.fromisoformat(f"{found[1]}T{found[2] or date_means}")
    except ValueError:
        raise problem from None
    if stamp.year < FIRST_YEAR:
        raise BadInput(f"{name} is out of range. Use a year from {FIRST_YEAR} on.")
    return stamp.replace(tzinfo=UTC) if found[3] else stamp
