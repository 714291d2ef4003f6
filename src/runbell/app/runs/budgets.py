"""What is left of each budget, counting the runs that are still going."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from zoneinfo import ZoneInfo

import msgspec

from runbell.app.context import App
from runbell.app.runs.runner import attempt_folder
from runbell.base.clock import from_epoch
from runbell.base.config import BudgetConfig
from runbell.base.files import write_atomically
from runbell.engines.events import Usage
from runbell.run.recording.logs import EventReader
from runbell.run.recording.meter import Meter
from runbell.run.recording.tally import Tally
from runbell.run.spec import Allowance
from runbell.store import activity, history
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow
from runbell.task.engines import SCRIPTS
from runbell.task.parts import Budget
from runbell.timing.decide import start_of_day


def is_by_hand(run: Run) -> bool:
    """Such a run is held to the task's total alone. A reply is held to every budget."""
    return bool(run.forced and not run.reply_to)


def allowances(app: App, row: TaskRow, now: float, *, by_hand: bool = False) -> Iterator[Allowance]:
    if budget := row.task.budget:
        yield from _of_total(row, budget)
        if not by_hand:
            yield from _of_day(app, budget, row.parsed.zone, row.name, now)
    if not by_hand and row.parsed.engine not in SCRIPTS:
        yield from _overall(app, now)


def spent_budget(app: App, row: TaskRow, now: float) -> str | None:
    """Names the budget that is used up, if one is."""
    return _used_up(allowances(app, row, now))


def spent_total(row: TaskRow) -> str | None:
    return _used_up(_of_total(row, row.task.budget or Budget()))


def charge(row: TaskRow, used: Usage) -> None:
    row.progress.spent_usd += used.cost_usd or 0
    row.progress.spent_tokens += used.tokens
    row.progress.weigh(row.task.budget)


def warn_running(app: App, now: float) -> None:
    """Each run began with what was then left of the overall budget, which others may have spent since."""
    if (going := [run for run in _going(app) if not is_by_hand(run)]) and (
        told := _used_up(_overall(app, now))
    ):
        for file in (attempt_folder(app.home, run).out_of_budget for run in going):
            with suppress(OSError):
                if not file.exists():
                    write_atomically(file, told.encode())


def _used_up(candidates: Iterable[Allowance]) -> str | None:
    return next((each.used_up for each in candidates if each.left <= 0), None)


def _of_total(row: TaskRow, budget: Budget) -> Iterator[Allowance]:
    fix = f"Raise it, or count afresh with `runbell reset {shlex.quote(row.name)} --budget`."
    told, progress = "The task's total budget of {} was used up. ", row.progress
    if usd := budget.total_usd:
        yield Allowance("usd", usd - progress.spent_usd, told.format(f"${usd:g}") + fix)
    if tokens := budget.total_tokens:
        yield Allowance("tokens", tokens - progress.spent_tokens, told.format(f"{tokens:,} tokens") + fix)


def _overall(app: App, now: float) -> Iterator[Allowance]:
    return _of_day(app, app.settings.config.budget, app.settings.zone, activity.EVERY_TASK, now)


def _of_day(app: App, budget: Budget | BudgetConfig, zone: str, task: str, now: float) -> Iterator[Allowance]:
    if not (budget.daily_usd or budget.daily_tokens):
        return
    ended = activity.totals(app.db, start_of_day(from_epoch(now), ZoneInfo(zone)).timestamp(), task)
    going = sum(
        (_so_far(app, run) for run in _going(app) if task in (activity.EVERY_TASK, run.task)), Usage()
    )
    told = ("The task's" if task else "The overall") + " budget of {} a day was used up."
    if usd := budget.daily_usd:
        yield Allowance("usd", usd - ended.cost_usd - (going.cost_usd or 0), told.format(f"${usd:g}"))
    if tokens := budget.daily_tokens:
        yield Allowance("tokens", tokens - ended.tokens - going.tokens, told.format(f"{tokens:,} tokens"))


def _going(app: App) -> list[Run]:
    return [run for run in history.running(app.db) if run.engine not in SCRIPTS]


def _so_far(app: App, run: Run) -> Usage:
    """From its events, which also come back from a worker."""
    folder, tally = attempt_folder(app.home, run), Tally()
    with suppress(OSError, msgspec.DecodeError):
        for event in EventReader(folder).read():
            tally.add(event)
        return Meter(folder.read_spec(), tally).usage or Usage()
    return Usage()
