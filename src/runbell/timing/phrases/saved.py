"""Phrases that 0.1.0 took for `daily` and that are now refused. A task that has one must keep firing."""

import re

from runbell.timing.daytime import TIME_OF_DAY, WEEKDAY, parse_time_of_day
from runbell.timing.forms import TimesOfDay
from runbell.timing.phrases.lists import AND, TO, many

_DAILY = r"\b(?:daily|day|everyday)\b"
_DAY = rf"(?:{_DAILY}|weekdays?|weekends?|{WEEKDAY}(?:{TO}{WEEKDAY})?)"
_DAYS = r"(?:(?:weekly|every week|each week) )?(?:(?:every|each|on) )?" + many(_DAY, rf"(?:{AND}|[ /])")
_TIMES = many(TIME_OF_DAY)
_PHRASE = rf"{_DAYS}(?:,? at | ?@ ?| )({_TIMES})|(?:at |weekly ?@ ?)?({_TIMES})(?:,? |:){_DAYS}"


def as_once_read(text: str, doubt: str) -> TimesOfDay | None:
    found = re.fullmatch(_PHRASE, text)
    if not found or not re.search(_DAILY, text):
        return None
    times = map(parse_time_of_day, re.split(AND, found[1] or found[2]))
    return TimesOfDay(tuple(sorted(set(times))), doubt=doubt)
