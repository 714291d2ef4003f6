"""What people have approved, and what agents have asked for that still waits."""

from typing import Any

import msgspec

from runbell.store.database import Database, first_value, to_json


class Request(msgspec.Struct, frozen=True):
    """Kept as changes, so that approving it undoes no edit that was made in the meantime."""

    name: str
    is_new: bool
    changes: list[tuple[tuple[str, ...], Any]]
    prompt: str | None
    reasons: list[str]
    client: str
    asked_at: float


def pinned(db: Database, file: str) -> str | None:
    return first_value(db, "SELECT shown FROM approvals WHERE file = ?", file)


def pin(db: Database, file: str, shown: str) -> None:
    db.execute("INSERT OR REPLACE INTO approvals VALUES (?, ?)", (file, shown))


def unpin(db: Database, file: str) -> None:
    db.execute("DELETE FROM approvals WHERE file = ?", (file,))


def requests(db: Database) -> dict[str, Request]:
    rows = db.execute("SELECT name, request FROM requests ORDER BY name")
    return {name: msgspec.json.decode(stored, type=Request) for name, stored in rows}


def put_request(db: Database, request: Request) -> None:
    db.execute("INSERT OR REPLACE INTO requests VALUES (?, ?)", (request.name, to_json(request)))


def drop_request(db: Database, name: str) -> bool:
    return db.execute("DELETE FROM requests WHERE name = ?", (name,)).rowcount == 1
