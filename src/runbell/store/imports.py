"""Which jobs of other schedulers have been imported, and as which task."""

from runbell.store.database import Database, first_value, get_meta, set_meta


def name_of(db: Database, tool: str, identity: str) -> str | None:
    return get_meta(db, f"imported:{tool}:{identity}")


def remember(db: Database, tool: str, identity: str, name: str) -> None:
    set_meta(db, f"imported:{tool}:{identity}", name)


def name_for_id(db: Database, tool: str, old_id: str) -> str | None:
    """An identity starts with the id and a colon. ";" is the character after ":"."""
    prefix = f"imported:{tool}:{old_id}"
    return first_value(db, "SELECT value FROM meta WHERE key > ? AND key < ?", f"{prefix}:", f"{prefix};")


def rename(db: Database, old: str, new: str) -> None:
    db.execute("UPDATE meta SET value = ? WHERE key LIKE 'imported:%' AND value = ?", (new, old))
