"""Opening other tools' stores without changing a byte of them."""

import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from runbell.base.errors import BadInput
from runbell.base.files import read_text
from runbell.library.folders import project_folders

MAX_STORE_BYTES = 50 * 1024**2


def damaged(path: Path, cause: object) -> BadInput:
    return BadInput(f"{path} is damaged: {cause}. Repair it, or restore it from a backup.")


def unknown_version(path: Path, version: object, known: str) -> BadInput:
    return BadInput(f"{path} has the unknown version {version!r}; Runbell reads {known}. Upgrade Runbell.")


def read_bytes(path: Path, most: int = -1) -> bytes:
    try:
        if not path.is_file():
            raise BadInput(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
        if most < 0 and path.stat().st_size > MAX_STORE_BYTES:
            raise BadInput(f"{path} is larger than the limit of 50 MB, and so is no list of jobs.")
        with path.open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path))
    except json.JSONDecodeError as error:
        cause = f"not valid JSON at line {error.lineno} ({error.msg})" if error.doc.strip() else "it is empty"
        raise damaged(path, cause) from None
    except (ValueError, RecursionError):
        raise damaged(path, "it is not JSON text in UTF-8") from None


def read_object(path: Path) -> dict[str, Any]:
    """Settings or state, which a tool writes only once it has some."""
    if not isinstance(stored := read_json(path) if path.exists() else {}, dict):
        raise damaged(path, "it does not hold a JSON object")
    return stored


def read_settings(path: Path) -> dict[str, Any]:
    """JSON as people write it, with comments and trailing commas."""
    text = read_text(path, limit=1024**2)
    try:
        stored = _parse_settings(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"not valid JSON ({error})") from None
    if not isinstance(stored, dict):
        raise damaged(path, "it does not hold a JSON object")
    return stored


@lru_cache(maxsize=4)
def _parse_settings(text: str) -> Any:
    import json5  # slow to load and to run

    return json5.loads(text)


def parsed_column(stored: Any) -> Any:
    """What is not JSON stays as it is, and is refused where an object is expected."""
    try:
        return json.loads(stored)
    except (ValueError, TypeError):
        return stored


def is_in_repository(folder: Path) -> bool:
    return os.path.exists(project_folders(folder)[-1] / ".git")


def is_database(path: Path) -> bool:
    return read_bytes(path, 16) == b"SQLite format 3\0"


class Tables:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.names = {row[0] for row in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def rows(self, table: str) -> list[dict[str, Any]]:
        return (
            [dict(row) for row in self._db.execute(f"SELECT * FROM {table}")] if table in self.names else []
        )


@contextmanager
def tables_of(path: Path) -> Iterator[Tables]:
    """Of a copy: even a reader leaves files beside a database that has a write-ahead log."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            for suffix in ("", "-wal", "-journal"):
                if os.path.exists(real := os.path.realpath(path) + suffix):
                    shutil.copyfile(real, Path(folder, f"copy{suffix}"))
            with closing(sqlite3.connect(Path(folder, "copy"))) as db:
                db.row_factory = sqlite3.Row
                yield Tables(db)
        except sqlite3.Error as error:
            raise damaged(path, error) from None
        except OSError as error:
            raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
