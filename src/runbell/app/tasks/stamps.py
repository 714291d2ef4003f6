"""A task file's stamp, which changes whenever the file must be read again."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from runbell.app.context import App
from runbell.app.tasks.sources import source_of
from runbell.base.files import stamp


def stamp_of(app: App, file: str) -> str:
    if os.sep not in file:
        return f"{stamp(f'{app.home.tasks}{os.sep}{file}')} {app.settings.fingerprint}"
    return f"{stamp(file)} {app.settings.fingerprint} {source_of(app, file)!a}"


def stamps_beside(paths: Iterable[Path | str]) -> str:
    """The rest of a stamp, for the other files on which a task's meaning or approval depends."""
    stamps = {str(path): stamp(path) for path in paths}
    return f"\n{json.dumps(stamps)}" if stamps else ""


def is_current(app: App, file: str, known: str) -> bool:
    own, newline, others = known.partition("\n")
    return own == stamp_of(app, file) and (
        not others or newline + others == stamps_beside(json.loads(others))
    )


def file_key(file: str) -> str:
    """A file's name as the index holds it: SQLite takes only valid text."""
    return file if file.isascii() else file.encode(errors="backslashreplace").decode()
