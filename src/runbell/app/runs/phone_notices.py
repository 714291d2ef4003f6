"""A notice as the linked phone gets it: with a button for each thing that makes sense for its run."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum, auto

from runbell.app.context import App
from runbell.app.runs.changes import details_of, sound_changes_of
from runbell.app.runs.replying import why_no_reply
from runbell.base.environment import read_env_file
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.base.vocabulary import GOOD, Reason, State
from runbell.notify.network import use_network_of
from runbell.notify.phones.link import read_link
from runbell.notify.phones.protocol import Phone
from runbell.notify.phones.services import phone_of
from runbell.run.inputs.secrets import HIDDEN
from runbell.store import conversations, history, offers, task_rows
from runbell.store.database import transaction
from runbell.store.history import Run
from runbell.store.notices import Notice
from runbell.store.offers import Offer

OFFER_DAYS = 3
OPEN_TOPIC = "anyone can read this topic, and so press its buttons"


class Choice(StrEnum):
    ALLOW = auto()
    REFUSE = auto()
    PULL_REQUEST = auto()
    RUN_AGAIN = auto()
    PAUSE = auto()
    REPLY = auto()  # typed


_LABELS = {
    Choice.ALLOW: "Allow",
    Choice.REFUSE: "Refuse",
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
    shown = (run.key, run.status, run.commit_hash, details_of(run).asks)
    return hashlib.sha256(repr(shown).encode()).hexdigest()


def send_with_buttons(app: App, notice: Notice, now: float) -> None:
    phone = linked_phone(app.home)
    run = history.get(app.db, notice.run_id) if notice.run_id else None
    if not run or run.finished_at is None:
        phone.send(notice.title, notice.body)
        return
    body, choices = notice.body, list(_choices(app, run))
    if Choice.ALLOW in choices and (why := _why_not_allowed(phone, run, body)):
        choices.remove(Choice.ALLOW)
        body = f"To allow this, use the terminal or the dashboard: {why}.\n\n{body}"
    tokens = {choice: f"{choice}-{secrets.token_hex(16)}" for choice in choices}
    buttons = {_LABELS[choice]: token for choice, token in tokens.items()}
    takes_reply = not why_no_reply(app, run)
    sent = phone.send(notice.title, body, buttons, takes_reply)
    if takes_reply:
        tokens[Choice.REPLY] = sent.reply_token
    with transaction(app.db):
        if history.get(app.db, run.id):
            for choice, token in tokens.items():
                offers.add(app.db, Offer(token, choice, run.id, digest_of(run), now + OFFER_DAYS * 86400))


def _choices(app: App, run: Run) -> Iterator[Choice]:
    """Three at most, which is all that ntfy shows."""
    details, row = details_of(run), task_rows.get(app.db, run.task)
    if run.status in GOOD and not details.pull_request:
        with suppress(RunbellError):
            if sound_changes_of(run).origin.remote:
                yield Choice.PULL_REQUEST
    if not row or not row.parsed.present:
        return
    if details.asks and conversations.is_waiting(app.db, run):
        yield from (Choice.ALLOW, Choice.REFUSE)
    elif run.reason != Reason.QUESTION and not run.reply_to:  # there, "again" could mean the reply
        yield Choice.RUN_AGAIN
    if row.state == State.ACTIVE:
        yield Choice.PAUSE


def _why_not_allowed(phone: Phone, run: Run, body: str) -> str | None:
    start = body.encode()[: phone.bytes_in_view]
    if not all(command.encode() in start and HIDDEN not in command for command in details_of(run).asks):
        return "the command cannot be shown whole here"
    return None if phone.is_private() else OPEN_TOPIC
