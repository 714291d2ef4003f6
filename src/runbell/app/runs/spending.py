"""What has been spent, for people to read."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from runbell.app.context import App
from runbell.store import activity
from runbell.store.activity import Totals
from runbell.store.history import Filter
from runbell.task.engines import SCRIPTS
from runbell.task.names import TaskName

GROUPINGS = ("task", "engine", "day")


def usage_report(
    app: App, now: float, *, days: int, by: Iterable[str] = GROUPINGS, task: str | None = None
) -> list[dict[str, Any]]:
    zone, by = app.settings.zone, tuple(by)
    groups: dict[tuple[str, ...], list[Totals]] = defaultdict(list)
    since = _midnight(_day(now, zone) - timedelta(days - 1), zone)
    for name, engine, at, totals in activity.of_tasks(app.db, since):
        if engine not in SCRIPTS and task in (None, name, TaskName.of(name).base):
            facts = {"task": name, "engine": engine, "day": _day(at, zone).isoformat()}
            groups[tuple(facts[each] for each in by)].append(totals)
    return [
        dict(zip(by, key, strict=True)) | usage_view(added(parts)) for key, parts in sorted(groups.items())
    ]


def by_day(app: App, now: float, days: int, chosen: Filter | None = None) -> dict[date, Totals]:
    zone = app.settings.zone
    dates = [_day(now, zone) - timedelta(back) for back in reversed(range(days))]
    if not chosen or not any(chosen):
        return {
            day: activity.totals(app.db, _midnight(day, zone), until=_midnight(day + timedelta(1), zone))
            for day in dates
        }
    since, parts = _midnight(dates[0], zone), defaultdict(list)
    if chosen.status or chosen.trigger or chosen.words:
        found = activity.of_runs(app.db, since, chosen)
    else:
        of_tasks = activity.of_tasks(app.db, since)
        found = [(at, totals) for name, _, at, totals in of_tasks if chosen.takes_task(name)]
    for at, totals in found:
        parts[_day(at, zone)].append(totals)
    return {day: added(parts[day]) for day in dates}


def added(parts: Iterable[Totals]) -> Totals:
    return Totals(*map(sum, zip(*parts, strict=True)))


def usage_view(totals: Totals) -> dict[str, Any]:
    """`cost_usd` leaves out the runs whose cost is unknown, and is null if no other cost anything."""
    tokens = {
        name: getattr(totals, name) for name in ("input_tokens", "cached_tokens", "output_tokens", "tokens")
    }
    return {"runs": totals.runs, "failed": totals.failed, **tokens} | {
        "cost_usd": None if totals.unpriced and not totals.cost_usd else round(totals.cost_usd, 8),
        "cost_is_estimate": bool(totals.estimated),
        "runs_of_unknown_cost": totals.unpriced,
    }


def _day(moment: float, zone: str) -> date:
    return datetime.fromtimestamp(moment, ZoneInfo(zone)).date()


def _midnight(day: date, zone: str) -> float:
    return datetime.combine(day, time(), ZoneInfo(zone)).timestamp()
