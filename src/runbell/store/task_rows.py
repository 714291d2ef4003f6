"""The task index and each task's state. Read a row and save it inside one transaction."""

from typing import TYPE_CHECKING, Any

import msgspec

from runbell.store.database import Database

if TYPE_CHECKING:
    from runbell.task.model import Task


class TaskRow(msgspec.Struct):
    name: str
    file: str
    id: int | None = None
    stamp: str = ""
    linked: bool = False
    present: bool = True
    error: str | None = None
    digest: str | None = None
    version: int = 0
    changed_at: float = 0
    # These keep their last good values while the file is invalid or gone.
    schedule: str | None = None
    summary: str | None = None
    zone: str = "UTC"
    enabled: bool = False
    on_host: bool = True
    manual: bool = False
    max_runs: int | None = None
    delete_when_done: bool = False
    engine: str | None = None
    cwd: str | None = None
    description: str | None = None
    anchor: float | None = None  # None until it has been armed once
    until_at: float | None = None
    cursor: float | None = None
    next_at: float | None = None
    runs_started: int = 0
    failures: int = 0
    paused: bool = False
    definition: str | None = None
    needs_approval: bool = False  # the definition then stays the approved one, if there was one
    stopped: bool = False  # by `stop_when`
    follows: str | None = None  # the task that its `after` names
    has_webhook: bool = False
    webhook_secret: str | None = None
    alerted: str | None = None  # the trouble that people have been told of, until it is over
    told: str | None = None  # likewise, the state
    rejected: str | None = None  # the digest of what a person turned down, for as long as the file says that
    by_agent: bool = False  # an agent or a run has written its file

    @property
    def task(self) -> "Task":
        from runbell.task.model import Task

        assert self.definition, "only a task that was valid once has a definition"
        return msgspec.json.decode(self.definition, type=Task)

    @property
    def used_up(self) -> bool:
        return bool(self.stopped) or (self.max_runs is not None and self.runs_started >= self.max_runs)

    @property
    def armed(self) -> bool:
        """Whether its slots are owed. They still are while its file is broken or away."""
        is_held = self.paused or self.used_up or (self.needs_approval and self.anchor is None)
        return bool(self.enabled and self.on_host and not is_held)

    @property
    def state(self) -> str:
        if not self.present:
            return "missing"
        if self.error:
            return "invalid"
        if self.needs_approval:
            return "rejected" if self.rejected else "needs_approval"
        if not self.on_host:
            return "other_host"
        if not self.enabled:
            return "disabled"
        if self.used_up or (self.next_at is None and not self.manual):
            return "done"
        return "paused" if self.paused else "active"


_FIELDS = TaskRow.__struct_fields__
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM tasks"
_SAVE = f"""
    INSERT INTO tasks (state, {", ".join(_FIELDS)}) VALUES (?{", ?" * len(_FIELDS)})
    ON CONFLICT (id) DO UPDATE SET state = excluded.state,
        {", ".join(f"{name} = excluded.{name}" for name in _FIELDS if name != "id")}
"""


def _select(db: Database, condition: str, *values: Any) -> list[TaskRow]:
    return [TaskRow(*row) for row in db.execute(f"{_SELECT} WHERE {condition}", values)]


def get(db: Database, name: str) -> TaskRow | None:
    return next(iter(_select(db, "name = ?", name)), None)


def named(db: Database, name: str) -> list[TaskRow]:
    """The task of that name, and those called NAME@DIR. "A" is the character after "@"."""
    return _select(db, "name = ? OR (name > ? || '@' AND name < ? || 'A') ORDER BY name", name, name, name)


def of_file(db: Database, file: str) -> list[TaskRow]:
    return _select(db, "file = ? ORDER BY name", file)


def due(db: Database, now: float) -> list[TaskRow]:
    return _select(db, "state = 'active' AND next_at <= ? ORDER BY next_at", now)


def owed(db: Database, now: float) -> list[TaskRow]:
    """Like `due`, with the tasks whose file is broken or away."""
    return [row for row in _select(db, "next_at <= ?", now) if row.armed]


def listing(db: Database) -> list[TaskRow]:
    """Every task whose file is there, without its definition."""
    select = _SELECT.replace("definition", "NULL")
    return [TaskRow(*row) for row in db.execute(f"{select} WHERE present ORDER BY name")]


def names(db: Database) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM tasks WHERE present ORDER BY name")]


def outlines(db: Database) -> dict[str, tuple[Any, ...]]:
    """By name: the state, the version and the next slot."""
    return {
        row[0]: row[1:] for row in db.execute("SELECT name, state, version, next_at FROM tasks WHERE present")
    }


def stamps(db: Database) -> dict[str, str]:
    return dict(db.execute("SELECT file, stamp FROM tasks WHERE present"))


def in_state(db: Database, state: str) -> list[TaskRow]:
    return _select(db, "state = ? ORDER BY name", state)


def following(db: Database, name: str) -> list[TaskRow]:
    return _select(db, "follows IN (?, ?) AND present ORDER BY name", name, name.partition("@")[0])


def any_webhook(db: Database) -> bool:
    return bool(db.execute("SELECT 1 FROM tasks WHERE has_webhook AND present LIMIT 1").fetchone())


def untold(db: Database, now: float) -> list[TaskRow]:
    """Those in a state that people should hear of. A broken file counts once it costs a slot."""
    news = "state IN ('done', 'needs_approval', 'invalid') AND told IS NOT state"
    return _select(db, f"{news} AND (state != 'invalid' OR next_at <= ?)", now)


def of_folder(db: Database, folder: str) -> list[str]:
    """The files that are known in a source's folder, which ends with a separator."""
    query = "SELECT DISTINCT file FROM tasks WHERE file > ? AND file < ? || char(1114111) AND present"
    return [file for (file,) in db.execute(query, (folder, folder))]


def linked_files(db: Database) -> list[str]:
    return [file for (file,) in db.execute("SELECT DISTINCT file FROM tasks WHERE linked AND present")]


def files_to_remove(db: Database) -> list[str]:
    query = "SELECT DISTINCT file FROM tasks WHERE state = 'done' AND delete_when_done"
    return [file for (file,) in db.execute(query)]


def earliest_slot(db: Database) -> float | None:
    query = "SELECT next_at FROM tasks WHERE state = 'active' AND next_at NOT NULL ORDER BY next_at LIMIT 1"
    row = db.execute(query).fetchone()
    return row[0] if row else None


def count_by_state(db: Database) -> dict[str, int]:
    return dict(db.execute("SELECT state, count(*) FROM tasks WHERE present GROUP BY state"))


def save(db: Database, row: TaskRow) -> None:
    assert db.in_transaction, "a row read outside this transaction may be stale"
    if row.state == "active":
        row.told = None
    inserted = db.execute(_SAVE, (row.state, *msgspec.structs.astuple(row))).lastrowid
    row.id = row.id or inserted


def mark_by_agent(db: Database, file: str) -> None:
    db.execute("UPDATE tasks SET by_agent = 1 WHERE file = ?", (file,))


def delete(db: Database, name: str) -> None:
    db.execute("DELETE FROM tasks WHERE name = ?", (name,))
