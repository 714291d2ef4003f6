"""The grammar of a phrase: clauses in any order, each of which says one thing, and only once."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from runbell.base.errors import BadInput
from runbell.timing.daytime import MONTH, TIME_OF_DAY, WEEKDAY
from runbell.timing.durations import LENGTH, in_digits, parse_duration
from runbell.timing.moments import DATE, is_bare_date, read_moment, with_iso_dates
from runbell.timing.phrases.lists import AND, ORDINAL, TO, many, months_in, numbers_in, weekdays_in
from runbell.timing.wallclock import DAY, SECOND
from runbell.timing.wording import quoted

SECONDS_IN = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}


class Step(NamedTuple):
    number: int
    unit: str


@dataclass
class Said:
    """What a phrase says, before anyone asks whether it makes sense."""

    text: str
    clauses: set[str] = field(default_factory=set)  # which of the fields below it has
    period: Step | None = None  # of a day or more
    pace: Step | None = None  # of hours, minutes or seconds
    how_often: Step | None = None  # `twice a day`
    weekdays: tuple[tuple[int, int], ...] = ()
    not_on: tuple[tuple[int, int], ...] = ()
    workdays: tuple[int, ...] = ()
    month_days: tuple[int, ...] = ()
    year_days: tuple[int, ...] = ()
    weeks: tuple[int, ...] = ()
    months: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()
    week_start: int = 0
    # Times stay words here, since what one means can depend on the rest.
    times: tuple[str, ...] = ()
    spans: tuple[str, ...] = ()  # the start and the end of each in turn
    part_of_day: str | None = None
    hours: tuple[int, ...] = ()
    minutes: tuple[int, ...] = ()
    seconds: tuple[int, ...] = ()
    start: datetime | None = None
    until: datetime | None = None
    count: int | None = None
    starts_in_full: bool = False  # what it leaves unsaid is taken from its start
    on_the_clock: bool = False
    alternates: bool = False  # `every other monday`
    narrows: bool = False  # `if it is`
    of_the_month: bool = False


_SAME_WORDS = {
    r"^(?:@every |interval:? ?)": "every ",
    r"^runs? |\.$| o'?clock\b| sharp\b": "",
    rf"\b({WEEKDAY})\.": r"\1",
    r"(?<=[a-z])(?::| -) (?=[0-9])": " at ",
    r"(?<=[0-9])([ap])\b": r"\1m",
    r"(?<=at )([01][0-9]|2[0-3]|[0-9](?=h))h?([0-5][0-9])\b": r"\1:\2",  # 0900, 9h30
    r"^(?:every|each) ([0-9.]+)$": r"every \1s",
    r" ?@ ?": " at ",
    r"(?<=[0-9]):(?=[a-z])": " ",  # weekly@16:30:mon
    r"\b([0-9]{1,2})\.([0-9]{2})(?= ?[ap]\.?m\b)|(?<=at )([0-9]{1,2})\.([0-9]{2})\b": r"\1\3:\2\4",
    r"\bmidday\b": "noon",
    r"\b12 (?=noon|midnight)": "",
    r"\beach\b": "every",
    r"\beveryday\b|^day\b|\b7 days a week\b": "daily",
    r"\bweeknight": "weekday night",
    r"\bevery hr\b": "hourly",
    r"\b(?:at )?(?:the )?top of (?:the|every) hour": "hourly on the hour",
    r"\b(?:work|working|business|week)[ -]?day": "weekday",
    r"\b(?:at )?(?:the )?end (?=of )": "last day ",
    r"\b(?:at )?(?:the )?(?:start|beginning) (?=of )": "first day ",
    r"\bhalf[ -]hourly\b": "every 30 minutes",
    r"\bfortnightly\b|\bevery fortnight\b": "every 2 weeks",
    r"\bm-f\b": "mon-fri",
    r"\bhalf past\b": "30 past",
    r"\b(?:a )?quarter past\b": "15 past",
    r"\b([1-5][0-9]) past ([0-9]+)": r"\2:\1",
    r"\balternate\b": "every other",
}
_UNIT_OF = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year"}
_UNIT_OF |= {"annually": "year", "minutely": "minute"}
_UNIT, _ADVERB = "(?:second|minute|min|hour|day|week|month|year)", f"(?:{'|'.join(_UNIT_OF)})"
_ON = r"(?:(?:on|in|of|during) )?(?:every )?(?:the )?"
_FROM = rf"from (?=[a-z]+{TO})"  # `from monday` alone is a start
_ORDINALS = many(rf"(?:the )?{ORDINAL}(?:{TO}(?:the )?{ORDINAL})?")
_NUMBERS = many(rf":?[0-9]{{1,2}}(?:{TO}:?[0-9]{{1,2}})?")
_DAY = rf"(?:the )?(?:{ORDINAL}|[0-9]{{1,2}})(?: days?)?"
_DAYS = many(rf"{_DAY}(?:{TO}{_DAY})?")
_WEEKDAYS = many(rf"(?:{_ORDINALS} )?(?:weekdays?|weekends?|{WEEKDAY}(?:{TO}{WEEKDAY})?)", rf"(?:{AND}|[ /])")
_STAMP = rf"{DATE}(?: (?![0-9]+(?![0-9:]| ?[ap]m)){TIME_OF_DAY}(?:\+00:00)?)?"
_SPAN = (
    rf"(?:between {TIME_OF_DAY} and |(?:from |between )?{TIME_OF_DAY}(?:{TO}| until | till )){TIME_OF_DAY}"
)
# A clause ends with a word, and leaves a number to the words that follow it.
_END = r"(?![\w:]|\.[0-9]| times?\b| ?[ap]\.?m\b)"

Reader = Callable[[re.Match[str]], dict[str, Any]]


def _step(number: int, unit: str) -> dict[str, Step]:
    unit = next(name for name in (*SECONDS_IN, "month", "year") if name.startswith(_UNIT_OF.get(unit, unit)))
    if number < 1:
        raise BadInput("That interval is too short. An interval is at least 1 second.")
    return {"pace" if unit in ("hour", "minute", "second") else "period": Step(number, unit)}


def _length(found: re.Match[str]) -> dict[str, Step]:
    if as_written := re.fullmatch(rf"([0-9]{{1,7}}) ({_UNIT})s?", found[1]):
        return _step(int(as_written[1]), as_written[2])
    length = parse_duration(found[1])
    if length > SECOND and length % SECOND != timedelta():
        raise BadInput(f"{quoted(found[0])} has a fraction of a second. Use whole seconds.")
    seconds = length // SECOND
    return next(_step(seconds // size, unit) for unit, size in SECONDS_IN.items() if not seconds % size)


def _how_often(found: re.Match[str]) -> dict[str, Step]:
    step = _step(1, found[2] or found[3])
    number = {"once": 1, "twice": 2, "thrice": 3}.get(found[1]) or int(found[1].split()[0])
    return step | {"how_often": Step(number, next(iter(step.values())).unit)}


def _until(found: re.Match[str]) -> dict[str, datetime]:
    return {"until": read_moment(found[1]) + (DAY - SECOND if is_bare_date(found[1]) else timedelta())}


def _numbers(name: str, low: int, high: int, what: str) -> Reader:
    return lambda found: {name: numbers_in(found[1], low, high, what)}


_month_days = _numbers("month_days", -31, 31, "a day of the month")
_minutes = _numbers("minutes", 0, 59, "a minute of the hour")

# The first that fits is taken.
_CLAUSES: dict[str, Reader] = {
    "from when first seen": lambda _: {"starts_in_full": True},
    rf"(?:from|starting|beginning)(?: on| from)? ({_STAMP})": lambda found: {
        "start": read_moment(found[1]),
        "starts_in_full": not is_bare_date(found[1]),
    },
    rf"(?:until|till|through|to) ({_STAMP})": _until,
    rf"(once|twice|thrice|[0-9]+ times) (?:(?:an?|per|every) ({_UNIT})|({_ADVERB}))": _how_often,
    r"(?:for )?([1-9][0-9]{0,9}) times?": lambda found: {"count": int(found[1])},
    "on the clock": lambda _: {"on_the_clock": True},
    "if it is": lambda _: {"narrows": True},
    "(?:of|in) (?:the |a )?month": lambda _: {"of_the_month": True},
    rf"with weeks starting on ({WEEKDAY})": lambda found: {"week_start": weekdays_in(found[1])[0][0]},
    rf"only ({_ORDINALS}) of every {_UNIT}": _numbers("positions", -366, 366, "a place in a period"),
    rf"{_ON}({_ORDINALS}) day of (?:the|every) year": _numbers("year_days", -366, 366, "a day of the year"),
    rf"{_ON}({_ORDINALS}) week of (?:the|every) year": _numbers("weeks", -53, 53, "a week of the year"),
    rf"{_ON}({_ORDINALS}) weekday": _numbers("workdays", -23, 23, "a weekday of the month"),
    rf"(?:on )?every other(?= {WEEKDAY}| weekend)": lambda _: _step(2, "week") | {"alternates": True},
    rf"(?:only |{_FROM})?{_ON}({_WEEKDAYS})(?: only)?": lambda found: {"weekdays": weekdays_in(found[1])},
    rf"(?:except|excluding|but not|but|not)(?: on| for)? ({_WEEKDAYS})": lambda found: {
        "not_on": weekdays_in(found[1])
    },
    rf"(?:hourly|every hour) at ({_NUMBERS})(?![0-9]| min| past)": lambda found: (
        _step(1, "hour") | _minutes(found)
    ),
    rf"(?:of )?every (-?{LENGTH}|[0-9]+ (?:month|year)s?)": _length,
    rf"(?:of )?every (?:(other)|([0-9]+(?:st|nd|rd|th)|second|third)(?! day)) ({_UNIT})": lambda found: _step(
        2 if found[1] else numbers_in(found[2], 1, 999, "an interval")[0], found[3]
    ),
    rf"(?:of )?every ({_UNIT})|({_ADVERB})": lambda found: _step(1, found[1] or found[2]),
    rf"(?:at |{_ON})(morning|afternoon|evening|night)(?:s|ly)?": lambda found: {"part_of_day": found[1]},
    "on the hour": lambda _: {"minutes": (0,)},
    rf"(?:at )?({_NUMBERS})(?: min(?:ute)?s?)? past(?: the hour)?": _minutes,
    rf"(?:at minutes? |(?:at )?(?=:))({_NUMBERS})": _minutes,
    rf"at seconds? ({_NUMBERS})": _numbers("seconds", 0, 59, "a second of the minute"),
    rf"in hours? ({_NUMBERS})": _numbers("hours", 0, 23, "an hour of the day"),
    rf"{_ON}({MONTH}) ({_DAYS})": lambda found: {
        "months": months_in(found[1]),
        "month_days": numbers_in(found[2], -31, 31, "a day of the month"),
    },
    rf"(?:{_FROM})?{_ON}({many(rf'{MONTH}(?:{TO}{MONTH})?')})": lambda found: {"months": months_in(found[1])},
    rf"(?:(?:on (?:the )?)?days? |on |{_ON}(?={ORDINAL}|[0-9]+ {MONTH}))({_DAYS})": (_month_days),
    many(_SPAN): lambda found: {"spans": tuple(re.findall(TIME_OF_DAY, found[0]))},
    # `every 9:00` could be a length of time.
    rf"(?:at |every (?=\S+ ?[ap]\.?m|noon|midnight))?({many(TIME_OF_DAY)})": lambda found: {
        "times": tuple(re.split(AND, found[1]))
    },
}


def read_clauses(text: str) -> tuple[Said, str]:
    """What lowercase text says, and the rest of it from where no clause fits."""
    said, rest = Said(text), with_iso_dates(in_digits(text))
    for words, same in _SAME_WORDS.items():
        rest = re.sub(words, same, rest)
    while rest := rest.lstrip(", "):
        for pattern, read in _CLAUSES.items():
            if found := re.match(f"(?:{pattern}){_END}", rest):
                _add(said, read(found))
                rest = rest[found.end() :]
                break
        else:
            break
    return said, rest


def _add(said: Said, things: dict[str, Any]) -> None:
    for name, value in things.items():
        if name in said.clauses and getattr(said, name) != value:
            raise BadInput(f"{quoted(said.text)} may be two schedules. Put a semicolon between them.")
        said.clauses.add(name)
        setattr(said, name, value)
