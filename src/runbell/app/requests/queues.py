"""Events that people give by hand, and clearing a task's queue."""

from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.runs import triggers
from runbell.app.tasks import index
from runbell.base import doorbell
from runbell.base.errors import BadInput
from runbell.store import history, runs
from runbell.store.database import transaction
from runbell.store.history import Input


def given_by_hand(text: str | None, event: str | None) -> Input | None:
    """None when there is neither, which asks for a plain run."""
    if text is None and event is None:
        return None
    given = Input(text or "", "an event given by hand", event=event or "")
    if fault := triggers.fault_in(given):
        raise BadInput(fault)
    return given


def clear(app: App, name: str, now: float) -> list[int]:
    """Cancel what waits in its queue, and return the ids. A run that has started goes on."""
    rows = index.find_rows(app, name, now, vanished=True)
    authority.admit(app, Action.CANCEL, name)
    with transaction(app.db):
        waiting = [run for row in rows for run in history.queue_of(app.db, row.name)]
        for run in waiting:
            runs.cancel_pending(app.db, run, now=now)
    doorbell.ring(app.home.doorbell)
    return [run.id for run in waiting]
