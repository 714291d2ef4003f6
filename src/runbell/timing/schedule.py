"""A task's schedule: one form a line, of which the earliest wins."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from zoneinfo import ZoneInfo

from runbell.base.errors import BadInput
from runbell.timing.forms import At, Continuously, Form, Interval, InZone, Once, TimesOfDay
from runbell.timing.moments import place_in_zone, refuse_ambiguous_date
from runbell.timing.phrases import EXAMPLES, not_a_schedule, parse_phrase
from runbell.timing.zones import take_zone

MOST_LINES = 100
LONGEST_LINE = 1000

_BY_HAND = "Only when started by hand"
_RULE = re.compile(r"rrule\b|(?:\S*;)?freq=|exdate|exrule|rdate", re.IGNORECASE)
_START = re.compile(r"dtstart[:;]", re.IGNORECASE)
_CRON = re.compile(r"@(?!every )|\S*\*|[0-9?,/-]+ [0-9*?]|(?:\S+ ){1,4}\*", re.IGNORECASE)


@dataclass(frozen=True)
class Schedule:
    forms: tuple[Form, ...]

    @property
    def summary(self) -> str:
        return "; ".join(form.summary for form in self.forms) or _BY_HAND

    @property
    def doubt(self) -> str | None:
        """Why it is refused as a new schedule. In a saved task it goes on as `summary` says."""
        return next((form.doubt for form in self.forms if isinstance(form, TimesOfDay) and form.doubt), None)

    @property
    def is_manual(self) -> bool:
        return not self.forms

    @property
    def is_one_time(self) -> bool:
        return bool(self.forms) and all(isinstance(form, At | Once) for form in self.forms)

    @property
    def is_continuous(self) -> bool:
        return Continuously() in self.forms

    @property
    def starts_at_once(self) -> bool:
        return Once() in self.forms

    def next_after(self, after: datetime, *, zone: ZoneInfo, anchor: datetime) -> datetime | None:
        """The first time (UTC) strictly later than `after`. `anchor` is when the schedule was first seen."""
        after, anchor = after.astimezone(UTC), anchor.astimezone(UTC)
        return min(filter(None, (form.next_after(after, zone, anchor) for form in self.forms)), default=None)


@lru_cache(maxsize=2048)
def parse_schedule(text: str) -> Schedule:
    lines = _split_lines(text)
    if not lines:
        raise BadInput(f"The schedule is empty. {EXAMPLES}")
    if len(lines) > MOST_LINES or max(map(len, lines)) > LONGEST_LINE:
        raise BadInput(
            f"The schedule is over the limit of {MOST_LINES} lines of {LONGEST_LINE} characters. "
            "Shorten it, or split the task."
        )
    if re.search("[“”‘’]", text):
        raise BadInput("The schedule has curly quotes, as a word processor types them. Remove them.")
    if any(line.lower().startswith("continuously") for line in lines) and len(lines) > 1:
        raise BadInput("`continuously` leaves no room for other times. To limit its hours, use `window`.")
    if {"manual", _BY_HAND.lower()} & set(map(str.lower, lines)):
        if len(lines) > 1:
            raise BadInput("`manual` means no times at all. Remove it, or remove the other lines.")
        return Schedule(())
    return Schedule(tuple(_parse_line(line, start) for line, start in _attach_starts(lines)))


def _split_lines(text: str) -> list[str]:
    # YAML folds a DTSTART and its RRULE into one line, and a shell leaves `\n` as typed.
    text = re.sub(r"(?:[ \t]|\\n)(?=rrule:|dtstart[:;])", "\n", text, flags=re.IGNORECASE)
    lines = (
        part for line in text.splitlines() for part in ([line] if "=" in line else re.split("; ?", line))
    )
    return [" ".join(words) for line in lines if (words := line.split())]


def _attach_starts(lines: list[str]) -> list[tuple[str, str | None]]:
    """Pair each line with its DTSTART: the one above a rule, or else the one below."""
    paired: list[tuple[str, str | None]] = []
    waiting = lines[::-1]
    while waiting:
        line = waiting.pop()
        following = waiting[-1] if waiting else ""
        if _START.match(line):
            if not _RULE.match(following):
                raise BadInput("A DTSTART line has no rule next to it. Put an `RRULE:` line below it.")
            paired.append((waiting.pop(), line))
        elif _RULE.match(line) and _START.match(following) and not _start_is_for_next_rule(waiting):
            paired.append((line, waiting.pop()))
        else:
            paired.append((line, None))
    return paired


def _start_is_for_next_rule(waiting: list[str]) -> bool:
    """Of alternating DTSTART and rule lines, every start has a rule below it if the last is a rule."""
    is_start = True
    for line in reversed(waiting):
        if not (_START if is_start else _RULE).match(line):
            break
        is_start = not is_start
    return is_start


def _parse_line(written: str, start: str | None) -> Form:
    line, zone = take_zone(written)
    form = _parse_form(line, start)
    if not zone or isinstance(form, Interval | Once | Continuously):
        return form
    if isinstance(form, At):
        moment = place_in_zone(form.moment, zone).astimezone(zone)
        return replace(form, moment=moment.astimezone(timezone(moment.utcoffset() or timedelta())))
    if isinstance(form, TimesOfDay) and form.doubt:
        raise BadInput(form.doubt)
    if start and re.search("(?i)tzid=|z$", start):
        raise BadInput("The rule has a zone in its DTSTART and another at its end. Keep one.")
    return InZone(form, zone)


def _parse_form(line: str, start: str | None) -> Form:
    if _RULE.match(line):
        from runbell.timing.rrule.recurrence import parse_recurrence

        return parse_recurrence(line, start)
    if "*" not in line:
        if phrase := parse_phrase(line):
            return phrase
        if ":" in line:
            refuse_ambiguous_date(line)
    if _CRON.match(line):
        from runbell.timing.cron import parse_cron

        return parse_cron(line)
    raise not_a_schedule(line)
