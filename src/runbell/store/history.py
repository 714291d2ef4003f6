"""Reading runs, and removing finished ones."""

from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from runbell.base.vocabulary import Reason, Status, Trigger
from runbell.store.database import Database, first_value, to_json
from runbell.store.words import as_query

if TYPE_CHECKING:
    from runbell.engines.events import Usage

EVENTS = (Trigger.WEBHOOK, Trigger.AFTER, Trigger.WATCH)


class Run(msgspec.Struct, frozen=True):
    id: int
    key: str  # random: ids repeat when a database is restored or replaced, and run folders must not
    task: str
    status: Status
    reason: Reason | None
    trigger: Trigger
    count: int
    scheduled_at: float
    last_scheduled_at: float | None
    not_before: float | None
    forced: bool
    attempt: int
    cancel_requested: bool
    started_at: float | None
    finished_at: float | None
    engine: str | None
    model: str | None
    session_name: str | None
    session_id: str | None
    writes_in: str | None
    usage: str | None
    denials: str
    notes: str
    details: str
    unread: bool
    branch: str | None
    commit_hash: str | None
    error: str | None
    choice: int = 0  # of the task and its fallbacks, the one that this attempt uses
    passed_over: int = 0  # a bit for each that turned out not to work
    worker: str | None = None
    queued: bool = False  # while pending it keeps its place in the task's queue, whatever holds it back
    reply_to: int | None = None
    conversation: int | None = None  # of a reply, the id of the first turn

    @property
    def note_list(self) -> list[str]:
        return msgspec.json.decode(self.notes, type=list[str])

    @property
    def facts(self) -> dict[str, Any]:
        """The `Details` of its result."""
        return msgspec.json.decode(self.details, type=dict[str, Any])

    @property
    def is_tried_event(self) -> bool:
        """From `run --input`."""
        return bool(self.queued) and self.trigger == Trigger.MANUAL

    @property
    def is_waiting_event(self) -> bool:
        """In its task's queue, and not asked for by hand."""
        return bool(self.queued) and self.status == Status.PENDING and self.trigger in EVENTS

    @property
    def used(self) -> "Usage | None":
        from runbell.engines.events import Usage

        return msgspec.json.decode(self.usage, type=Usage) if self.usage else None

    @property
    def folder_name(self) -> str:
        return f"{self.id}-{self.key}"


class Texts(NamedTuple):
    prompt: str | None = None
    output: str | None = None


_COLUMNS = ", ".join(Run.__struct_fields__)
_UNQUEUED = "INDEXED BY runs_pending WHERE status = 'pending' AND NOT queued"
_QUEUED = "INDEXED BY runs_queued WHERE status = 'pending' AND queued"
_NOT_IN_QUEUE = "NOT (queued AND status = 'pending')"
_FROM_QUEUE = "INDEXED BY runs_from_queue WHERE queued AND NOT forced AND started_at NOT NULL"
_ENDED = "INDEXED BY runs_by_end WHERE attempt > 0 AND finished_at NOT NULL"


def _select(db: Database, rest: str, *values: Any) -> list[Run]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM runs {rest}", values)
    return [
        Run(run_id, key, task, Status(status), reason and Reason(reason), Trigger(trigger), *others)
        for run_id, key, task, status, reason, trigger, *others in rows
    ]


def _first(db: Database, rest: str, *values: Any) -> Run | None:
    return next(iter(_select(db, f"{rest} LIMIT 1", *values)), None)


def _last_to_start(db: Database, index: str, task: str, condition: str) -> Run | None:
    """Runs start in the order of their ids, except that others overtake those in the queue."""
    rest = f"task = ? AND {condition} ORDER BY id DESC"
    newest = _first(db, f"INDEXED BY {index} WHERE {rest}", task)
    overtaken = newest and _first(db, f"{_FROM_QUEUE} AND {rest}", task)
    return max(filter(None, (newest, overtaken)), key=lambda run: run.started_at or 0, default=None)


def get(db: Database, run_id: int) -> Run | None:
    return _first(db, "WHERE id = ?", run_id)


def before(db: Database, run: Run) -> Run | None:
    return _first(db, "WHERE task = ? AND id < ? ORDER BY id DESC", run.task, run.id)


