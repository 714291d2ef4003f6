"""A run's changes of state. Each names the state it expects, and returns False if it has been left."""

import os
from typing import TYPE_CHECKING, Any

from runbell.base.vocabulary import BY_HAND, Reason, Status, Trigger
from runbell.store import history, words
from runbell.store.database import Database, to_json, transaction
from runbell.store.history import Run

if TYPE_CHECKING:
    from runbell.run.spec import Result


def add_pending(
    db: Database,
    task: str,
    *,
    trigger: Trigger,
    scheduled_at: float,
    not_before: float,
    reason: Reason | None = None,
    trigger_key: str | None = None,
    queued: bool = False,
) -> int | None:
    """None when `trigger_key` has had its run, or for a second pending run that is not `queued`."""
    key, is_forced = os.urandom(4).hex(), trigger in BY_HAND
    cursor = db.execute(
        """
        INSERT OR IGNORE INTO runs
            (key, task, status, reason, trigger, trigger_key, scheduled_at, not_before, forced, queued)
        VALUES (?, ?, 'pending', ?, ?, ?, ?, ?, ?, ?)
        """,
        (key, task, reason, trigger, trigger_key, scheduled_at, not_before, is_forced, queued),
    )
    return cursor.lastrowid if cursor.rowcount else None


def add_skipped(
    db: Database,
    task: str,
    reason: Reason,
    *,
    first: float,
    last: float,
    count: int,
    now: float,
    note: str | None = None,
    trigger: Trigger = Trigger.SCHEDULE,
) -> None:
    cursor = db.execute(
        """
        INSERT INTO runs
            (key, task, status, reason, trigger, count, scheduled_at, last_scheduled_at, finished_at, notes)
        VALUES ('', ?, 'skipped', ?, ?, ?, ?, ?, ?, ?)
        """,
        (task, reason, trigger, count, first, last, now, to_json([note] if note else [])),
    )
    _join_streak(db, cursor.lastrowid or 0)


def count_refusal(db: Database, task: str, trigger: Trigger, key: str, *, now: float, error: str) -> int:
    """An event for which the queue had no room. Returns how many the row with that `key` now stands for."""
    statement = """
        INSERT INTO runs
            (key, task, status, reason, trigger, trigger_key, scheduled_at, finished_at, error, unread)
        VALUES ('', ?, 'skipped', 'queue_full', ?, ?, ?, ?, ?, 1)
        ON CONFLICT (trigger_key) DO UPDATE SET count = count + 1, last_scheduled_at = excluded.scheduled_at
        RETURNING count
    """
    return int(db.execute(statement, (task, trigger, key, now, now, error)).fetchall()[0][0])


def skip(db: Database, run: Run, reason: Reason, *, now: float, note: str | None = None) -> bool:
    notes = to_json([*run.note_list, note] if note else run.note_list)
    skipped = _update(
        db, run, Status.PENDING, status=Status.SKIPPED, reason=reason, finished_at=now, notes=notes
    )
    if skipped:
        _join_streak(db, run.id)
    return skipped


def wait(db: Database, run: Run, reason: Reason | None) -> bool:
    return _update(db, run, Status.PENDING, reason=reason)


def force(db: Database, run: Run) -> bool:
    return _update(db, run, Status.PENDING, forced=True, reason=None)


def cancel_pending(db: Database, run: Run, *, now: float) -> bool:
    return _update(db, run, Status.PENDING, status=Status.CANCELLED, reason=None, finished_at=now)


def take_back(db: Database, run: Run) -> bool:
    """Remove one that was claimed ahead of its slot and never began, so that the slot is free again."""
    return db.execute("DELETE FROM runs WHERE id = ? AND status = ?", (run.id, run.status)).rowcount == 1


def request_cancel(db: Database, run: Run) -> bool:
    return _update(db, run, Status.RUNNING, cancel_requested=True)


def start(
    db: Database,
    run: Run,
    *,
    now: float,
    engine: str,
    model: str | None,
    session_name: str | None,
    session_id: str | None,
    writes_in: str | None,
    choice: int = 0,
    worker: str | None = None,
) -> bool:
    return _update(
        db,
        run,
        Status.PENDING,
        status=Status.RUNNING,
        reason=None,
        error=None,
        attempt=run.attempt + 1,
        started_at=now,
        engine=engine,
        model=model,
        session_name=session_name,
        session_id=session_id,
        writes_in=writes_in,
        choice=choice,
        worker=worker,
    )


