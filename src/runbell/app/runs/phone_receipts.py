"""Telling the linked phone what came of its answers, whatever the task's `notify` says."""

from runbell.app.context import App
from runbell.app.runs.announcements import post
from runbell.notify.addresses import PHONE
from runbell.store import history, notices, offers
from runbell.store.database import transaction
from runbell.store.history import Run
from runbell.task.parts import Notify

_ONLY_THE_PHONE = Notify((PHONE,))


def post_receipt(app: App, run: Run | None, text: str, now: float) -> None:
    task, title = (run.task, f"{run.task}, run {run.id}") if run else ("", "nothing was done")
    post(app, _ONLY_THE_PHONE, task, "receipt", title, text, now)


def post_outcomes(app: App, now: float) -> None:
    """Of the runs that it started, unless a notice has said as much."""
    for run_id in offers.ended_runs(app.db):
        with transaction(app.db):
            offers.stop_awaiting(app.db, run_id)
            told = {each.kind for each in notices.of_run(app.db, run_id) if each.service == PHONE}
            if (run := history.get(app.db, run_id)) and told <= {"recovery", "end"}:
                title = f"{run.task} {run.status}" + (f" ({run.reason})" if run.reason else "")
                answer = run.error or (history.texts(app.db, run.id).output or "").strip()
                body = f"{answer}\n\nMore: runbell show {run.id}".strip()
                post(app, _ONLY_THE_PHONE, run.task, "receipt", title, body, now, run.id)