def latest(db: Database, task: str) -> Run | None:
    """Events that wait in its queue count only if it has had nothing else."""
    newest = _first(db, "WHERE task = ? ORDER BY id DESC", task)
    if newest and newest.is_waiting_event:
        newest = _first(db, f"WHERE task = ? AND {_NOT_IN_QUEUE} ORDER BY id DESC", task)
    overtaken = (
        newest and newest.finished_at and _first(db, f"{_FROM_QUEUE} AND task = ? ORDER BY id DESC", task)
    )
    if newest and overtaken and (overtaken.started_at or 0) > (newest.started_at or newest.finished_at or 0):
        return overtaken
    return newest or first_in_queue(db, task)


def latest_started(db: Database, task: str) -> Run | None:
    return _last_to_start(db, "runs_by_task", task, "started_at NOT NULL")


def latest_completed(db: Database, task: str) -> Run | None:
    """Not a reply, which would hide from the next run what has happened since the last."""
    return _last_to_start(db, "runs_by_task", task, "status = 'completed' AND reply_to IS NULL")


def latest_good_step(db: Database, task: str) -> Run | None:
    condition = "branch NOT NULL AND commit_hash NOT NULL AND json_extract(details, '$.step.is_good')"
    return _last_to_start(db, "runs_with_branch", task, condition)


def steps_since(db: Database, task: str, moment: float, limit: int = -1) -> list[Run]:
    """Those that were started, newest first."""
    condition = "task = ? AND scheduled_at >= ? AND started_at NOT NULL AND finished_at NOT NULL"
    return _select(
        db, f"INDEXED BY runs_by_task WHERE {condition} ORDER BY id DESC LIMIT ?", task, moment, limit
    )


def latest_queued(db: Database, task: str) -> Run | None:
    condition = "status IN ('delivered', 'unknown') AND session_id NOT NULL"
    return _last_to_start(db, "runs_by_task", task, condition)


def signed_out(db: Database, engine: str) -> Run | None:
    """The engine's last run here, if it lacked a login. Looks only at recent runs, so it costs little."""
    recent = f"id IN (SELECT id FROM runs {_ENDED} ORDER BY finished_at DESC LIMIT 1000)"
    telling = "engine = ? AND worker IS NULL AND (+status = 'completed' OR reason = 'auth')"
    last = _first(db, f"WHERE {recent} AND {telling} ORDER BY finished_at DESC, id DESC", engine)
    return last if last and last.reason == Reason.AUTH else None


def latest_with_changes(db: Database, task: str) -> Run | None:
    return _last_to_start(db, "runs_with_branch", task, "branch NOT NULL AND commit_hash NOT NULL")


def latest_on_branch(db: Database, branch: str, *, before: int) -> Run | None:
    return _first(db, "WHERE branch = ? AND id < ? ORDER BY id DESC", branch, before)


def pending(db: Database) -> list[Run]:
    """Oldest slot first. A queue's length costs nothing: only its first forced and unforced runs are here."""
    found, task = _select(db, _UNQUEUED), ""
    while first := _first(db, f"{_QUEUED} AND task > ? ORDER BY task, forced DESC, id", task):
        task = first.task
        behind = first.forced and _first(db, f"{_QUEUED} AND task = ? AND forced = 0 ORDER BY id", task)
        found += [first, behind] if behind else [first]
    return sorted(found, key=lambda run: (run.scheduled_at, run.id))


def queue_of(db: Database, task: str) -> list[Run]:
    """Oldest first."""
    return _select(db, f"{_QUEUED} AND task = ? ORDER BY id", task)


def queued_ids(db: Database) -> set[int]:
    return {run_id for (run_id,) in db.execute(f"SELECT id FROM runs {_QUEUED}")}


def count_ahead(db: Database, run: Run) -> int:
    """The older runs in its queue. What a person asked for waits only for more of that kind."""
    query = f"SELECT count(*) FROM runs {_QUEUED} AND task = ? AND forced >= ? AND id < ?"
    return first_value(db, query, run.task, run.forced, run.id) or 0


def first_in_queue(db: Database, task: str) -> Run | None:
    return _first(db, f"{_QUEUED} AND task = ? ORDER BY forced DESC, id", task)


def queue_length(db: Database, task: str) -> int:
    return first_value(db, f"SELECT count(*) FROM runs {_QUEUED} AND task = ?", task) or 0


def queue_lengths(db: Database) -> dict[str, int]:
    return dict(db.execute(f"SELECT task, count(*) FROM runs {_QUEUED} GROUP BY task"))


def running(db: Database) -> list[Run]:
    return _select(db, "INDEXED BY runs_running WHERE status = 'running' ORDER BY id")