def requeue(
    db: Database,
    run: Run,
    *,
    not_before: float | None,
    reason: Reason | None,
    error: str | None,
    note: str | None,
) -> bool:
    """Give an attempt that did no work another. Unless queued, it must be the only one pending."""
    return _update(
        db,
        run,
        Status.RUNNING,
        status=Status.PENDING,
        reason=reason,
        error=error,
        not_before=not_before,
        started_at=None,
        notes=to_json([*run.note_list, note] if note else run.note_list),
    )


def finish(db: Database, run: Run, result: "Result", *, unread: bool) -> bool:
    # A lost worker may return with the result.
    expected = Status.UNKNOWN if run.status == Status.UNKNOWN else Status.RUNNING
    finished = _update(
        db,
        run,
        expected,
        status=result.status,
        reason=result.reason,
        error=result.error,
        started_at=None if result.status == Status.SKIPPED else result.started_at,
        finished_at=result.finished_at,
        model=result.model or run.model,
        session_id=result.session_id,
        usage=to_json(result.usage) if result.usage else None,
        denials=to_json(result.denials),
        details=to_json(result.details),
        branch=result.branch,
        commit_hash=result.commit,
        unread=unread,
        notes=to_json([*run.note_list, *result.notes]),
    )
    if finished:
        db.execute(
            "INSERT OR REPLACE INTO run_texts VALUES (?, ?, ?)", (run.id, result.prompt, result.output)
        )
        searched = words.indexed(f"{result.error or ''} {result.output}")
        db.execute("INSERT OR REPLACE INTO run_words (rowid, text) VALUES (?, ?)", (run.id, searched))
        db.execute("DELETE FROM run_inputs WHERE run_id = ?", (run.id,))
        _join_streak(db, run.id)
    return finished


def give_input(db: Database, run_id: int, given: history.Input) -> None:
    db.execute("INSERT OR REPLACE INTO run_inputs VALUES (?, ?, ?, ?, ?)", (run_id, *given))


def pass_over(db: Database, run: Run) -> bool:
    return _update(db, run, Status.RUNNING, passed_over=run.passed_over | 1 << run.choice)


def restore_choices(db: Database, run: Run) -> bool:
    return _update(db, run, Status.RUNNING, passed_over=0)


def mark_unread(db: Database, run: Run) -> bool:
    return _update(db, run, Status.RUNNING, unread=True)


def hurry_blocked(db: Database, task: str, *, now: float) -> None:
    statement = "UPDATE runs SET not_before = ? WHERE task = ? AND status = 'pending' AND reason = 'blocked'"
    db.execute(statement, (now, task))


def count_scheduling(db: Database, run: Run, limit: int) -> bool:
    """Count one more thing that the run did to tasks. False when it has reached the limit."""
    statement = (
        "UPDATE runs SET scheduled_others = scheduled_others + 1 WHERE id = ? AND scheduled_others < ?"
    )
    return db.execute(statement, (run.id, limit)).rowcount == 1


def mark_read(db: Database, read: list[Run]) -> None:
    with transaction(db):
        db.executemany("UPDATE runs SET unread = 0 WHERE id = ?", [(run.id,) for run in read])


def add_note(db: Database, run: Run, note: str) -> None:
    db.execute("UPDATE runs SET notes = json_insert(notes, '$[#]', ?) WHERE id = ?", (note, run.id))


def put_in_inbox(db: Database, run: Run) -> None:
    db.execute("UPDATE runs SET unread = 1 WHERE id = ?", (run.id,))


def add_detail(db: Database, run: Run, name: str, value: str | None) -> None:
    db.execute("UPDATE runs SET details = json_set(details, ?, ?) WHERE id = ?", (f"$.{name}", value, run.id))


def _update(db: Database, run: Run, expected: Status, **values: Any) -> bool:
    assignments = ", ".join(f"{column} = ?" for column in values)
    cursor = db.execute(
        f"UPDATE runs SET {assignments} WHERE id = ? AND status = ? AND attempt = ?",
        (*values.values(), run.id, expected, run.attempt),
    )
    return cursor.rowcount == 1


def _join_streak(db: Database, run_id: int) -> None:
    """Fold a skipped row into the row before it, if that was skipped for the same reason."""
    run = history.get(db, run_id)
    before = run and run.status == Status.SKIPPED and history.before(db, run)
    if not run or not before or before.trigger != Trigger.SCHEDULE or run.trigger != Trigger.SCHEDULE:
        return
    if (before.status, before.reason) == (Status.SKIPPED, run.reason):
        _update(
            db,
            before,
            Status.SKIPPED,
            count=before.count + run.count,
            last_scheduled_at=run.last_scheduled_at or run.scheduled_at,
            finished_at=run.finished_at,
            notes=to_json(list(dict.fromkeys([*before.note_list, *run.note_list]))),
        )
        db.execute("DELETE FROM runs WHERE id = ?", (run.id,))
