"""A fault in dealing with one run holds up that run alone, and its notes say so."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runbell.app.context import App
from runbell.app.faults import Fault, explained_error, is_of_the_home
from runbell.store import runs
from runbell.store.history import Run

_HELD_UP = "It was held up: "

log = logging.getLogger(__name__)


@contextmanager
def contained(app: App, run: Run) -> Iterator[None]:
    """The next round tries again."""
    try:
        yield
    except Exception as error:
        meets_all = is_of_the_home(error) or (isinstance(error, OSError) and _is_unusable(app.home.runs))
        if meets_all or (os.environ.get("RUNBELL_DEBUG") and not app.is_daemon):
            raise
        if not any(note.startswith(_HELD_UP) for note in run.note_list):
            cause = explained_error(error, app.home)
            runs.add_note(app.db, run, f"{_HELD_UP}{cause}".encode(errors="replace").decode())
            runs.put_in_inbox(app.db, run)
            log.error(
                "run %d is held up: %s", run.id, cause, exc_info=app.is_daemon and isinstance(cause, Fault)
            )


def _is_unusable(folder: Path) -> bool:
    """One that is only missing is made again."""
    return os.path.lexists(folder) and not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK))
