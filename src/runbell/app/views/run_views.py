"""Runs and their notices, as they are shown."""

import time

import msgspec

from runbell.app.context import App, View
from runbell.app.runs.reports import Goal
from runbell.app.views.run_record import RunRecord
from runbell.base.clock import iso
from runbell.base.vocabulary import Reason, Status, Trigger
from runbell.store import conversations, history, notices, task_rows, words
from runbell.store.history import Run


def take_in_results(app: App, now: float) -> None:
    if history.running(app.db):
        from runbell.app.runs.results import collect  # slow to load, and seldom needed

        collect(app, now)


def run_record(app: App, run: Run, *, with_texts: bool = False, search: str | None = None) -> RunRecord:
    moments = {
        "scheduled_at": run.scheduled_at,
        "last_scheduled_at": run.last_scheduled_at or run.scheduled_at,
        "not_before": held_until(app, run) or run.not_before if run.status == Status.PENDING else None,
        "started_at": run.started_at,
        "finished_at": run.finished_at,
    }
    # A column or a detail with a field's name is that field.
    fields = msgspec.structs.asdict(run) | {"worker": None} | run.facts
    fields |= {name: iso(moment, app.settings.zone) for name, moment in moments.items()}
    fields |= {name: msgspec.json.decode(fields[name] or "null") for name in ("usage", "denials", "notes")}
    fields |= {"attempts": run.attempt, "commit": run.commit_hash, "unread": bool(run.unread)}
    memory_diff = fields.pop("memory_diff", None)
    fields["waiting"] = conversations.is_waiting(app.db, run)
    fields["input"] = history.start_of_input(app.db, run.id) if run.trigger != Trigger.SCHEDULE else None
    if with_texts:
        fields["memory_diff"], fields["goal"] = memory_diff, _goal(app, task_rows.get(app.db, run.task))
        fields |= history.texts(app.db, run.id)._asdict()
        fields["notifications"] = [notice_view(app, notice) for notice in notices.of_run(app.db, run.id)]
    if search:
        texts = filter(None, (history.texts(app.db, run.id).output, run.error))
        fields["excerpt"] = words.excerpt(" ".join(texts), search)
    return msgspec.convert(fields, RunRecord)


def held_until(app: App, run: Run) -> float | None:
    if run.reason != Reason.USAGE_LIMIT or not (task := task_rows.task_of(app.db, run.task)):
        return None
    from runbell.app.agents.fallbacks import choose

    return choose(app, task, run, time.time()).held_until


def notice_view(app: App, notice: notices.Notice) -> View:
    facts = {
        name: getattr(notice, name)
        for name in ("task", "run_id", "kind", "service", "state", "attempts", "error")
    }
    return facts | {"created_at": iso(notice.created_at, app.settings.zone)}


def inbox_record(app: App, run: Run) -> RunRecord:
    """The last step of `continuously` comes with the report."""
    row = task_rows.get(app.db, run.task)
    is_last = row and row.parsed.continuous and run == history.latest_started(app.db, run.task)
    goal = _goal(app, row) if is_last else None
    return msgspec.structs.replace(
        run_record(app, run), output=history.texts(app.db, run.id).output, goal=goal
    )


def _goal(app: App, row: task_rows.TaskRow | None) -> Goal | None:
    from runbell.app.runs.goals import goal_of

    return goal_of(app, row) if row else None
