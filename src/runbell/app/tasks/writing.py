"""Writing a task's file, and what Runbell knows of its own writing that the file cannot say."""

import msgspec

from runbell.app.context import App
from runbell.base.files import write_atomically
from runbell.store.database import get_meta, set_meta, to_json
from runbell.task.dialect import Timer


class Intent(msgspec.Struct):
    """Stored before the file is written, so that a crash between the two cannot lose it."""

    digest: str  # of the text that it goes with
    is_by_agent: bool
    timer: Timer | None = None


def write(app: App, file: str, text: str) -> None:
    path = app.home.tasks / file
    if is_shared := path.parent != app.home.tasks:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode(), mode=0o666 if is_shared else 0o600)


def set_intent(app: App, file: str, intent: Intent | None) -> None:
    set_meta(app.db, f"writing:{file}", to_json(intent) if intent else None)


def intent_of(app: App, file: str, digest: str) -> Intent | None:
    stored = get_meta(app.db, f"writing:{file}")
    intent = msgspec.json.decode(stored, type=Intent) if stored else None
    return intent if intent and intent.digest == digest else None
