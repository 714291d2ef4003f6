"""Time zones by name."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from runbell.base.errors import BadInput, did_you_mean
from runbell.timing.wording import quoted

# Names in this shape open directly; listing every zone reads hundreds of files.
_USUAL_SPELLING = re.compile(r"UTC|[A-Z][a-z]{1,20}(/[A-Z][a-z]{1,20}(_[A-Z][a-z]{1,20}){0,3}){1,2}")
_OFFSET = re.compile(r"(utc|gmt)? ?[+-][0-9:]+")


@lru_cache(maxsize=256)
def find_zone(name: str) -> ZoneInfo:
    """The IANA zone with this name, in any letter case."""
    name = name.strip()
    if _USUAL_SPELLING.fullmatch(name):
        with suppress(KeyError, OSError, ValueError):  # perhaps only its letter case is off
            return ZoneInfo(name)
    if known := _names_by_lowercase().get(name.lower().replace(" ", "_")):
        return ZoneInfo(known)
    fix = "Use an IANA name, such as `Europe/Paris`, `America/New_York` or `UTC`."
    if _OFFSET.fullmatch(name.lower()):
        raise BadInput(f"{quoted(name)} is an offset, which says nothing of daylight saving. {fix}")
    if re.fullmatch("[A-Za-z]{1,3}[Tt]", name):  # the nearest spelling would be hours off
        raise BadInput(f"{quoted(name)} is an abbreviation, and those do not name one zone. {fix}")
    raise BadInput(f"{quoted(name)} is not a time zone.{_hint(name[:100])} {fix}")


@cache
def _names_by_lowercase() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime"})}


def _hint(name: str) -> str:
    city = "/" + name.lower().replace(" ", "_").rpartition("/")[2]
    for lowercase, known in _names_by_lowercase().items():
        if lowercase.endswith(city):
            return f" Did you mean `{known}`?"
    return did_you_mean(name, _names_by_lowercase().values())
