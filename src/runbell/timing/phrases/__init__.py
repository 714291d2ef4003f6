"""Schedules in words. `clauses` finds what a phrase says, and `meaning` makes a form of that."""

import re
from contextlib import suppress

from runbell.base.errors import BadInput, did_you_mean
from runbell.timing.daytime import TIME_OF_DAY, WEEKDAY_NAMES, weekday_named
from runbell.timing.durations import parse_duration
from runbell.timing.forms import At, Continuously, Form, Once
from runbell.timing.moments import read_moment, refuse_ambiguous_date, starts_with_date
from runbell.timing.wording import quoted

EXAMPLES = "Write, for example, `weekdays at 9:00`, `every 90m`, `0 9 * * 1-5` or `at 2030-09-26 21:00`."

_VOCABULARY = [
    *["every", "hourly", "daily", "weekly", "monthly", "weekdays", "weekends", "once", "manual"],
    *["continuously", "nightly", "yearly", "morning", "evening", "minutes", "hours", "midnight", "other"],
    *["during", "starting", "until", "except", "between", "times"],
    *map(str.lower, WEEKDAY_NAMES),
]
_LOOKS_LIKE_CRON = r"@(?!every )|[0-9?/-]+(?:,[0-9/-]+)* [0-9?]"


def parse_phrase(written: str) -> Form | None:
    """Read one line whose spaces are single. None when it is no kind of phrase."""
    text = written.lower().replace("–", "-")
    if text in ("once", "now", "once, right away"):
        return Once()
    if text == "continuously":
        return Continuously()
    moment = re.sub(r"^(?:once )?(?:at:? ?|on )?", "", text)
    if starts_with_date(moment):
        return At(read_moment(moment))
    if re.match(_LOOKS_LIKE_CRON, text):
        return None
    from runbell.timing.phrases.saved import as_once_read

    try:
        return _read(text) or as_once_read(text, str(not_a_schedule(written)))
    except BadInput as refusal:
        if saved := as_once_read(text, str(refusal)):
            return saved
        raise


def _read(text: str) -> Form | None:
    from runbell.timing.phrases.clauses import read_clauses
    from runbell.timing.phrases.meaning import form_of

    if not text.isdigit():
        said, unread = read_clauses(text)
        if not unread:
            return form_of(said)
        _refuse_near_miss(text, unread)
        if said.clauses:
            raise BadInput(
                f"{quoted(text)} is not a schedule. {quoted(unread)} is not understood."
                f"{_likely_typo(unread)} {EXAMPLES}"
            )
    length = None
    with suppress(BadInput):
        length = parse_duration(text)
    if length:
        raise BadInput(f"{quoted(text)} is only a length of time. Write {quoted('every ' + text)}.")
    return None


def _refuse_near_miss(text: str, unread: str) -> None:
    """Explain a phrase whose intent is plain."""
    refuse_ambiguous_date(text)
    if re.fullmatch(r"(?!last|at)[a-z]{1,3}t|(?:utc|gmt) ?[+-][0-9:]+", unread) and unread != text:
        raise BadInput(
            f"{quoted(unread)} does not name one zone all year. Write its name, such as `America/New_York`."
        )
    if re.match(r"(?:once )?(?:at |on )?(?:in|today|tonight|tomorrow|next|this)\b|once (?:at|on)\b", text):
        raise BadInput(
            f"{quoted(text)} is not an absolute time, so it would drift each time it is read. Write a date, "
            "as in `at 2030-09-26 21:00`, or use `--at` on the command line, which writes the date down."
        )
    if both := re.match(r"bi-?(week|month)ly", unread):
        raise BadInput(f"`{both[0]}` could mean `every 2 {both[1]}s` or `twice a {both[1]}`. Write one.")
    if unread.startswith("quarterly"):
        raise BadInput(
            "`quarterly` could mean `every 3 months` from now, or `in jan, apr, jul and oct`. "
            "Write it like `every 3 months on the 1st at 9:00`."
        )
    if re.match(rf"(?:starting(?: at)?|from|after|until|before) {TIME_OF_DAY}$|during \w+ hours", unread):
        raise BadInput(
            f"{quoted(unread)} does not give both a first and a last time. "
            "Write it like `every 2 hours from 9am to 5pm`."
        )
    if re.fullmatch(r"at \S+", unread):
        raise BadInput(
            f"{quoted(unread[3:])} is not a time of day. Write it like `9:00`, `16:30` or `4:30pm`."
        )
    if re.match(r"(?:and|&|or) ", unread):
        raise BadInput(f"{quoted(text)} may be two schedules. Put a semicolon between them.")


def not_a_schedule(written: str) -> BadInput:
    return BadInput(f"{quoted(written)} is not a schedule.{_likely_typo(written)} {EXAMPLES}")


def _likely_typo(text: str) -> str:
    unknown = (word for word in re.findall("[a-z]{3,}", text.lower()) if weekday_named(word) is None)
    typos = (word for word in unknown if not any(word in known for known in _VOCABULARY))
    return next(filter(None, (did_you_mean(word, _VOCABULARY) for word in typos)), "")
