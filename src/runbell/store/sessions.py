"""Which of an engine's sessions each `session_name` stands for."""

from runbell.store.database import Database, first_value


def get(db: Database, engine: str, name: str) -> str | None:
    return first_value(db, "SELECT session_id FROM sessions WHERE engine = ? AND name = ?", engine, name)


def remember(db: Database, engine: str, name: str, session_id: str) -> None:
    db.execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)", (engine, name, session_id))


def forget(db: Database, engine: str, name: str) -> bool:
    return db.execute("DELETE FROM sessions WHERE engine = ? AND name = ?", (engine, name)).rowcount == 1
