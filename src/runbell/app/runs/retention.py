"""Keeping history and logs within their limits."""

import os
from contextlib import suppress

from runbell.app.context import App
from runbell.base.disk import has_room
from runbell.base.files import discard_tree
from runbell.store import activity, conversations, history, notices, starts, workers
from runbell.store.database import transaction
from runbell.store.history import Run

_RESERVE_BYTES = 512 * 1024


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
    _keep_reserve(app)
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
            discard_tree(entry.path)


def forget(app: App, finished: list[Run]) -> None:
    """A conversation with a reply under way stays."""
    with transaction(app.db):
        needed = conversations.under_way(app.db)
        finished = [run for run in finished if (run.conversation or run.id) not in needed]
        history.delete(app.db, finished)
    _remove_logs(app, finished)


def make_room_to_forget(app: App, finished: list[Run]) -> None:
    """Even removing rows takes room, so on a full disk their logs and the reserve go first."""
    if not has_room(app.home.root):
        _remove_logs(app, finished)
        app.home.reserve.unlink(missing_ok=True)
    if app.may_lag:
        app.reopen()


def _keep_reserve(app: App) -> None:
    with suppress(OSError), app.home.reserve.open("ab") as file:
        file.write(os.urandom(max(_RESERVE_BYTES - file.tell(), 0)))  # zeros might be compressed away


def _remove_logs(app: App, finished: list[Run]) -> None:
    for run in finished:
        if run.attempt:
            discard_tree(app.home.runs / run.folder_name)
