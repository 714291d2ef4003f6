"""Any exception as an error that a person can act on."""

import sqlite3

from runbell.base.disk import NO_ROOM
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.store.database import explain


class Fault(RunbellError):
    """A bug."""


def is_of_the_home(error: Exception) -> bool:
    """Whether every run and task would meet it."""
    return isinstance(error, sqlite3.Error) or (isinstance(error, OSError) and error.errno in NO_ROOM)


def explained_error(error: Exception, home: Home) -> RunbellError:
    if isinstance(error, RunbellError):
        return error
    if isinstance(error, sqlite3.Error):
        return explain(error, home.database)
    if isinstance(error, OSError):
        return RunbellError(f"{error.filename or 'A file could not be used'}: {error.strerror or error}.")
    return Fault(f"A fault in Runbell: {error!r}. Set RUNBELL_DEBUG=1 to see where.")
