"""The attempts of a run that have ended."""

from typing import NamedTuple

from runbell.base.vocabulary import Setback
from runbell.store.database import Database
from runbell.store.history import Run


class Attempt(NamedTuple):
    engine: str | None
    setback: Setback | None


def add(db: Database, run: Run, setback: Setback | None) -> None:
    db.execute(
        "INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?)", (run.id, run.attempt, run.engine, setback)
    )


def of_run(db: Database, run: Run) -> list[Attempt]:
    rows = db.execute("SELECT engine, setback FROM attempts WHERE run_id = ? ORDER BY number", (run.id,))
    return [Attempt(engine, setback and Setback(setback)) for engine, setback in rows]


def met(db: Database, run: Run, setback: Setback) -> bool:
    return any(attempt.setback == setback for attempt in of_run(db, run))
