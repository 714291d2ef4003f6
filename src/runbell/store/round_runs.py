"""The ended runs of rounds that are not over. A round is the runs that one file's tasks had at one time."""

from typing import NamedTuple

from runbell.base.vocabulary import Reason
from runbell.store.database import Database
from runbell.store.history import Run
from runbell.task.names import TaskName


class Round(NamedTuple):
    task: str  # without a directory
    slot: float

    @classmethod
    def of(cls, run: Run) -> "Round | None":
        name = TaskName.of(run.task)
        return cls(name.base, run.scheduled_at) if name.directory else None


class Held(NamedTuple):
    """What people would have been told of one run."""

    run_id: int
    kind: str
    title: str
    body: str


def add(db: Database, this: Round, run: Run) -> None:
    db.execute("INSERT OR IGNORE INTO round_runs (task, slot, run_id) VALUES (?, ?, ?)", (*this, run.id))


def hold(db: Database, notice: Held) -> None:
    db.execute("UPDATE round_runs SET kind = ?2, title = ?3, body = ?4 WHERE run_id = ?1", notice)


def held(db: Database, this: Round) -> list[Held]:
    query = "SELECT run_id, kind, title, body FROM round_runs WHERE task = ? AND slot = ? AND kind NOT NULL"
    return [Held(*row) for row in db.execute(f"{query} ORDER BY title", this)]


def release(db: Database, this: Round) -> None:
    db.execute("UPDATE round_runs SET kind = NULL, body = NULL WHERE task = ? AND slot = ?", this)


def rounds(db: Database) -> list[Round]:
    return [Round(*row) for row in db.execute("SELECT DISTINCT task, slot FROM round_runs ORDER BY slot")]


def run_ids(db: Database, this: Round) -> list[int]:
    return [each for (each,) in db.execute("SELECT run_id FROM round_runs WHERE task = ? AND slot = ?", this)]


def waits(db: Database, this: Round) -> list[Reason | None]:
    """For each of its runs that has not ended, what holds it back."""
    # One query for each index of unfinished runs. "A" is the character after "@".
    query = " UNION ALL ".join(
        f"SELECT reason FROM runs INDEXED BY {index} "
        "AND task > ?1 || '@' AND task < ?1 || 'A' AND scheduled_at = ?2"
        for index in (
            "runs_running WHERE status = 'running'",
            "runs_pending WHERE status = 'pending' AND NOT queued",
            "runs_queued WHERE status = 'pending' AND queued",
        )
    )
    return [reason and Reason(reason) for (reason,) in db.execute(query, this)]


def remove(db: Database, this: Round) -> None:
    db.execute("DELETE FROM round_runs WHERE task = ? AND slot = ?", this)
