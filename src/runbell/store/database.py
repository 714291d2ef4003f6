"""Opening, creating and upgrading the database. One that is damaged or newer is never written to."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from runbell.base.errors import RunbellError
from runbell.base.files import sync_folder
from runbell.store import words
from runbell.store.migrations import MIGRATIONS

Database = sqlite3.Connection

_APPLICATION_ID = 0x52424C4C  # "RBLL"
_BUSY_SECONDS = 30


class NeedsMigration(RunbellError):
    pass


class TooNew(RunbellError):
    pass


class Damaged(RunbellError):
    pass


def open_database(path: Path, *, migrate: bool = False) -> Database:
    """Only the holder of the daemon's lock may pass `migrate`."""
    if not os.path.lexists(path):
        _create(path)
    # Opening an emptied file would make SQLite discard the write-ahead log beside it.
    if not path.stat().st_size:
        raise damaged(path, "the file is empty")
    db = _connect(path)
    try:
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise damaged(path, "it is not Runbell's")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise TooNew(
                f"{path} was written by a newer Runbell (format {version}; this one reads up to "
                f"{len(MIGRATIONS)}). Upgrade Runbell. The file was not changed."
            )
        db.execute("PRAGMA synchronous = FULL")
        if version < len(MIGRATIONS):
            if not migrate:
                raise NeedsMigration(f"{path} is in an older format.")
            copy_database(db, path.with_name(f"{path.name}.format-{version}.bak"))
            _migrate(db, version)
        db.execute("PRAGMA foreign_keys = ON")
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def transaction(db: Database) -> Iterator[None]:
    """Holds the write lock from the start, so what is read inside stays true. Inner ones join the outer."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def copy_database(db: Database, path: Path) -> None:
    with closing(sqlite3.connect(path)) as copy:
        db.backup(copy)


def is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damaged(path: Path, cause: str) -> RunbellError:
    return Damaged(
        f"The database {path} is damaged ({cause}), and was left as it is. Use `runbell stop`. Then "
        "`runbell restore FILE` puts a backup in its place, or move it and its -wal file aside to start with "
        "an empty history. Task files are not affected."
    )


def explain(error: sqlite3.Error, path: Path) -> RunbellError:
    if is_damage(error):
        return damaged(path, str(error))
    return RunbellError(
        f"The database {path} could not be used: {error}. What it already held is intact. "
        "Check that the disk has free space and that the folder is writable."
    )


def integrity_faults(db: Database) -> list[str]:
    return [fault for (fault,) in db.execute("PRAGMA integrity_check(5)") if fault != "ok"]


def first_value(db: Database, query: str, *values: object) -> Any | None:
    """The first column of the first row, if there is one."""
    row = db.execute(query, values).fetchone()
    return row[0] if row else None


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def get_meta(db: Database, key: str) -> str | None:
    return first_value(db, "SELECT value FROM meta WHERE key = ?", key)


def set_meta(db: Database, key: str, value: str | None) -> None:
    if value is None:
        db.execute("DELETE FROM meta WHERE key = ?", (key,))
    else:
        db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))


def _connect(path: Path) -> Database:
    return sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)


def _create(path: Path) -> None:
    """Built aside and linked into place, so that a file at `path` without a schema is always damage."""
    draft = path.with_name(f".{os.urandom(6).hex()}.db")
    try:
        with closing(_connect(draft)) as db:
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            _migrate(db, 0)
            db.execute("PRAGMA journal_mode = WAL")
        with suppress(FileExistsError):
            os.link(draft, path)
        sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def _migrate(db: Database, version: int) -> None:
    db.create_function("indexed_words", 1, words.indexed)
    steps = ";".join(MIGRATIONS[version:])
    db.executescript(f"BEGIN IMMEDIATE; {steps}; PRAGMA user_version = {len(MIGRATIONS)}; COMMIT;")
