"""Which of a task's engines and models an attempt uses, given usage limits and what has not worked."""

from typing import NamedTuple

from runbell.app.agents import editors
from runbell.app.context import App
from runbell.store import limits
from runbell.store.history import Run
from runbell.store.limits import Limit
from runbell.task.engines import EDITORS
from runbell.task.model import Task

_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 60, 3600


class Option(NamedTuple):
    number: int
    task: Task
    engine: str
    held_until: float | None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.engine, self.task.model)))


def options(app: App, task: Task, now: float, passed_over: int = 0, name: str | None = None) -> list[Option]:
    """With the task's `name`, its own limits count too."""
    from runbell.app.agents.installed import engine_of

    first, current, found = engine_of(app, task), limits.current(app.db, now), list[Option]()
    for number, choice in enumerate(task.choices(first)):
        engine, model = choice.engine or first, choice.model or ""
        # Another model of one engine is worth a try only where the task names it for that case.
        is_second = any(other.engine == engine for other in found)
        ends = [
            limit.until
            for limit in current
            if limit.engine in limited_names(engine, task.worker, name)
            and (limit.model == model if is_second else _share_a_provider(limit.model, model))
        ]
        found.append(Option(number, choice, engine, max(ends, default=None)))
    return [option for option in found if not passed_over >> option.number & 1] or found[-1:]


def choose(app: App, task: Task, run: Run, now: float) -> Option:
    """The first that is free, or else the one that will be soonest."""
    return min(
        options(app, task, now, run.passed_over, run.task),
        key=lambda option: (
            option.engine in EDITORS and editors.lacks_window(app, run),
            option.held_until or 0,
        ),
    )


def hold(app: App, engine: str, model: str | None, resets_at: float | None, now: float) -> None:
    last = limits.last(app.db, engine, model or "")
    # Runs that meet one limit together are one strike.
    strikes = last.strikes if last else 0
    if last and last.until <= now:
        strikes += 1
    until = resets_at or now + min(_FIRST_WAIT_SECONDS * 2 ** min(strikes, 10), _LONGEST_WAIT_SECONDS)
    limits.put(app.db, Limit(engine, model or "", max(until, now + 1, last.until if last else 0), strikes))


def limited_name(engine: str, worker: str | None) -> str:
    """Workers have logins, and so limits, of their own."""
    return f"{engine}@{worker}" if worker else engine


def limited_names(engine: str, worker: str | None, task: str | None) -> list[str]:
    """The name of the account's limits, then that of the task's own."""
    account = limited_name(engine, worker)
    return [account, f"{account}{limits.OWN}{task}"] if task else [account]


def _share_a_provider(one: str, other: str) -> bool:
    return "/" not in one or "/" not in other or one.partition("/")[0] == other.partition("/")[0]
