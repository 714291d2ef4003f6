"""Doing what the linked phone asked for, and telling it what came of that."""

import shlex

from runbell.app.context import App
from runbell.app.edits import task_edits
from runbell.app.requests import merges, run_control
from runbell.app.runs.phone_notices import OFFER_DAYS, Choice, digest_of, linked_phone
from runbell.app.runs.phone_receipts import post_receipt
from runbell.base import doorbell
from runbell.base.errors import RunbellError
from runbell.notify.phones.protocol import Answer
from runbell.store import history, offers
from runbell.store.database import transaction
from runbell.store.history import Run
from runbell.store.offers import Offer
from runbell.task.names import TaskName

_EXPIRED = f"That notice can no longer be answered. One lasts {OFFER_DAYS} days, and while its run is kept."
_NO_NOTICE = "Press a button under a notice, or reply to one with text."


def act_on_next(app: App, now: float) -> bool:
    """False when no answer waited."""
    if not (answer := offers.next_answer(app.db)):
        return False
    offer = offers.get(app.db, answer.token)
    run = history.get(app.db, offer.run_id) if offer else None
    try:
        said, started = (
            _take(app, offer, run, answer, now) if offer and run else (_unknown(app, answer), None)
        )
    except RunbellError as error:
        said, started = f"Not done: {error}", None
    with transaction(app.db):
        offers.settle(app.db, answer, started.id if started else None)
        if said:
            post_receipt(app, run, said, now)
    doorbell.ring(app.home.doorbell)
    return True


def _unknown(app: App, answer: Answer) -> str:
    return "" if linked_phone(app.home).is_shared else _EXPIRED if answer.token else _NO_NOTICE


def _take(app: App, offer: Offer, run: Run, answer: Answer, now: float) -> tuple[str, Run | None]:
    if answer.sent_at > offer.expires_at:
        raise RunbellError(_EXPIRED)
    if digest_of(run) != offer.shown:
        raise RunbellError(f"Run {run.id} has changed since that notice. See `runbell show {run.id}`.")
    # First, so that not even a crash lets it work twice.
    if not offers.set_used(app.db, offer, True):
        raise RunbellError("That has been used, and works only once.")
    try:
        return _do(app, Choice(offer.choice), run, now)
    except RunbellError:
        offers.set_used(app.db, offer, False)
        raise


def _do(app: App, choice: Choice, run: Run, now: float) -> tuple[str, Run | None]:
    """Returns what to tell the person, and any run that follows."""
    match choice:
        case Choice.RUN_AGAIN:
            again = run_control.run_now(app, run.task, now)
            return f"It runs again, as run {again.id}.", again
        case Choice.PULL_REQUEST:
            url, remarks = merges.propose(app, run, is_draft=False)
            return "\n".join([f"The pull request of run {run.id}: {url}", *remarks]), None
        case Choice.PAUSE:
            name = TaskName.of(run.task).base
            task_edits.set_enabled(app, name, False, now)
            return f"It is disabled until: runbell enable {shlex.quote(name)}", None