def count_running_here(db: Database) -> int:
    """Those on workers take no room on this machine."""
    query = "SELECT count(*) FROM runs INDEXED BY runs_running WHERE status = 'running' AND worker IS NULL"
    return int(db.execute(query).fetchone()[0])


def at_work_between(db: Database, began: float, ended: float) -> list[Run]:
    overlapping = f"{_ENDED} AND finished_at > ? AND started_at < ? ORDER BY +id"
    return [*_select(db, overlapping, began, ended), *running(db)]


def attempted(db: Database, task: str, limit: int) -> list[Run]:
    """Newest first, without the queue or anything else that never began."""
    return _select(db, "WHERE task = ? AND attempt > 0 ORDER BY id DESC LIMIT ?", task, limit)


def ended_since(db: Database, task: str, moment: float) -> list[Run]:
    return _select(db, "WHERE task = ? AND finished_at >= ?", task, moment)


def unread(db: Database, limit: int = -1, task: str | None = None, before_id: int = 0) -> list[Run]:
    """Newest first."""
    condition, values = Filter(task).condition
    rest = f"INDEXED BY runs_unread WHERE unread AND {condition} AND id < ? ORDER BY id DESC LIMIT ?"
    return _select(db, rest, *values, before_id or 2**62, limit)


def outcomes(db: Database, task: str, limit: int) -> list[str]:
    """The latest statuses, oldest first."""
    query = f"SELECT status FROM runs WHERE task = ? AND {_NOT_IN_QUEUE} ORDER BY id DESC LIMIT ?"
    rows = db.execute(query, (task, limit))
    return [status for (status,) in rows][::-1]


def count_unread(db: Database, most: int = 1000, task: str | None = None) -> int:
    condition, values = Filter(task).condition
    chosen = f"SELECT 1 FROM runs INDEXED BY runs_unread WHERE unread AND {condition} LIMIT ?"
    return first_value(db, f"SELECT count(*) FROM ({chosen})", *values, most) or 0


def started_before(db: Database, run: Run) -> Run | None:
    return _first(db, "WHERE task = ? AND id < ? AND started_at NOT NULL ORDER BY id DESC", run.task, run.id)


def pending_of(db: Database, task: str) -> Run | None:
    """The one that is not queued."""
    return _first(db, f"{_UNQUEUED} AND task = ?", task)


def running_of(db: Database, task: str) -> Run | None:
    return _first(db, "INDEXED BY runs_running WHERE status = 'running' AND task = ?", task)


def unfinished_of(db: Database, task: str) -> Run | None:
    return running_of(db, task) or pending_of(db, task) or first_in_queue(db, task)


def recent(db: Database, task: str | None, limit: int) -> list[Run]:
    """Newest first. A file's name takes in the tasks that its `cwd` list makes."""
    return page(db, Filter(task), limit)


class Filter(NamedTuple):
    task: str | None = None
    status: str | None = None
    trigger: str | None = None
    words: str | None = None  # in its answer or error
    name_part: str | None = None  # of its task's name; ASCII letters match in either case

    def takes_task(self, name: str) -> bool:
        is_named = not self.task or self.task in (name, name.partition("@")[0])
        return is_named and (self.name_part or "").encode().lower() in name.encode().lower()

    @property
    def condition(self) -> tuple[str, list[Any]]:
        # Saying that it is not the schedule lets SQLite use the partial index of other triggers.
        of_events = "" if self.trigger == Trigger.SCHEDULE else " AND trigger != 'schedule'"
        # "A" is the character after "@".
        tests = {
            "(task = ? OR (task > ? || '@' AND task < ? || 'A'))": [self.task] * 3,
            "instr(lower(task), lower(?))": [self.name_part],
            "status = ?": [self.status],
            f"trigger = ?{of_events}": [self.trigger],
            "id IN (SELECT rowid FROM run_words(?))": [
                self.words and self.words.strip() and as_query(self.words)
            ],
        }
        used = {test: values for test, values in tests.items() if values[0]}
        return " AND ".join(used) or "1", [value for values in used.values() for value in values]


