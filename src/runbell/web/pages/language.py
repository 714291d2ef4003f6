"""One language: its catalog, and its way of writing times and numbers."""

import io
import time
from datetime import datetime, timedelta
from functools import cache
from gettext import GNUTranslations, NullTranslations
from pathlib import Path
from typing import Any

from babel import Locale, dates, lists

from runbell.timing.durations import brief_duration
from runbell.web.pages.sentences import Sentences

LANGUAGES = ("en", "ja")
CATALOGS = Path(__file__).with_name("locale")


def N_(message: str) -> str:  # noqa: N802
    """Marks a message for the catalog, to be translated later."""
    return message


WORDS = {
    "active": N_("Active"),
    "disabled": N_("Disabled"),
    "paused": N_("Paused"),
    "done": N_("Done"),
    "needs_approval": N_("Needs approval"),
    "rejected": N_("Rejected"),
    "other_host": N_("Other machine"),
    "invalid": N_("Invalid"),
    "pending": N_("Pending"),
    "running": N_("Running"),
    "completed": N_("Completed"),
    "delivered": N_("Delivered"),
    "cancelled": N_("Cancelled"),
    "failed": N_("Failed"),
    "blocked": N_("Blocked"),
    "skipped": N_("Skipped"),
    "unknown": N_("Unknown"),
    "schedule": N_("Schedule"),
    "manual": N_("By hand"),
    "after": N_("After another task"),
    "webhook": N_("Webhook"),
    "watch": N_("Watch"),
    "reply": N_("Reply"),
}


class Language:
    def __init__(self, code: str) -> None:
        self.code, self.locale = code, Locale.parse(code)
        self.catalog = _catalog(code)
        self.gettext = self.catalog.gettext
        self.said = Sentences(CATALOGS / f"{code}-scheduler.po").translated

    def word(self, name: str) -> str:
        return self.gettext(WORDS.get(name, name))

    def moment(self, iso: str | datetime, pattern: str = N_("EEE, MMM d, HH:mm")) -> str:
        parsed = datetime.fromisoformat(iso) if isinstance(iso, str) else iso
        is_this_year = parsed.year == time.localtime().tm_year or "MMM" not in pattern
        chosen = self.gettext(pattern if is_this_year else N_("EEE, MMM d, y, HH:mm"))
        return dates.format_datetime(parsed, chosen, locale=self.locale)

    def relative(self, iso: str) -> str:
        ahead = datetime.fromisoformat(iso).timestamp() - time.time()
        if abs(ahead) < 10:
            return self.gettext("now")
        return dates.format_timedelta(
            timedelta(seconds=ahead), add_direction=True, threshold=1.5, locale=self.locale
        )

    def between(self, start: str, end: str | None) -> str:
        ended = datetime.fromisoformat(end).timestamp() if end else time.time()
        seconds = ended - datetime.fromisoformat(start).timestamp()
        brief = f"{max(seconds, 0):.1f}s" if seconds < 10 else brief_duration(timedelta(seconds=seconds))
        return (
            brief.translate({ord("s"): "秒", ord("m"): "分", ord("h"): "時間", ord("d"): "日"})
            if self.code == "ja"
            else brief
        )

    def cost(self, usage: dict[str, Any]) -> str:
        if (dollars := usage["cost_usd"]) is None:
            return self.gettext("cost unknown")
        amount = f"${dollars:,.{4 if 0 < dollars < 0.1 else 2}f}"
        amount = (
            self.gettext("about %(amount)s") % {"amount": amount} if usage["cost_is_estimate"] else amount
        )
        return f"{amount} + {self.gettext('cost unknown')}" if usage.get("runs_of_unknown_cost") else amount

    def rule(self, rule: str) -> str:
        """What follows the colon is what a person approves, so it stays to the letter."""
        words, colon, value = rule.partition(": ")
        return self.said(words) + colon + value

    def listed(self, items: list[str]) -> str:
        return lists.format_list(items, locale=self.locale)

    def weekday(self, number: int) -> str:
        return str(dates.get_day_names("abbreviated", locale=self.locale)[number])


@cache
def language_named(code: str) -> Language:
    return Language(code)


def preferred(accepted: str) -> str:
    """Browsers list languages in the order of preference."""
    codes = (entry.strip()[:2].lower() for entry in accepted.split(","))
    return next((code for code in codes if code in LANGUAGES), LANGUAGES[0])


def _catalog(code: str) -> NullTranslations:
    """Compiled when first used, so that there is no build step."""
    if not (source := CATALOGS / f"{code}.po").exists():
        return NullTranslations()
    from babel.messages import mofile, pofile

    compiled = io.BytesIO()
    mofile.write_mo(compiled, pofile.read_po(io.BytesIO(source.read_bytes()), code))
    return GNUTranslations(io.BytesIO(compiled.getvalue()))
