"""Runs and their usage, added up by the quarter of an hour, which every zone's midnight falls on.

Apart from the history, so that pruning it lifts no budget, and so that a long one slows no chart.
"""

from typing import TYPE_CHECKING, NamedTuple

from runbell.base.vocabulary import TROUBLE
from runbell.store.database import Database, to_json
from runbell.store.history import Filter
from runbell.task.engines import SCRIPTS

if TYPE_CHECKING:
    from runbell.engines.events import Usage

BUCKET_SECONDS = 900
EVERY_TASK = ""
_KEEP_SECONDS = 400 * 86400


class Totals(NamedTuple):
    runs: int = 0
    failed: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float = 0
    estimated: int = 0  # runs whose cost is from a price list
    unpriced: int = 0  # runs of an agent whose cost is not known

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cached_tokens


_SUMS = ", ".join(f"coalesce(sum({name}), 0)" for name in Totals._fields)
_ADD = f"""
    INSERT INTO activity VALUES (?, ?, ?{", ?" * len(Totals._fields)})
    ON CONFLICT DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in Totals._fields)}
"""


def add(
    db: Database, task: str, engine: str, used: "Usage", *, at: float, failed: bool, unpriced: bool
) -> None:
    tokens = (used.input_tokens, used.output_tokens, used.cached_tokens)
    row = Totals(1, int(failed), *tokens, used.cost_usd or 0, int(used.cost_is_estimate), int(unpriced))
    bucket = int(at // BUCKET_SECONDS * BUCKET_SECONDS)
    db.executemany(_ADD, [(task, bucket, engine, *row), (EVERY_TASK, bucket, "", *row)])


def totals(db: Database, since: float, task: str = EVERY_TASK, until: float = 2**53) -> Totals:
    query = f"SELECT {_SUMS} FROM activity WHERE task = ? AND bucket >= ? AND bucket < ?"
    return Totals(*db.execute(query, (task, since, until)).fetchone())


def is_empty(db: Database) -> bool:
    return not db.execute("SELECT 1 FROM activity LIMIT 1").fetchone()


def of_tasks(db: Database, since: float) -> list[tuple[str, str, int, Totals]]:
    """The task, the engine and the time of each."""
    rows = db.execute("SELECT * FROM activity WHERE task != '' AND bucket >= ?", (since,))
    return [(task, engine, bucket, Totals(*rest)) for task, bucket, engine, *rest in rows]


def of_runs(db: Database, since: float, chosen: Filter) -> list[tuple[int, Totals]]:
    """From the runs that the history still has, for a filter that asks for more than a task."""
    condition, values = chosen.condition
    cost = "json_extract(usage, '$.cost_usd')"
    tokens = (f"json_extract(usage, '$.{kind}_tokens')" for kind in ("input", "output", "cached"))
    is_of_agent = "engine NOT IN (SELECT value FROM json_each(?))"
    parts = (
        "1",
        "status IN (SELECT value FROM json_each(?))",
        *tokens,
        cost,
        "json_extract(usage, '$.cost_is_estimate')",
        f"{cost} IS NULL AND {is_of_agent} AND (usage NOT NULL OR status IN ('delivered', 'unknown'))",
    )
    rows = db.execute(
        f"""SELECT CAST(finished_at / {BUCKET_SECONDS} AS INTEGER) * {BUCKET_SECONDS},
            {", ".join(f"coalesce(sum({part}), 0)" for part in parts)}
        FROM runs WHERE {condition} AND finished_at >= ? AND started_at NOT NULL AND status != 'skipped'
        GROUP BY 1""",
        (to_json(TROUBLE), to_json(list(SCRIPTS)), *values, since),
    )
    return [(bucket, Totals(*rest)) for bucket, *rest in rows]


def prune(db: Database, *, now: float) -> None:
    """The totals of all tasks stay: they are counters."""
    db.execute("DELETE FROM activity WHERE task != '' AND bucket < ?", (now - _KEEP_SECONDS,))
