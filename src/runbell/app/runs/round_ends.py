"""The end of a round over a task's directories: one notice sums it up, and followers get every answer."""

from collections import Counter

from runbell.app.context import App
from runbell.app.runs.announcements import LONGEST_BODY, post, recipients
from runbell.app.runs.followers import follow_round
from runbell.base.paragraphs import joined_within
from runbell.base.vocabulary import GOOD, Reason
from runbell.store import history, round_runs, task_rows
from runbell.store.database import transaction
from runbell.store.history import Run
from runbell.store.round_runs import Held, Round
from runbell.task.parts import Notify

# These can last for days, and news of the other directories must not.
_LONG_WAITS = {Reason.USAGE_LIMIT, Reason.WORKER, Reason.EDITOR, Reason.MISSED, Reason.PAUSED}
_LONG_WAITS |= {Reason.BLOCKED, Reason.WINDOW, Reason.DAILY_LIMIT, Reason.BUDGET}
_WORST_FIRST = ("pause", "failure", "block", "recovery", "success")


def end_rounds(app: App, now: float) -> None:
    """For those whose last run never started, since it was skipped or cancelled."""
    for this in round_runs.rounds(app.db):
        waits = round_runs.waits(app.db, this)
        if not waits or (_LONG_WAITS.issuperset(waits) and round_runs.held(app.db, this)):
            with transaction(app.db):
                end_if_over(app, this, now)


def end_if_over(app: App, this: Round, now: float) -> None:
    """In the caller's transaction, so that it happens once."""
    waits = round_runs.waits(app.db, this)
    if not _LONG_WAITS.issuperset(waits):
        return
    found = (history.get(app.db, run_id) for run_id in round_runs.run_ids(app.db, this))
    if not (ended := sorted(filter(None, found), key=lambda run: run.task)):
        return
    plan = recipients(app, task_rows.get(app.db, ended[0].task))
    if held := round_runs.held(app.db, this):
        _announce(app, plan, this, ended, held, len(waits), now)
        round_runs.release(app.db, this)
    if not waits:
        round_runs.remove(app.db, this)
        follow_round(app, this.task, ended, now)
        if plan.ping and all(run.status in GOOD for run in ended):
            post(app, Notify((plan.ping,)), this.task, "ping", "ping", "", now)


def _announce(
    app: App, plan: Notify, this: Round, ended: list[Run], held: list[Held], waiting: int, now: float
) -> None:
    worst, *_ = held = sorted(held, key=lambda each: _WORST_FIRST.index(each.kind))
    if len(ended) == 1 and not waiting:
        post(app, plan, this.task, worst.kind, worst.title, worst.body, now, worst.run_id)
        return
    counts = Counter(str(run.status) for run in ended) + Counter(waiting=waiting)
    title = f"{this.task}: " + ", ".join(f"{count} {status}" for status, count in counts.most_common())
    body = joined_within([f"{each.title}\n{each.body}".strip() for each in held], LONGEST_BODY)
    post(app, plan, this.task, worst.kind, title, body, now)
