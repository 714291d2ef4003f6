"""Holding automatic runs and letting them go again: all tasks at once."""

from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.tasks import cursors
from runbell.app.tasks.pauses import WHY_WITHDRAWN, lift, lift_if_over
from runbell.store import global_pause, history, task_rows
from runbell.store.database import transaction


def pause_all(app: App, now: float, until: float | None) -> None:
    authority.admit(app, Action.PAUSE)
    with transaction(app.db):
        lift_if_over(app, now)
        earlier = global_pause.get(app.db)
        for row in task_rows.owed(app.db, now) if not earlier else ():
            cursors.write_off(app, row, now, WHY_WITHDRAWN)
            cursors.skip_ahead(row, now)
            task_rows.save(app.db, row)
        for run in history.pending(app.db):
            cursors.withdraw_pending(app, run.task, now, WHY_WITHDRAWN)
        global_pause.put(app.db, global_pause.Pause(earlier.since if earlier else now, until))


def still_going(app: App) -> list[history.Run]:
    """The runs that a pause does not hold."""
    return [*(run for run in history.pending(app.db) if run.forced), *history.running(app.db)]


def resume_all(app: App, now: float) -> bool:
    """False when nothing was paused."""
    authority.permit(app, Action.RESUME)
    with transaction(app.db):
        lift_if_over(app, now)
        if was_paused := bool(global_pause.get(app.db)):
            lift(app, now, now)
    return was_paused