def page(db: Database, chosen: Filter, limit: int, before_id: int | None = None) -> list[Run]:
    """Newest first. By id and not by offset, so that a page costs the same however long the history is."""
    condition, values = chosen.condition
    if values and chosen == Filter(words=chosen.words):  # the index can then stop when it has found enough
        condition = "id IN (SELECT rowid FROM run_words(?) WHERE rowid < ? ORDER BY rowid DESC LIMIT ?)"
        values = [*values, before_id or 2**62, limit]
    # Left to itself, SQLite walks the whole history in order of id to find one task's runs.
    index = "INDEXED BY runs_by_task" if chosen.task and not _has_parts(db, chosen.task) else ""
    if index:
        condition, values = f"task = ? AND {condition}", [chosen.task, *values]
    order = "+id" if chosen.task and not index else "id"
    rest = f"{index} WHERE {condition} AND {order} < ? ORDER BY {order} DESC LIMIT ?"
    return _select(db, rest, *values, before_id or 2**62, limit)


def _has_parts(db: Database, task: str) -> bool:
    return bool(_first(db, "WHERE task > ? || '@' AND task < ? || 'A'", task, task))


def count(db: Database, chosen: Filter) -> int:
    condition, values = chosen.condition
    return int(db.execute(f"SELECT count(*) FROM runs WHERE {condition}", values).fetchone()[0])


def count_clearable(db: Database, chosen: Filter, most: int) -> int:
    condition, values = chosen.condition
    is_free = "finished_at NOT NULL AND branch IS NULL AND commit_hash IS NULL"
    clearable = f"SELECT 1 FROM runs WHERE {condition} AND {is_free} LIMIT ?"
    return first_value(db, f"SELECT count(*) FROM ({clearable})", *values, most) or 0


def after(db: Database, run_id: int) -> list[Run]:
    return _select(db, "WHERE id > ? ORDER BY id", run_id)


def headline_runs(db: Database, names: list[str] | None = None) -> dict[str, Run]:
    """For each of these tasks or of all, the run that is under way, or else its latest."""
    chosen = "tasks" if names is None else "(SELECT value AS name FROM json_each(?))"
    values = () if names is None else (to_json(names),)
    newest = _select(
        db, f"WHERE id IN (SELECT (SELECT max(id) FROM runs WHERE task = name) FROM {chosen})", *values
    )
    return {run.task: run for run in (*newest, *pending(db), *running(db))}


def texts(db: Database, run_id: int) -> Texts:
    row = db.execute("SELECT prompt, output FROM run_texts WHERE run_id = ?", (run_id,)).fetchone()
    return Texts(*row or ())


class Input(NamedTuple):
    text: str = ""
    origin: str = ""
    has_passed: bool = False  # its `only_if`, in an earlier attempt
    event: str = ""  # what its sender calls it


def input_of(db: Database, run_id: int) -> Input:
    query = "SELECT text, origin, has_passed, event FROM run_inputs WHERE run_id = ?"
    return Input(*db.execute(query, (run_id,)).fetchone() or ())


def start_of_input(db: Database, run_id: int) -> str | None:
    return first_value(db, "SELECT substr(text, 1, 200) FROM run_inputs WHERE run_id = ?", run_id)


def with_trigger_key(db: Database, key: str) -> Run | None:
    return _first(db, "WHERE trigger_key = ?", key)


def beyond(db: Database, task: str, keep: int) -> list[Run]:
    """The finished runs past a task's newest `keep`. One with a branch or a commit stays.

    A queue's events are counted apart, or what overtook one would push it out as soon as it ended.
    So are those dropped from it, or clearing a queue would clear the history.
    """
    is_event = "queued AND NOT forced AND trigger != 'schedule'"
    kinds = (f"NOT ({is_event})", f"{is_event} AND attempt > 0", f"{is_event} AND attempt = 0")
    older = (
        f"SELECT id FROM runs WHERE task = ? AND {_NOT_IN_QUEUE} AND {{}} ORDER BY id DESC LIMIT -1 OFFSET ?"
    )
    rest = f"WHERE id IN ({older}) AND finished_at NOT NULL AND coalesce(branch, commit_hash) IS NULL"
    return [run for kind in kinds for run in _select(db, rest.format(kind), task, keep)]


def delete(db: Database, runs: list[Run]) -> None:
    db.executemany("DELETE FROM runs WHERE id = ? AND finished_at NOT NULL", [(run.id,) for run in runs])


def rename(db: Database, old: str, new: str) -> None:
    db.execute("UPDATE runs SET task = ? WHERE task = ?", (new, old))
    db.execute("UPDATE starts SET task = ? WHERE task = ?", (new, old))
    db.execute("UPDATE OR IGNORE activity SET task = ? WHERE task = ?", (new, old))
