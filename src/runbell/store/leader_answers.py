"""The answers that a follower of several tasks has so far, until it has one from each."""

from typing import NamedTuple

from runbell.store.database import Database

MOST_OF_EACH = 100


class Answer(NamedTuple):
    leader: str  # as the follower's `after` names it
    text: str


def add(db: Database, follower_id: int | None, answer: Answer) -> None:
    db.execute("INSERT INTO leader_answers VALUES (NULL, ?, ?, ?)", (follower_id, *answer))
    statement = """
        DELETE FROM leader_answers WHERE id IN (
            SELECT id FROM leader_answers WHERE follower_id = ? AND leader = ?
            ORDER BY id DESC LIMIT -1 OFFSET ?
        )
    """
    db.execute(statement, (follower_id, answer.leader, MOST_OF_EACH))


def of_follower(db: Database, follower_id: int | None) -> list[Answer]:
    """Oldest first."""
    query = "SELECT leader, text FROM leader_answers WHERE follower_id = ? ORDER BY id"
    return [Answer(*row) for row in db.execute(query, (follower_id,))]


def drop(db: Database, follower_id: int | None, leader: str | None = None) -> None:
    """Those of one leader, or all."""
    statement = "DELETE FROM leader_answers WHERE follower_id = ? AND leader = coalesce(?, leader)"
    db.execute(statement, (follower_id, leader))
