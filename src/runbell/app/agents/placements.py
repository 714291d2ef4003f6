"""Which worker gets a run, and why none does."""

import shlex
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from runbell.app import daemon_control
from runbell.app.context import App
from runbell.store import conversations, history, sessions, workers
from runbell.store.database import get_meta
from runbell.store.history import Run
from runbell.store.workers import Worker
from runbell.task.engines import SCRIPTS

if TYPE_CHECKING:
    from runbell.task.model import Task

FAULT_KEY = "cluster_fault"


class Placement(NamedTuple):
    worker: Worker | None
    waits: str = ""  # completes "It waits ..."
    fix: str | None = None  # none where waiting is all that it takes


def needs_bridge(app: App) -> bool:
    """With the address gone, runs that are still out must be given up on in time."""
    return bool(app.settings.config.cluster.address) or any(run.worker for run in history.running(app.db))


def cluster_fault(app: App) -> str | None:
    """Why the daemon cannot reach its workers."""
    is_in_use = app.settings.config.cluster.address and daemon_control.running_daemon(app.home)
    return get_meta(app.db, FAULT_KEY) if is_in_use else None


def full_labels(app: App, now: float) -> set[str]:
    """Those that have workers online, and no free slot among them."""
    online = [each for each in workers.listing(app.db) if each.is_online(now)]
    free = {label for each in online if each.busy < each.slots for label in each.labels}
    return {label for each in online for label in each.labels} - free


def edits_in_place(task: "Task") -> bool:
    """Whether an agent may change the files in its directory, so that runs there must take turns."""
    return task.engine not in SCRIPTS and task.rules.may_edit and task.deliver == "run" and not task.worktree


def writes_in(task: "Task", worker: Worker) -> str | None:
    return f"{worker.id}:{task.cwd}" if task.cwd and not task.repo and edits_in_place(task) else None


def overlap(one: str | None, other: str | None) -> bool:
    """Whether two runs write in the same directory, or one inside the other's."""
    if not one or not other:
        return False
    return PurePath(one).is_relative_to(other) or PurePath(other).is_relative_to(one)


def place(app: App, task: "Task", engine: str, now: float, run: Run | None = None) -> Placement:
    """The least loaded worker that can take it."""
    label = task.worker or ""
    if not app.settings.config.cluster.address:
        return Placement(None, "for a Temporal server", "Name one with `runbell config set cluster.address`.")
    labelled = [each for each in workers.listing(app.db) if label in each.labels]
    session = task.session_id or (task.session_name and sessions.get(app.db, engine, task.session_name))
    holder_id = workers.holder_of(app.db, session) if session else None
    fix = "Start that worker, or give up the session with `runbell reset NAME --session`."
    if run and run.reply_to:
        awaited = {each.id for each, _ in workers.awaited(app.db)} - {run.id}
        if going := next((turn for turn in conversations.turns(app.db, run) if turn.id in awaited), None):
            return Placement(None, f"for run {going.id}, which may still be going on its worker")
        holder_id, fix = conversations.worker_of(app.db, run), "Start that worker, or cancel the reply."
    if holder := next((each for each in labelled if each.id == holder_id), None):
        if not holder.is_online(now):
            return Placement(None, f"for the worker {holder.name}, which holds its session", fix)
        labelled = [holder]
    if not (online := [each for each in labelled if each.is_online(now)]):
        fix = f"Start one with `runbell worker --label {shlex.quote(label)}`."
        return Placement(None, f"for a worker with the label `{label}`, and none is online", fix)
    # An older one would pass over the keys that it does not know, and with them a restriction.
    if not (current := [each for each in online if not daemon_control.is_older(each.version)]):
        return Placement(None, f"for a `{label}` worker as new as this Runbell", f"Upgrade {online[0].name}.")
    able = [each for each in current if engine in each.agents] or current
    if not (free := [each for each in able if each.busy < each.slots]):
        return Placement(None, f"for a free slot on {', '.join(each.name for each in able)}")
    taken = {run.writes_in for run in history.running(app.db) if run.writes_in}
    if not (
        free := [each for each in free if not any(overlap(writes_in(task, each), other) for other in taken)]
    ):
        return Placement(None, "for another run in the same directory on its worker to end")
    return Placement(min(free, key=lambda each: each.busy / each.slots))
