"""Opening, creating and upgrading the database. One that is damaged or newer is never written to."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from runbell.base.clock import awake_seconds
from runbell.base.errors import RunbellError
from runbell.base.files import sync_folder
from runbell.store import words
from runbell.store.migrations import MIGRATIONS

Database = sqlite3.Connection

_APPLICATION_ID = 0x52424C4C  # "RBLL"
_BUSY_SECONDS = 30
_WAY_BACK = (
    "Use `runbell stop`. Then `runbell restore FILE` puts a backup in its place, or move it and its -wal "
    "file aside to start with an empty history. Task files are not affected."
)


class NeedsMigration(RunbellError):
    pass


class TooNew(RunbellError):
    pass


class Damaged(RunbellError):
    pass


def open_database(path: Path, *, migrate: bool = False, read_only: bool = False) -> Database:
    """Only the holder of the daemon's lock may pass `migrate`. `read_only` needs no room on the disk."""
    if not os.path.lexists(path):
        _create(path)
    # Opening an emptied file would make SQLite discard the write-ahead log beside it.
    if not path.stat().st_size:
        raise damaged(path, "the file is empty")
    db = _connect(path, "mode=ro&readonly_shm=1" if read_only else "")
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
        db.execute("PRAGMA fullfsync = ON")  # or on a Mac it stops at the drive's cache
        if version < len(MIGRATIONS):
            verify(db, path)  # before a daemon that still works with it is stopped
            if not migrate:
                raise NeedsMigration(f"{path} is in an older format.")
            copy_database(db, path.with_name(f"{path.name}.format-{version}.bak"))
            _migrate(db, version, len(MIGRATIONS))
        db.execute("PRAGMA foreign_keys = ON")
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def transaction(db: Database) -> Iterator[None]:
    """Holds the write lock from the start, so what is read inside stays true. An inner one can fail alone."""
    if not db.in_transaction:
        _begin(db)
        with db:
            yield
        return
    db.execute("SAVEPOINT part")
    try:
        yield
    except BaseException:
        if db.in_transaction:  # a full disk may have ended the outer one too
            db.execute("ROLLBACK TO part")
        raise
    finally:
        if db.in_transaction:
            db.execute("RELEASE part")


def _begin(db: Database) -> None:
    """SQLite's own waiting slows to ten tries a second, and misses a busy daemon's short gaps."""
    with _waiting_at_most(db, 1) as usual_ms:
        deadline = awake_seconds() + usual_ms / 1000
        while not db.in_transaction:
            try:
                db.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or awake_seconds() > deadline:
                    raise


@contextmanager
def _waiting_at_most(db: Database, milliseconds: int) -> Iterator[int]:
    (usual_ms,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute(f"PRAGMA busy_timeout = {milliseconds}")
    try:
        yield usual_ms
    finally:
        db.execute(f"PRAGMA busy_timeout = {usual_ms}")


def verify(db: Database, path: Path) -> None:
    """Reads the whole file, so it is for a daemon's start and not for each command."""
    if (fault := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise damaged(path, fault)
    version, found = db.execute("PRAGMA user_version").fetchone()[0], _layout(db)
    expected = _layout_of_format(version)
    # What a person has added is no fault, unless a migration is about to add it again.
    if odd := (expected - found) | (found & _layout_of_format(len(MIGRATIONS)) - expected):
        raise _of_another_build(path, f"they differ in {min(odd)}")


def set_aside_foreign_log(path: Path) -> None:
    """After a crash, SQLite would play the write-ahead log into a backup that was copied over the file."""
    log = Path(f"{path}-wal")
    with suppress(FileNotFoundError):
        file, seen = path.stat(), log.stat()
        if not (file.st_size and seen.st_size) or file.st_ctime_ns <= seen.st_mtime_ns:
            return
        is_foreign = not _is_sound(path, "mode=ro") and _is_sound(path, "immutable=1")
        if is_foreign and log.stat().st_mtime_ns == seen.st_mtime_ns:
            Path(f"{path}-shm").unlink(missing_ok=True)
            log.replace(f"{log}.bak")


def empty_log(db: Database) -> None:
    """Move the write-ahead log into the file, unless it is in use. A kill then leaves none behind."""
    with suppress(sqlite3.OperationalError), _waiting_at_most(db, 0):
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def copy_database(db: Database, path: Path) -> None:
    with closing(sqlite3.connect(path)) as copy:
        db.backup(copy)


def is_damage(error: sqlite3.Error) -> bool:
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def could_not_write(error: sqlite3.Error) -> bool:
    return _code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)


def damaged(path: Path, cause: str) -> RunbellError:
    cause = " ".join(cause.removeprefix("*** in database main ***").split()[:20])
    return Damaged(f"The database {path} is damaged ({cause}), and was left as it is. {_WAY_BACK}")


def _of_another_build(path: Path, cause: str) -> RunbellError:
    return Damaged(
        f"The database {path} has other tables than its format's number says ({cause}), and was left as it "
        f"is. Go on with the build of Runbell that wrote it, or replace it: {_WAY_BACK}"
    )


def explain(error: sqlite3.Error, path: Path) -> RunbellError:
    if is_damage(error):
        return damaged(path, str(error))
    if str(error).startswith("no such ") or " has no column " in str(error):
        return _of_another_build(path, str(error))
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


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _connect(path: Path, options: str = "") -> Database:
    address = f"{path.absolute().as_uri()}?{options}" if options else path
    return sqlite3.connect(address, timeout=_BUSY_SECONDS, isolation_level=None, uri=bool(options))


def _is_sound(path: Path, options: str) -> bool:
    try:
        with closing(_connect(path, options)) as db:
            return not integrity_faults(db)
    except sqlite3.Error as error:
        return not is_damage(error)


def _layout(db: Database) -> set[str]:
    query = """
        SELECT part.name || coalesce('.' || columns.name, '')
        FROM sqlite_master AS part LEFT JOIN pragma_table_info(part.name) AS columns
    """
    return {name for (name,) in db.execute(query)}


def _layout_of_format(version: int) -> set[str]:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        _migrate(db, 0, version)
        return _layout(db)


def _create(path: Path) -> None:
    """Built aside and linked into place, so that a file at `path` without a schema is always damage."""
    draft = path.with_name(f".{os.urandom(6).hex()}.db")
    try:
        with closing(_connect(draft)) as db:
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            _migrate(db, 0, len(MIGRATIONS))
            db.execute("PRAGMA journal_mode = WAL")
        with suppress(FileExistsError):
            os.link(draft, path)
        sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def _migrate(db: Database, start: int, end: int) -> None:
    db.create_function("indexed_words", 1, words.indexed)
    steps = ";".join(MIGRATIONS[start:end])
    db.executescript(f"BEGIN IMMEDIATE; {steps}; PRAGMA user_version = {end}; COMMIT;")
