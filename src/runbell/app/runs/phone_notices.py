"""A notice as the linked phone gets it: with a button for each thing that makes sense for its run."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum

from runbell.app.context import App
from runbell.app.runs.changes import details_of, sound_changes_of
from runbell.base.environment import read_env_file
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.base.vocabulary import GOOD, State
from runbell.notify.network import use_network_of
from runbell.notify.phones.link import read_link
from runbell.notify.phones.protocol import Phone
from runbell.notify.phones.services import phone_of
from runbell.store import history, offers, task_rows
from runbell.store.database import transaction
from runbell.store.history import Run
from runbell.store.notices import Notice

OFFER_DAYS = 3


class Choice(StrEnum):
    PULL_REQUEST = "pull_request"
    RUN_AGAIN = "run_again"
    PAUSE = "pause"


_LABELS = {
    Choice.PULL_REQUEST: "Open pull request",
    Choice.RUN_AGAIN: "Run again",
    Choice.PAUSE: "Pause task",
}


def linked_phone(home: Home) -> Phone:
    if not (link := read_link(home)):
        raise RunbellError("No phone is linked. Use `runbell notify link`.")
    use_network_of(read_env_file(home.env))
    return phone_of(link)


def digest_of(run: Run) -> str:
    """Of all that a choice depends on. A run that was lost can still get another end."""
    return hashlib.sha256(repr((run.key, run.status, run.commit_hash)).encode()).hexdigest()


def send_with_buttons(app: App, notice: Notice, now: float) -> None:
    phone = linked_phone(app.home)
    run = history.get(app.db, notice.run_id) if notice.run_id else None
    if not run or run.finished_at is None:
        phone.send(notice.title, notice.body)
        return
    tokens = {choice: f"{choice}-{secrets.token_hex(16)}" for choice in _choices(app, run)}
    phone.send(notice.title, notice.body, {_LABELS[choice]: token for choice, token in tokens.items()})
    with transaction(app.db):
        for choice, token in tokens.items() if history.get(app.db, run.id) else ():
            offers.add(app.db, offers.Offer(token, choice, run.id, digest_of(run), now + OFFER_DAYS * 86400))


def _choices(app: App, run: Run) -> Iterator[Choice]:
    """Three at most, which is all that ntfy shows."""
    if run.status in GOOD and not details_of(run).pull_request:
        with suppress(RunbellError):
            if sound_changes_of(run).origin.remote:
                yield Choice.PULL_REQUEST
    row = task_rows.get(app.db, run.task)
    if row and row.parsed.present:
        yield Choice.RUN_AGAIN
        if row.state == State.ACTIVE:
            yield Choice.PAUSE
