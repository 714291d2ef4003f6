"""The workers that have answered, and which of them has a run or a session."""

import msgspec

from runbell.store import activity, history
from runbell.store.database import Database, first_value, to_json
from runbell.store.history import Run
from runbell.task.engines import SCRIPTS

# Several greetings in a row: what is older was left by a bridge that has ended.
FRESH_SECONDS = 60
_KEEP_SECONDS = 7 * 86400


class Worker(msgspec.Struct, frozen=True):
    id: str
    name: str
    version: str
    labels: tuple[str, ...]
    agents: tuple[str, ...]
    slots: int
    others: int  # runs of other homes
    seen_at: float
    answers: bool = True
    own: int = 0

    @property
    def busy(self) -> int:
        return self.own + self.others

    def is_online(self, now: float) -> bool:
        return self.answers and abs(now - self.seen_at) < FRESH_SECONDS


_decode = msgspec.json.Decoder(Worker).decode
_AWAITED = """(
    SELECT run_id, worker_id FROM runs INDEXED BY runs_running CROSS JOIN placements ON run_id = id
    WHERE status = 'running' AND worker NOT NULL
    UNION ALL SELECT run_id, worker_id FROM placements WHERE is_lost
)"""


def listing(db: Database) -> list[Worker]:
    own = dict(db.execute(f"SELECT worker_id, count(*) FROM {_AWAITED} GROUP BY 1").fetchall())
    rows = db.execute("SELECT id, facts, answers FROM workers ORDER BY id")
    return [
        msgspec.structs.replace(_decode(facts), answers=bool(answers), own=own.get(key, 0))
        for key, facts, answers in rows
    ]


def put(db: Database, worker: Worker) -> None:
    db.execute("INSERT OR REPLACE INTO workers VALUES (?, ?, 1)", (worker.id, to_json(worker)))


def mark_silent(db: Database, worker_id: str) -> bool:
    return db.execute("UPDATE workers SET answers = 0 WHERE id = ? AND answers", (worker_id,)).rowcount == 1


def place(db: Database, run: Run, worker_id: str) -> None:
    db.execute("INSERT OR REPLACE INTO placements VALUES (?, ?, 0)", (run.id, worker_id))


def worker_of(db: Database, run: Run) -> Worker | None:
    worker_id = first_value(db, "SELECT worker_id FROM placements WHERE run_id = ?", run.id)
    return next((each for each in listing(db) if each.id == worker_id), None) if run.worker else None


def awaited(db: Database) -> list[tuple[Run, str]]:
    """The runs whose result is yet to come from a worker, each with that worker's id."""
    rows = db.execute(f"SELECT * FROM {_AWAITED}").fetchall()
    return [(run, worker_id) for run_id, worker_id in rows if (run := history.get(db, run_id))]


def in_line(db: Database) -> dict[int, str]:
    """By id, the label of each run that waits for a worker and loses nothing by being judged at its turn."""
    query = """
        SELECT runs.id, json_extract(definition, '$.worker')
        FROM runs INDEXED BY runs_pending CROSS JOIN tasks ON name = task
        WHERE status = 'pending' AND NOT queued AND reason = 'worker'
        AND state IN ('active', 'done') AND json_extract(definition, '$.window') IS NULL
    """
    return dict(db.execute(query).fetchall())


def set_lost(db: Database, run: Run, is_lost: bool) -> bool:
    statement = "UPDATE placements SET is_lost = ? WHERE run_id = ? AND is_lost != ?"
    return db.execute(statement, (is_lost, run.id, is_lost)).rowcount == 1


def uncount(db: Database, lost: Run) -> None:
    """Take a lost run out of the totals, in which its real result is about to be counted."""
    bucket = int((lost.finished_at or 0) // activity.BUCKET_SECONDS * activity.BUCKET_SECONDS)
    unpriced = 0 if lost.engine in SCRIPTS else 1
    db.executemany(
        """
        UPDATE activity SET runs = runs - 1, failed = failed - 1, unpriced = unpriced - ?
        WHERE task = ? AND bucket = ? AND engine = ?
        """,
        [(unpriced, lost.task, bucket, lost.engine), (unpriced, activity.EVERY_TASK, bucket, "")],
    )


def hold_session(db: Database, session_id: str, worker_id: str) -> None:
    db.execute("INSERT OR REPLACE INTO session_holders VALUES (?, ?)", (session_id, worker_id))


def holder_of(db: Database, session_id: str) -> str | None:
    return first_value(db, "SELECT worker_id FROM session_holders WHERE session_id = ?", session_id)


def prune(db: Database, *, now: float) -> None:
    """A worker that has a run or a named session is not forgotten."""
    db.execute(
        f"""
        DELETE FROM workers WHERE json_extract(facts, '$.seen_at') < ?
        AND id NOT IN (SELECT worker_id FROM {_AWAITED})
        AND id NOT IN (SELECT worker_id FROM session_holders JOIN sessions USING (session_id))
        """,
        (now - _KEEP_SECONDS,),
    )
    db.execute("DELETE FROM session_holders WHERE worker_id NOT IN (SELECT id FROM workers)")
