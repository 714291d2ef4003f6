"""Lists and ranges of numbers, weekdays and months, as a phrase has them."""

import re
from collections.abc import Callable

from runbell.base.errors import BadInput, did_you_mean
from runbell.timing.daytime import MONTH_NAMES, WEEKDAY_NAMES, WEEKEND, WORKDAYS, month_named, weekday_named
from runbell.timing.wording import quoted

_ORDINAL_WORDS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "last": -1}
_NAMED_DAYS = {"weekday": WORKDAYS, "weekend": WEEKEND}

# These capture nothing, so that they can be part of other patterns.
AND = r"(?: ?, ?(?:and )?| and | ?& ?)"
TO = r"(?: ?- ?| to | through | thru )"
ORDINAL = rf"(?:[0-9]{{1,3}}(?:st|nd|rd|th)|{'|'.join(_ORDINAL_WORDS)})(?:[ -](?:to[ -])?last)?"


def many(item: str, separator: str = AND) -> str:
    return rf"{item}(?:{separator}{item})*"


def numbers_in(text: str, low: int, high: int, what: str) -> tuple[int, ...]:
    """`1, 3 to 5 and last`. Those that count from the end are negative, and then there is no 0."""
    numbers: set[int] = set()
    for item in re.split(AND, text):
        ends = [_number(word) for word in re.findall(f"{ORDINAL}|[0-9]+", item)]
        first, last = ends[0], ends[-1]
        if not low <= first <= last <= high or (low < 0 and first <= 0 <= last):
            choices = f"1 to {high} or `last`" if low < 0 else f"{low} to {high}"
            raise BadInput(f"{quoted(item)} is not {what}. Use {choices}.")
        numbers.update(range(first, last + 1))
    return tuple(sorted(numbers))


def _number(words: str) -> int:
    first, *from_the_end = re.split("[ -]", words)
    number = _ORDINAL_WORDS.get(first) or int(re.sub("[a-z]", "", first))
    return -number if from_the_end else number


def weekdays_in(text: str) -> tuple[tuple[int, int], ...]:
    """Each weekday, and which of them in the month (0 for all)."""
    weekdays: set[tuple[int, int]] = set()
    ordinals = many(f"(?:the )?{ORDINAL}(?:{TO}(?:the )?{ORDINAL})?")
    places: tuple[int, ...] = (0,)
    for which, days in re.findall(rf"(?:({ordinals}) )?(?!and )\b([a-z]+(?:{TO}[a-z]+)?)", text):
        if which:
            places = numbers_in(which, -53, 53, "a place in the month")
        elif days.endswith("s"):
            places = (0,)
        elif places != (0,):
            raise BadInput(
                f"In {quoted(text)}, {quoted(days)} could mean one in the month, or all. "
                f"Give it a number too, or write {quoted(days + 's')}."
            )
        named = _NAMED_DAYS.get(days.removesuffix("s"))
        if named and which:
            raise BadInput(f"{quoted(f'{which} {days}')} is not one day. Name it, as in `first saturday`.")
        weekdays.update(
            (day, place) for day in named or _range(days, weekday_named, WEEKDAY_NAMES) for place in places
        )
    return tuple(sorted(weekdays))


def months_in(text: str) -> tuple[int, ...]:
    def counted_from_zero(word: str) -> int | None:
        return (month := month_named(word)) and month - 1

    ranges = (_range(item, counted_from_zero, MONTH_NAMES) for item in re.split(AND, text))
    return tuple(sorted({month + 1 for months in ranges for month in months}))


def _range(text: str, number_of: Callable[[str], int | None], names: tuple[str, ...]) -> list[int]:
    """One name, or those from one to another, as in `fri-mon`."""
    ends = []
    for word in re.split(TO, text):
        if (number := number_of(word)) is None:
            hint = did_you_mean(word, map(str.lower, names))
            raise BadInput(f"{quoted(word)} is not a name like {names[0]}.{hint}")
        ends.append(number)
    return [(ends[0] + step) % len(names) for step in range((ends[-1] - ends[0]) % len(names) + 1)]
