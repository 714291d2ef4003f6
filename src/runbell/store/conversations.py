"""A run and its replies, which are the turns of one conversation."""

from typing import NamedTuple

import msgspec

from runbell.base.vocabulary import Reason, Status
from runbell.store import attempts, history
from runbell.store.database import Database, first_value, to_json
from runbell.store.history import Run

_MOST_LOOKED_AT = 200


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
    first = run.conversation or run.id
    query = "SELECT ?1 UNION SELECT id FROM runs WHERE conversation = ?1 ORDER BY 1"
    return [turn for (run_id,) in db.execute(query, (first,)).fetchall() if (turn := history.get(db, run_id))]


def standing(db: Database, run: Run) -> list[Run]:
    """Without the replies that ended before the agent had heard them."""
    return [turn for turn in turns(db, run) if not (turn.reply_to and _went_unheard(db, turn))]


def is_waiting(db: Database, run: Run) -> bool:
    """Whether it is a question that no reply has settled."""
    return run.reason == Reason.QUESTION and all(turn.id <= run.id for turn in standing(db, run))


def waiting(db: Database) -> list[Run]:
    """Newest first, among the latest questions."""
    query = "SELECT id FROM runs WHERE reason = 'question' ORDER BY id DESC LIMIT ?"
    asked = (history.get(db, run_id) for (run_id,) in db.execute(query, (_MOST_LOOKED_AT,)).fetchall())
    return [run for run in asked if run and is_waiting(db, run)]


def under_way(db: Database) -> set[int]:
    """By its first run's id, each conversation with a reply that has not ended."""
    query = "SELECT conversation FROM runs INDEXED BY runs_by_conversation WHERE conversation NOT NULL"
    return {first for (first,) in db.execute(f"{query} AND finished_at IS NULL")}


def worker_of(db: Database, reply: Run) -> str | None:
    """The id of the worker that has the session and the commits."""
    earlier = [turn for turn in standing(db, reply) if turn.id < reply.id]
    query = "SELECT worker_id FROM placements WHERE run_id = ?"
    return first_value(db, query, earlier[-1].id) if earlier else None


def _went_unheard(db: Database, reply: Run) -> bool:
    if reply.finished_at is None:
        return False
    ended = attempts.of_run(db, reply)
    return not reply.started_at or reply.status == Status.BLOCKED or bool(ended and ended[-1].setback)
