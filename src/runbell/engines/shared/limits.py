"""Telling a usage limit, and a full context, from other failures, and reading when a limit ends."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.base.vocabulary import Reason, Setback, Status
from runbell.engines.events import Verdict

OVERLOADED = 529  # Anthropic's status for a model that is busy
SHORT_WAIT_SECONDS = 30  # a run waits this long where it is, and is not held

_LIMIT = re.compile(
    r"(?i)(status|code|HTTP|rejected|reported)\W{1,3}429\b|too many requests"
    r"|(usage|rate|weekly|session|-hour).limit"
    r"|hit your (\w+ )?limit|resource.exhausted|exhausted your capacity|credit balance is too low"
    r"|(exceeded|exhausted|insufficient|out of)[\w ]{1,20}quota|quota[\w ]{1,20}(exceeded|exhausted|reset)"
)
_OVERLOAD = re.compile(r"(?i)overloaded|(no|at) capacity|high demand")
_NO_QUOTA = re.compile(r"(?i)disk quota")
_CONTEXT = re.compile(
    r"(?i)context.(window|length|overflow)|(prompt|conversation|input) (is|as) too long"
    r"|maximum number of tokens"
)
_PART = r"(\d+(?:\.\d+)?) ?(ms|d|h|m|s)(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])"
_WAIT = re.compile(rf"(?i)(?:retry|try again|resets?|wait) (?:in |after )?((?:{_PART}(?:[ ,]|and )*)+)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DATE = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* \d\d?(?:st|nd|rd|th)?\b(?:,? \d{4})?"
_WEEKDAY = r"mon|tue|wed|thu|fri|sat|sun"
_CLOCK = re.compile(
    rf"(?i)(?:try again|resets?)(?: at| on)? ([\w ,:]*?\d(?::\d\d)? ?[ap]m|{_DATE})(?: \(([\w/+-]+)\))?"
)
_LONGEST_SECONDS = 32 * 86400


def is_limit(message: str) -> bool:
    return bool(_LIMIT.search(message)) and not _NO_QUOTA.search(message)


def limited(error: str, resets_at: float | None = None, *, is_own: bool = False) -> Verdict:
    """Some providers give a busy model the same status as a spent account."""
    now = time.time()
    resets_at = resets_at or stated_reset(error, datetime.fromtimestamp(now).astimezone())
    is_credible = resets_at and now < resets_at < now + _LONGEST_SECONDS
    until, is_own = resets_at if is_credible else None, is_own or bool(_OVERLOAD.search(error))
    return Verdict(Status.FAILED, Reason.USAGE_LIMIT, error, Setback.LIMITED, until, is_own)


def recognised(verdict: Verdict) -> Verdict:
    """For an error that the agent gave no kind. Its words may be anyone's, so they hold no other task."""
    if (verdict.status, verdict.reason, verdict.retry) != (
        Status.FAILED,
        Reason.ERROR,
        None,
    ) or not verdict.error:
        return verdict
    if _CONTEXT.search(verdict.error):
        return replace(verdict, retry=Setback.SESSION_FULL)
    return limited(verdict.error, is_own=True) if is_limit(verdict.error) else verdict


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
            moment = parser.parse(found[1], default=local.replace(hour=0, minute=0, second=59, microsecond=0))
            return (moment if moment > local else _next_such(moment, found[1])).timestamp()
    return None


def _next_such(past: datetime, written: str) -> datetime:
    if re.search(r"\d{4}", written):
        return past
    if re.search(_DATE, written, re.I):
        return past.replace(year=past.year + 1)
    return past + timedelta(days=7 if re.search(_WEEKDAY, written, re.I) else 1)
