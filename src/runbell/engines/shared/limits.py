"""Telling a usage limit, and a full context, from other failures, and reading when a limit ends."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.base.vocabulary import Reason, Setback, Status
from runbell.engines.events import Verdict

_LIMIT = re.compile(
    r"(?i)(status|code|HTTP|rejected|reported)\W{1,3}429\b|too many requests"
    r"|(usage|rate|weekly|session|-hour).limit"
    r"|hit your (\w+ )?limit|quota|resource.exhausted|exhausted your capacity|credit balance is too low"
)
_NO_QUOTA = re.compile(r"(?i)disk quota")
_CONTEXT = re.compile(
    r"(?i)context.(window|length|overflow)|(prompt|conversation|input) (is|as) too long"
    r"|maximum number of tokens"
)
_PART = r"(\d+(?:\.\d+)?) ?(ms|d|h|m|s)(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])"
_WAIT = re.compile(rf"(?i)(?:retry|try again|resets?|wait) (?:in |after )?((?:{_PART}(?:[ ,]|and )*)+)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_CLOCK = re.compile(
    r"(?i)(?:try again at|resets?(?: at| on)?) ([\w ,:]*?\d(?::\d\d)? ?[ap]m)(?: \(([\w/+-]+)\))?"
)
_LONGEST_SECONDS = 32 * 86400


def is_limit(message: str) -> bool:
    return bool(_LIMIT.search(message)) and not _NO_QUOTA.search(message)


def limited(error: str, resets_at: float | None = None) -> Verdict:
    now = time.time()
    resets_at = resets_at or stated_reset(error, datetime.fromtimestamp(now).astimezone())
    is_credible = resets_at and now < resets_at < now + _LONGEST_SECONDS
    return Verdict(
        Status.FAILED, Reason.USAGE_LIMIT, error, Setback.LIMITED, resets_at if is_credible else None
    )


def recognised(verdict: Verdict) -> Verdict:
    """Most agents report both as an error like any other."""
    if (verdict.status, verdict.reason, verdict.retry) != (
        Status.FAILED,
        Reason.ERROR,
        None,
    ) or not verdict.error:
        return verdict
    if _CONTEXT.search(verdict.error):
        return replace(verdict, retry=Setback.SESSION_FULL)
    return limited(verdict.error) if is_limit(verdict.error) else verdict


def stated_reset(message: str, now: datetime) -> float | None:
    """A time of day is the machine's, unless the message names a zone."""
    if found := re.search(r"limit reached\|(\d{10})\b", message):
        return float(found[1])
    if found := re.search(r"(?i)retry.after: (\d{1,9})\b", message):
        return now.timestamp() + int(found[1])
    if found := _WAIT.search(message):
        parts = re.findall(f"(?i){_PART}", found[1])
        return now.timestamp() + sum(float(number) * _SECONDS[unit.lower()] for number, unit in parts)
    if found := _CLOCK.search(message):
        from dateutil import parser

        with suppress(ValueError, KeyError, OverflowError):
            local = now.astimezone(ZoneInfo(found[2])) if found[2] else now
            # The minute's end, since the seconds were cut off.
            moment = parser.parse(found[1], default=local.replace(minute=0, second=59, microsecond=0))
            return (moment if moment > local else moment + timedelta(days=1)).timestamp()
    return None
