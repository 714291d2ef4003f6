"""Sign-in links and dashboard sessions. Only their hashes are kept."""

import hashlib
import secrets

from runbell.store.database import Database, first_value


def issue(db: Database, kind: str, *, now: float, seconds: float) -> str:
    secret = secrets.token_urlsafe(32)
    db.execute("DELETE FROM passes WHERE expires_at < ?", (now,))
    db.execute("INSERT INTO passes VALUES (?, ?, ?)", (_hash(secret), kind, now + seconds))
    return secret


def kind_of(db: Database, secret: str, *, now: float) -> str | None:
    return first_value(db, "SELECT kind FROM passes WHERE hash = ? AND expires_at > ?", _hash(secret), now)


def use_up(db: Database, secret: str) -> bool:
    """True for one caller only."""
    return db.execute("DELETE FROM passes WHERE hash = ?", (_hash(secret),)).rowcount == 1


def revoke_all(db: Database) -> None:
    db.execute("DELETE FROM passes")


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
