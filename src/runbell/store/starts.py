"""The recent starts of automatic runs, which daily limits count."""

from runbell.store.database import Database, first_value

_KEEP_SECONDS = 3 * 86400


def add(db: Database, run_id: int, task: str, *, now: float) -> None:
    db.execute("INSERT INTO starts VALUES (?, ?, ?)", (run_id, task, now))


def refund(db: Database, run_id: int) -> bool:
    return db.execute("DELETE FROM starts WHERE run_id = ?", (run_id,)).rowcount == 1


def count_since(db: Database, moment: float, task: str | None = None) -> int:
    of_task = "task = :task AND" if task else ""
    query = f"SELECT count(*) FROM starts WHERE {of_task} at >= :moment"
    return int(db.execute(query, {"task": task, "moment": moment}).fetchone()[0])


def latest(db: Database, task: str) -> float:
    return first_value(db, "SELECT max(at) FROM starts WHERE task = ?", task) or 0


def prune(db: Database, *, now: float) -> None:
    db.execute("DELETE FROM starts WHERE at < ?", (now - _KEEP_SECONDS,))
