"""Schedules in words, in a language other than English. `timing` has the English ones."""

from collections.abc import Iterable
from functools import lru_cache

from runbell.timing.cron import Cron
from runbell.timing.daytime import describe_time_of_day, paced_stretches
from runbell.timing.forms import LAST_DAY, At, Continuously, Form, Interval, InZone, TimesOfDay
from runbell.timing.rrule.recurrence import Recurrence
from runbell.timing.rrule.rule import Rule
from runbell.timing.schedule import parse_schedule
from runbell.web.pages.language import N_, Language

_EVERY = {
    "SECONDLY": N_("Every %(count)s seconds"),
    "MINUTELY": N_("Every %(count)s minutes"),
    "HOURLY": N_("Every %(count)s hours"),
    "DAILY": N_("Every %(count)s days"),
    "WEEKLY": N_("Every %(count)s weeks"),
    "MONTHLY": N_("Every %(count)s months"),
    "YEARLY": N_("Every %(count)s years"),
}
_UNITS = (("DAILY", 86400), ("HOURLY", 3600), ("MINUTELY", 60), ("SECONDLY", 1))


@lru_cache(maxsize=2048)
def summary_of(text: str, language: Language) -> str:
    schedule = parse_schedule(text)
    if language.code == "en":
        return schedule.summary
    words = [_form(form, language) for form in schedule.forms]
    return language.listed(words) or language.gettext("Only when started by hand")


def _form(form: Form, language: Language) -> str:
    _ = language.gettext
    match form:
        case At():
            moment = f"{form.moment:%Y-%m-%d %H:%M} {form.moment.tzname() or ''}".strip()
            return _("Once on %(moment)s") % {"moment": moment}
        case Continuously():
            return _("Continuously")
        case Interval():
            return _every(form.length.total_seconds(), language)
        case InZone():
            return f"{_form(form.form, language)} ({form.zone.key})"
        case TimesOfDay():
            times = language.listed(list(map(describe_time_of_day, form.times)))
            return _("%(days)s at %(times)s") % {"days": _days(form, language), "times": times}
        case Cron() if (minutes := form.minutes_of_every_hour) and len(minutes) <= 4:
            return _("Hourly at minute %(minutes)s") % {"minutes": _numbers(minutes, language)}
        case Cron():
            simple = form.as_times_of_day
            return _form(simple, language) if simple else form.described(_("en_US"))
        case Recurrence():
            return _rule(form.rule, language)
    return _("Once, right away")


def _every(seconds: float, language: Language) -> str:
    unit, size = next((each for each in _UNITS if not seconds % each[1]), _UNITS[-1])
    return language.gettext(_EVERY[unit]) % {"count": f"{seconds / size:g}"}


def _times(times: tuple[int, ...], language: Language) -> list[str]:
    if not (paced := paced_stretches(times)):
        return list(map(describe_time_of_day, times))
    step, stretches = paced
    return [f"{'-'.join(map(describe_time_of_day, each))} {_every(step, language)}" for each in stretches]


def _days(form: TimesOfDay, language: Language) -> str:
    _ = language.gettext
    if form.month_days is not None:
        days = sorted(form.month_days, key=lambda day: (day == LAST_DAY, day))
        named = [_("the last day") if day == LAST_DAY else _("day %(day)s") % {"day": day} for day in days]
        return _("Monthly on %(days)s") % {"days": language.listed(named)}
    if len(form.weekdays) == 7:
        return _("Daily")
    if form.weekdays == set(range(5)):
        return _("Weekdays")
    return _("Weekly on %(days)s") % {
        "days": language.listed(list(map(language.weekday, sorted(form.weekdays))))
    }


def _rule(rule: Rule, language: Language) -> str:
    _ = language.gettext
    weekdays = [
        _("%(day)s no. %(nth)s") % {"day": language.weekday(day), "nth": nth}
        if nth
        else language.weekday(day)
        for day, nth in sorted(rule.weekdays)
    ]
    weekdays += [_("Weekdays")] if rule.workdays else []
    limits = {
        _("in month %s"): rule.months,
        _("in week %s"): rule.weeks,
        _("on day %s of the year"): rule.year_days,
        _("on day %s"): rule.month_days,
        "%s": [*weekdays, *_times(rule.times, language)],
        _("in hour %s"): rule.hours,
        _("at minute %s"): rule.minutes,
        _("at second %s"): rule.seconds if any(rule.seconds) else (),
        _("only no. %s of each"): rule.workdays or rule.positions,
        _("from %s"): [f"{rule.start:%Y-%m-%d %H:%M}"] if rule.start else (),
        _("until %s"): [f"{rule.until:%Y-%m-%d %H:%M}"] if rule.until else (),
        _("%s times"): [rule.count] if rule.count else (),
        "(%s)": [rule.zone.key] if rule.zone else (),
    }
    parts = (pattern % _numbers(values, language) for pattern, values in limits.items() if values)
    return " ".join([_(_EVERY[rule.frequency]) % {"count": rule.interval}, *parts])


def _numbers(values: Iterable[object], language: Language) -> str:
    return language.listed(list(map(str, values)))
