"""Doing what the linked phone asked for, and telling it what came of that."""

import shlex

from runbell.app.context import App
from runbell.app.edits import task_edits
from runbell.app.requests import merges, replies, run_control
from runbell.app.requests.replies import Decision
from runbell.app.runs.phone_notices import OFFER_DAYS, OPEN_TOPIC, Choice, digest_of, linked_phone
from runbell.app.runs.phone_receipts import post_receipt
from runbell.base import doorbell
from runbell.base.errors import RunbellError
from runbell.notify.phones.protocol import Answer
from runbell.store import conversations, history, offers
from runbell.store.database import transaction
from runbell.store.history import Run
from runbell.store.offers import Offer
from runbell.task.names import TaskName

_EXPIRED = f"That cannot be answered. A run's notice can, for {OFFER_DAYS} days and while the run is kept."
_NO_NOTICE = "Press a button under a notice, or reply to one of an agent's run with text."
# These would reach turns of the conversation that the notice did not show.
_FOR_THE_LATEST_TURN = (Choice.ALLOW, Choice.REFUSE, Choice.REPLY, Choice.PULL_REQUEST)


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
    if offer.choice in _FOR_THE_LATEST_TURN and (later := _later_turn(app, run)):
        raise RunbellError(f"Run {run.id} has had its answer, in run {later.id}. Go on from that one.")
    # First, so that not even a crash lets it work twice.
    if not offers.set_used(app.db, offer, True):
        raise RunbellError("That has been used, and works only once.")
    try:
        return _do(app, Choice(offer.choice), run, answer.text, now)
    except RunbellError:
        offers.set_used(app.db, offer, False)
        raise


def _later_turn(app: App, run: Run) -> Run | None:
    return next((turn for turn in reversed(conversations.standing(app.db, run)) if turn.id > run.id), None)


def _do(app: App, choice: Choice, run: Run, text: str, now: float) -> tuple[str, Run | None]:
    """Returns what to tell the person, and any run that follows."""
    match choice:
        case Choice.ALLOW:
            if not linked_phone(app.home).is_private():  # it was when the notice was sent
                raise RunbellError(f"{OPEN_TOPIC}. Use: runbell reply {run.id} --allow")
            turn = replies.reply(app, run, now, decision=Decision.ALLOW)
            return f"Allowed once. It goes on as run {turn.id}.", turn
        case Choice.REFUSE:
            turn = replies.reply(app, run, now, decision=Decision.DENY)
            return f"Refused. It goes on without that, as run {turn.id}.", turn
        case Choice.REPLY:
            turn = replies.reply(app, run, now, text=text)
            return f"It goes on with your reply, as run {turn.id}.", turn
        case Choice.RUN_AGAIN:
            again = run_control.run_again(app, run, now)
            return f"It runs again, as run {again.id}.", again
        case Choice.PULL_REQUEST:
            url, remarks = merges.propose(app, run, is_draft=False)
            return "\n".join([f"The pull request of run {run.id}: {url}", *remarks]), None
        case Choice.PAUSE:
            name = TaskName.of(run.task).base
            task_edits.set_enabled(app, name, False, now)
            return f"It is disabled until: runbell enable {shlex.quote(name)}", None
