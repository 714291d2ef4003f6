"""What each task's `watch` has seen, and how its last look went."""

from collections.abc import Mapping
from typing import NamedTuple

from runbell.store.database import Database, first_value


class Look(NamedTuple):
    subject: str | None = None  # what the last good look was at; the first at another is a new baseline
    at: float | None = None  # of a command only
    error: str | None = None  # until a look succeeds
    failed_at: float | None = None


class Seen(NamedTuple):
    """A line, or a file."""

    stamp: str = ""
    gone_at: float | None = None  # the first look that lacked it
    echoes: int = 0  # how many runs in a row, each started by a file from the one before, led to it


def last_look(db: Database, task_id: int | None) -> Look:
    row = db.execute("SELECT subject, at, error, failed_at FROM looks WHERE task_id = ?", (task_id,))
    return Look(*row.fetchone() or ())


def save_look(db: Database, task_id: int | None, look: Look) -> None:
    db.execute("INSERT OR REPLACE INTO looks VALUES (?, ?, ?, ?, ?)", (task_id, *look))


def seen(db: Database, task_id: int | None) -> dict[bytes, Seen]:
    rows = db.execute("SELECT key, stamp, gone_at, echoes FROM seen WHERE task_id = ?", (task_id,))
    return {key: Seen(*rest) for key, *rest in rows}


def remember(db: Database, task_id: int | None, changes: Mapping[bytes, Seen | None]) -> None:
    """None forgets one."""
    for key, each in changes.items():
        if each is None:
            db.execute("DELETE FROM seen WHERE task_id = ? AND key = ?", (task_id, key))
        else:
            db.execute("INSERT OR REPLACE INTO seen VALUES (?, ?, ?, ?, ?)", (task_id, key, *each))


def is_waiting(db: Database, task: str, text: str) -> bool:
    """Whether a run with this input has yet to start."""
    query = "SELECT 1 FROM runs JOIN run_inputs ON run_id = id WHERE task = ? AND status = 'pending'"
    return bool(first_value(db, f"{query} AND text = ?", task, text))
