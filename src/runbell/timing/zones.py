"""Time zones by name."""

import re
import sys
from contextlib import suppress
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from runbell.base.errors import BadInput, did_you_mean
from runbell.timing.wording import quoted

# Names in this shape open directly; listing every zone reads hundreds of files.
_USUAL_SPELLING = re.compile(r"UTC|[A-Z][a-z]{1,20}(/[A-Z][a-z]{1,20}(_[A-Z][a-z]{1,20}){0,3}){1,2}")
_OFFSET = re.compile(r"(utc|gmt)? ?[+-][0-9:]+")
_REGION = "africa|america|antarctica|arctic|asia|atlantic|australia|europe|indian|pacific|etc|us|canada"
_AT_THE_END = rf"(?i),? (?:in )?(?:\(([\w/+-]+)\)|((?:{_REGION})/[\w/+ -]+?|utc|gmt)(?: time)?)$"


@lru_cache(maxsize=256)
def find_zone(name: str) -> ZoneInfo:
    """The IANA zone with this name, in any letter case."""
    name = name.strip()
    if _USUAL_SPELLING.fullmatch(name) and sys.platform != "win32":  # which opens a name in any case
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


def take_zone(text: str) -> tuple[str, ZoneInfo | None]:
    """A line without the zone at its end, such as `Europe/Paris`, `(UTC)` or `Tokyo time`, and that zone."""
    if found := re.search(_AT_THE_END, text):
        return text[: found.start()], find_zone(found[1] or found[2])
    words = text.split()
    for length in (3, 2, 1) if text.lower().endswith(" time") else ():
        if (names := _of_city("_".join(words[-1 - length : -1]))) and words[length + 1 :]:
            if len(names) > 1:
                choices = " or ".join(map(quoted, names))
                raise BadInput(f"{quoted(' '.join(words[-1 - length :]))} could mean {choices}. Write one.")
            return " ".join(words[: -1 - length]), ZoneInfo(names[0])
    return text, None


def _of_city(city: str) -> list[str]:
    ending = "/" + city.lower().replace(" ", "_")
    return [known for lowercase, known in _names_by_lowercase().items() if lowercase.endswith(ending)]


@cache
def _names_by_lowercase() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime"})}


def _hint(name: str) -> str:
    if names := _of_city(name.rpartition("/")[2]):
        return f" Did you mean `{names[0]}`?"
    return did_you_mean(name, _names_by_lowercase().values())
