"""Keeping history and logs within their limits."""

import os
import shutil

from runbell.app.context import App
from runbell.store import activity, conversations, history, notices, starts, workers
from runbell.store.database import transaction
from runbell.store.history import Run


def prune_history(app: App, task: str) -> None:
    """A conversation goes whole, and not while it waits for an answer."""
    keep = app.settings.config.keep_runs
    if not (app.settings.may_prune and (old := history.beyond(app.db, task, keep))):
        return
    may_go = {run.id for run in old} - {run.id for run in conversations.waiting(app.db, task, keep)}

    def is_all_old(run: Run) -> bool:
        return run.id in may_go and all(turn.id in may_go for turn in conversations.turns(app.db, run))

    if going := list(filter(is_all_old, old)):
        forget(app, going)


def prune_logs(app: App, now: float) -> None:
    starts.prune(app.db, now=now)
    activity.prune(app.db, now=now)
    notices.prune(app.db, now=now)
    workers.prune(app.db, now=now)
    if not app.settings.may_prune or not app.home.runs.is_dir():
        return
    oldest_kept = now - app.settings.config.keep_logs_days * 86400
    old = [entry for entry in os.scandir(app.home.runs) if entry.stat().st_mtime < oldest_kept]
    unfinished = {run.folder_name for run in (*history.pending(app.db), *history.running(app.db))}
    unfinished |= {run.folder_name for run, _ in workers.awaited(app.db)}
    for entry in old:
        if entry.name not in unfinished:
            shutil.rmtree(entry.path, ignore_errors=True)


def forget(app: App, finished: list[Run]) -> None:
    """A conversation with a reply under way stays."""
    with transaction(app.db):
        needed = conversations.under_way(app.db)
        finished = [run for run in finished if (run.conversation or run.id) not in needed]
        history.delete(app.db, finished)
    for run in finished:
        if run.attempt:
            shutil.rmtree(app.home.runs / run.folder_name, ignore_errors=True)
