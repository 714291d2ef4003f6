"""A task file's stamp, which changes whenever the file must be read again."""

import os
import zlib
from collections.abc import Iterable
from pathlib import Path

from runbell.app.context import App
from runbell.app.tasks.sources import source_of
from runbell.base.errors import BadInput
from runbell.base.files import stamp


def stamp_of(app: App, file: str) -> str:
    if os.sep not in file:
        return f"{stamp(f'{app.home.tasks}{os.sep}{file}')} {app.settings.fingerprint}"
    return f"{stamp(file)} {app.settings.fingerprint} {source_of(app, file)!a}"


def stamps_beside(paths: Iterable[Path | str], known: str = "") -> str:
    """Adds to a stamp the other files, and the globs, on which a task's meaning or approval depends."""
    import json  # here, like `Glob`, since `list` seldom needs it

    own, _, others = known.partition("\n")
    stamps = json.loads(others or "{}") | {str(path): _stamp_of_path(str(path)) for path in paths}
    return f"{own}\n{json.dumps(stamps)}" if stamps else own


def _stamp_of_path(written: str) -> str:
    from runbell.task.directories import Glob

    if not (glob := Glob.of(written)):
        return stamp(written)
    try:
        found = ascii((os.path.realpath(glob.base), *map(str, glob.search()[0])))
    except BadInput as error:
        return str(error)
    return f"{zlib.crc32(found.encode()):x}"


def is_current(app: App, file: str, known: str) -> bool:
    own, _, others = known.partition("\n")
    if own != stamp_of(app, file):
        return False
    if not others:
        return True
    import json

    return known == stamps_beside(json.loads(others), own)


def file_key(file: str) -> str:
    """A file's name as the index holds it: SQLite takes only valid text."""
    return file if file.isascii() else file.encode(errors="backslashreplace").decode()
