"""The outbox. A notice is written with the change that causes it, and delivered apart from any run."""

from typing import Any, NamedTuple

from runbell.store.database import Database

_KEEP_SECONDS = 30 * 86400
# A task's notices reach each address in order, so that no recovery overtakes its failure.
_IS_NEXT = """state = 'pending' AND id = (
    SELECT min(id) FROM notices AS other
    WHERE state = 'pending' AND address = notices.address AND task = notices.task
)"""


class Notice(NamedTuple):
    id: int
    task: str
    run_id: int | None
    kind: str
    title: str
    body: str
    address: str  # as written; erased once it is settled
    service: str
    created_at: float
    state: str  # pending, sent or failed
    attempts: int
    next_at: float
    error: str | None


def add(db: Database, task: str, run_id: int | None, *, now: float, **texts: str) -> None:
    db.execute(
        """
        INSERT INTO notices (task, run_id, kind, title, body, address, service, created_at, next_at)
        VALUES (:task, :run_id, :kind, :title, :body, :address, :service, :now, :now)
        """,
        {"task": task, "run_id": run_id, "now": now, **texts},
    )


def _select(db: Database, rest: str, *values: Any) -> list[Notice]:
    return [Notice(*row) for row in db.execute(f"SELECT * FROM notices {rest}", values)]


def due(db: Database, now: float) -> list[Notice]:
    return _select(db, f"INDEXED BY notices_pending WHERE {_IS_NEXT} AND next_at <= ?", now)


def next_due(db: Database) -> float | None:
    query = f"SELECT min(next_at) FROM notices INDEXED BY notices_pending WHERE {_IS_NEXT}"
    return db.execute(query).fetchone()[0] or None


def recent(db: Database, limit: int, before_id: int = 0) -> list[Notice]:
    return _select(db, "WHERE id < ? ORDER BY id DESC LIMIT ?", before_id or 2**62, limit)


def count(db: Database) -> int:
    return int(db.execute("SELECT count(*) FROM notices").fetchone()[0])


def of_run(db: Database, run_id: int) -> list[Notice]:
    return _select(db, "WHERE run_id = ? ORDER BY id", run_id)


def begin_attempt(db: Database, notice: Notice, *, retry_at: float) -> None:
    db.execute("UPDATE notices SET attempts = attempts + 1, next_at = ? WHERE id = ?", (retry_at, notice.id))


def end_attempt(db: Database, notice: Notice, error: str | None, *, is_last: bool) -> None:
    db.execute("UPDATE notices SET error = ? WHERE id = ?", (error, notice.id))
    if is_last or not error:
        settled = ("failed" if error else "sent", notice.id)
        db.execute("UPDATE notices SET state = ?, address = '', body = '' WHERE id = ?", settled)


def give_up(db: Database, address: str, why: str) -> None:
    settled = "state = 'failed', address = '', body = '', error = ?"
    db.execute(f"UPDATE notices SET {settled} WHERE state = 'pending' AND address = ?", (why, address))


def prune(db: Database, *, now: float) -> None:
    db.execute("DELETE FROM notices WHERE state != 'pending' AND created_at < ?", (now - _KEEP_SECONDS,))
