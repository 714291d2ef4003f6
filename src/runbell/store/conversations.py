"""A run and its replies, which are the turns of one conversation."""

from typing import NamedTuple

import msgspec

from runbell.base.vocabulary import Reason
from runbell.store import history
from runbell.store.database import Database, first_value, to_json
from runbell.store.history import Run

# Of a row called `turn`: anything but a reply that ended before the agent had heard it.
_STANDS = """(
    turn.reply_to IS NULL OR turn.finished_at IS NULL
    OR (turn.started_at NOT NULL AND json_extract(turn.details, '$.went_unheard') IS NULL)
)"""
_WAITS = f"""runs.reason = 'question' AND NOT EXISTS (
    SELECT 1 FROM runs AS turn INDEXED BY runs_by_conversation
    WHERE turn.conversation = coalesce(runs.conversation, runs.id) AND turn.id > runs.id AND {_STANDS}
)"""
# One whose task is gone takes no reply.
_TO_BE_ANSWERED = f"""runs INDEXED BY runs_asking WHERE {_WAITS}
    AND EXISTS (SELECT 1 FROM tasks WHERE name = runs.task AND state != 'missing')"""


class Said(NamedTuple):
    """What a person replied: words, and the commands that they allowed or refused."""

    text: str = ""
    allowed: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()


def add(db: Database, run_id: int, to: Run, said: Said) -> None:
    statement = "UPDATE runs SET reply_to = ?, conversation = ? WHERE id = ?"
    db.execute(statement, (to.id, to.conversation or to.id, run_id))
    db.execute("INSERT INTO replies VALUES (?, ?)", (run_id, to_json(said)))


def said_in(db: Database, run: Run) -> Said | None:
    stored = first_value(db, "SELECT said FROM replies WHERE run_id = ?", run.id)
    return msgspec.json.decode(stored, type=Said) if stored else None


def turns(db: Database, run: Run) -> list[Run]:
    """All of the run's conversation, oldest first."""
    return _turns(db, run, "TRUE")


def standing(db: Database, run: Run) -> list[Run]:
    """Without the replies that ended before the agent had heard them."""
    return _turns(db, run, _STANDS)


def is_waiting(db: Database, run: Run) -> bool:
    """Whether it is a question that no reply has settled."""
    query = f"SELECT 1 FROM runs WHERE id = ? AND {_WAITS}"
    return run.reason == Reason.QUESTION and bool(first_value(db, query, run.id))


def waiting(db: Database, task: str | None = None, most: int = 200) -> list[Run]:
    """Newest first."""
    query = f"SELECT id FROM {_TO_BE_ANSWERED} AND task = coalesce(?, task) ORDER BY id DESC LIMIT ?"
    return _runs(db, query, task, most)


def count_waiting(db: Database) -> int:
    return first_value(db, f"SELECT count(*) FROM {_TO_BE_ANSWERED}") or 0


def under_way(db: Database) -> set[int]:
    """By its first run's id, each conversation with a reply that has not ended."""
    query = "SELECT conversation FROM runs INDEXED BY runs_by_conversation WHERE conversation NOT NULL"
    return {first for (first,) in db.execute(f"{query} AND finished_at IS NULL")}


def worker_of(db: Database, reply: Run) -> str | None:
    """The id of the worker that has the session and the commits."""
    earlier = [turn for turn in standing(db, reply) if turn.id < reply.id]
    query = "SELECT worker_id FROM placements WHERE run_id = ?"
    return first_value(db, query, earlier[-1].id) if earlier else None


def _turns(db: Database, run: Run, condition: str) -> list[Run]:
    query = f"SELECT id FROM runs AS turn WHERE (id = ?1 OR conversation = ?1) AND {condition} ORDER BY id"
    return _runs(db, query, run.conversation or run.id)


def _runs(db: Database, query: str, *values: object) -> list[Run]:
    return [run for (run_id,) in db.execute(query, values).fetchall() if (run := history.get(db, run_id))]
