"""What the linked phone has been offered, and what it has answered."""

from typing import NamedTuple

from runbell.notify.phones.protocol import Answer
from runbell.store.database import Database, first_value, get_meta, set_meta

_KEEP_ANSWERS_SECONDS = 30 * 86400


class Offer(NamedTuple):
    """One button, or the chance to type a reply."""

    token: str
    choice: str
    run_id: int
    shown: str  # a digest of what the notice was about
    expires_at: float


def add(db: Database, offer: Offer) -> None:
    db.execute("INSERT OR REPLACE INTO offers VALUES (?, ?, ?, ?, ?, 0)", offer)


def get(db: Database, token: str) -> Offer | None:
    row = db.execute(f"SELECT {', '.join(Offer._fields)} FROM offers WHERE token = ?", (token,)).fetchone()
    return Offer(*row) if row else None


def set_used(db: Database, offer: Offer, is_used: bool) -> bool:
    """False when it was so already."""
    query = "UPDATE offers SET is_used = ?1 WHERE token = ?2 AND is_used != ?1"
    return db.execute(query, (is_used, offer.token)).rowcount == 1


def any_open(db: Database) -> bool:
    return bool(first_value(db, "SELECT 1 FROM offers WHERE NOT is_used"))


def drop_expired(db: Database, heard_up_to: float) -> None:
    """Not by the clock: an answer that was sent in time may not have been fetched yet."""
    if not next_answer(db):
        db.execute("DELETE FROM offers WHERE expires_at < ?", (heard_up_to,))
        db.execute("DELETE FROM answers WHERE sent_at < ?", (heard_up_to - _KEEP_ANSWERS_SECONDS,))


def drop_all(db: Database) -> None:
    db.execute("DELETE FROM offers")
    db.execute("DELETE FROM answers")
    set_listening_fault(db, None)


def add_answer(db: Database, answer: Answer) -> None:
    db.execute("INSERT OR IGNORE INTO answers (id, sent_at, token, text) VALUES (?, ?, ?, ?)", answer)


def next_answer(db: Database) -> Answer | None:
    query = "SELECT id, sent_at, token, text FROM answers WHERE NOT is_settled ORDER BY rowid"
    row = db.execute(query).fetchone()
    return Answer(*row) if row else None


def settle(db: Database, answer: Answer, started_run: int | None) -> None:
    query = "UPDATE answers SET is_settled = 1, text = '', awaited_run = ? WHERE id = ?"
    db.execute(query, (started_run, answer.id))


def ended_runs(db: Database) -> list[int]:
    """Those that an answer started, and of whose end the phone is still to hear."""
    query = (
        "SELECT DISTINCT runs.id FROM answers JOIN runs ON runs.id = awaited_run WHERE finished_at NOT NULL"
    )
    return [run_id for (run_id,) in db.execute(query)]


def stop_awaiting(db: Database, run_id: int) -> None:
    db.execute("UPDATE answers SET awaited_run = NULL WHERE awaited_run = ?", (run_id,))


def listening_fault(db: Database) -> str | None:
    return get_meta(db, "phone_fault")


def set_listening_fault(db: Database, fault: str | None) -> None:
    set_meta(db, "phone_fault", fault)
