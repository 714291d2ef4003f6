"""Times and schedules, between other tools' spellings and Runbell's."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from runbell.base.errors import BadInput
from runbell.compat.jobs import Job, shown
from runbell.timing.cron import Cron, parse_cron
from runbell.timing.forms import LAST_DAY, At, Form, TimesOfDay
from runbell.timing.moments import parse_moment, place_in_zone, read_moment
from runbell.timing.schedule import Schedule, parse_schedule
from runbell.timing.zones import find_zone

_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def length(seconds: float, units: str = "dhms") -> str:
    """In the largest unit that is exact."""
    exact = (f"{int(seconds // _UNITS[unit])}{unit}" for unit in units if not seconds % _UNITS[unit])
    return next(exact, f"{seconds}s")


def instant(stored: str | float) -> datetime:
    """Milliseconds since 1970, or a written time, which is UTC unless it says otherwise."""
    if isinstance(stored, str):
        return parse_moment(stored, ZoneInfo("UTC"))
    try:
        return datetime.fromtimestamp(stored / 1000, UTC)
    except (ValueError, OverflowError, OSError):
        raise BadInput(f"{shown(stored)} is not a time.") from None


def epoch(stored: str | float | None) -> float | None:
    return instant(stored).timestamp() if stored else None


def utc_text(moment: float | datetime | None) -> str | None:
    """As JavaScript writes a time."""
    if moment is None:
        return None
    utc = moment.astimezone(UTC) if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)
    return utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def at(moment: datetime) -> str:
    return f"at {moment.isoformat(timespec='seconds')}"


def at_with_offset(written: str, key: str) -> str:
    if not (moment := read_moment(written)).tzinfo:
        raise BadInput(f"`{key}` needs an offset or Z, as in 2030-09-26T21:00:00+09:00.")
    return at(moment)


def cron_line(written: str, job: Job | None = None) -> str:
    """From the cron of JavaScript's libraries, which may begin with seconds and has `?` for `*`."""
    fields = ["*" if each == "?" else each for each in written.split()]
    if len(fields) == 6 and fields[0].isdecimal() and (job or not fields[0].strip("0")):
        second = fields.pop(0)
        if job and second.strip("0"):
            job.notes.append(f"It starts on the minute, not at second {second}.")
    parse_cron(line := " ".join(fields))
    if job:
        job.notes += cron_notes(line)
    return line


def cron_notes(line: str) -> list[str]:
    """Debian's cron, which Runbell follows, differs here from most libraries."""
    days = line.split()[2::2]
    if len(days) != 2 or "*" in days or not any(each.startswith("*") for each in days):
        return []
    return [
        f"`{line}` runs only on days that fit both day fields. For either, write a range in place of `*`."
    ]


def parsed(schedule: str | list[str]) -> Schedule:
    return parse_schedule(schedule if isinstance(schedule, str) else "\n".join(schedule))


def only_form(schedule: str | list[str]) -> Form | None:
    forms = parsed(schedule).forms
    return forms[0] if len(forms) == 1 else None


def only_moment(schedule: str, zone: str) -> datetime | None:
    """Of a schedule that is one `at`, with the offset that it was given."""
    if not isinstance(form := only_form(schedule), At):
        return None
    return form.moment if form.moment.tzinfo else place_in_zone(form.moment, find_zone(zone))


def times_of_day(form: Form | None) -> TimesOfDay | None:
    form = form.as_times_of_day if isinstance(form, Cron) else form
    return form if isinstance(form, TimesOfDay) and not any(time % 60 for time in form.times) else None


def as_cron(schedule: str | list[str]) -> str | None:
    """The one line of five fields that means the same, if there is one."""
    form, text = only_form(schedule), schedule if isinstance(schedule, str) else "".join(schedule)
    if isinstance(form, Cron) and len(text.split()) == 5 and text.strip()[0] in "*0123456789":
        return " ".join(text.split())
    if isinstance(form, Cron) and form.minutes_of_every_hour:
        return f"{_field(set(form.minutes_of_every_hour))} * * * *"
    if not (simple := times_of_day(form)):
        return None
    hours, minutes = {time // 3600 for time in simple.times}, {time // 60 % 60 for time in simple.times}
    if len(hours) * len(minutes) != len(simple.times):
        return None
    days = _field(set(simple.month_days)).replace(str(LAST_DAY), "L") if simple.month_days else "*"
    weekdays = _field({(day + 1) % 7 for day in simple.weekdays}) if len(simple.weekdays) < 7 else "*"
    return f"{_field(minutes)} {_field(hours)} {days} * {weekdays}"


def _field(values: set[int]) -> str:
    return ",".join(map(str, sorted(values)))
