"""Whether a time without am or pm is before or after noon, as the words around it tell."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from runbell.base.errors import BadInput
from runbell.timing.daytime import describe_time_of_day, parse_time_of_day
from runbell.timing.wording import listed, quoted

NOON = 12 * 3600
_HOURS_OF = {
    "morning": range(1, 12),
    "afternoon": range(12, 19),
    "evening": range(16, 24),
    "night": (*range(19, 24), *range(6)),
}


class Times(NamedTuple):
    seconds: list[int]  # in the order written
    doubt: str | None = None  # then `seconds` are as a 24-hour clock reads them


def read_times(words: Sequence[str], part_of_day: str | None = None) -> Times:
    if part_of_day:
        return Times([_within(word, part_of_day) for word in words])
    plain = list(map(parse_time_of_day, words))
    if any(word[-1].isdigit() and "m" not in word and not _is_open(word) for word in words):
        return Times(plain)  # `17` or `09:00` shows which clock is meant

    # People say times in order. In `11, 1 and 3pm` each is the last such time before the next.
    times, shared = plain.copy(), set[int]()
    for index in reversed(range(len(words) - 1)):
        if _is_open(words[index]) and (index + 1 in shared or re.search(r"[ap]\.?m", words[index + 1])):
            times[index] = max(
                (time for time in _readings(words[index]) if time < times[index + 1]), default=times[index]
            )
            shared.add(index)
    in_order = times.copy()
    for index in shared:
        if times[index] > times[index + 1]:  # `11 and 1am` may go past midnight
            in_order[index] = times[index] % NOON + NOON
    for index in range(1, len(words)):
        if _is_open(words[index]) and index not in shared and times[index] <= in_order[index - 1]:
            in_order[index] = times[index] % NOON + NOON
    if in_order == times:
        return Times(times)
    one, other = (listed(map(describe_time_of_day, each)) for each in (in_order, times))
    return Times(plain, _either(listed(words), one, other))


def _is_open(word: str) -> bool:
    return bool(re.fullmatch(r"([1-9]|1[0-2])(:[0-9]{2})*", word))


def _readings(word: str) -> tuple[int, int]:
    morning = parse_time_of_day(word) % NOON
    return morning, morning + NOON


def _within(word: str, part_of_day: str) -> int:
    if not _is_open(word):
        return parse_time_of_day(word)
    for time in _readings(word):
        if time // 3600 in _HOURS_OF[part_of_day]:
            return time
    raise BadInput(_either(word, *map(describe_time_of_day, _readings(word))))


def _either(written: str, one: str, other: str) -> str:
    return f"{quoted(written)} could mean {quoted(one)} or {quoted(other)}. Write the one that you mean."
