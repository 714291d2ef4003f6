"""Engines that are at a usage limit."""

from typing import NamedTuple

from runbell.store.database import Database

# In `Limit.engine`, before the name of the one task that the limit holds.
OWN = " for "


class Limit(NamedTuple):
    engine: str
    model: str  # as the task names it; empty for the engine's default
    until: float
    strikes: int  # how often in a row it was met


def current(db: Database, now: float) -> list[Limit]:
    return [Limit(*row) for row in db.execute("SELECT * FROM limits WHERE until > ?", (now,))]


def last(db: Database, engine: str, model: str) -> Limit | None:
    row = db.execute("SELECT * FROM limits WHERE engine = ? AND model = ?", (engine, model)).fetchone()
    return Limit(*row) if row else None


def put(db: Database, limit: Limit) -> None:
    db.execute("INSERT OR REPLACE INTO limits VALUES (?, ?, ?, ?)", limit)


def lift(db: Database, engine: str, *others: str, ended_by: float = 2**53) -> None:
    for name in (engine, *others):
        db.execute("DELETE FROM limits WHERE engine = ? AND until <= ?", (name, ended_by))
