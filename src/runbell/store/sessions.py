"""Which of an engine's sessions each `session_name` stands for."""

from runbell.store.database import Database


def get(db: Database, engine: str, name: str) -> str | None:
    query = "SELECT session_id FROM sessions WHERE engine = ? AND name = ?"
    row = db.execute(query, (engine, name)).fetchone()
    return row[0] if row else None


def remember(db: Database, engine: str, name: str, session_id: str) -> None:
    db.execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)", (engine, name, session_id))


def forget(db: Database, engine: str, name: str) -> bool:
    return db.execute("DELETE FROM sessions WHERE engine = ? AND name = ?", (engine, name)).rowcount == 1
