"""The task index and each task's state. Read a row and save it inside one transaction."""

from operator import attrgetter
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from runbell.base.vocabulary import State
from runbell.store.database import Database, first_value, to_json
from runbell.task.names import TaskName

if TYPE_CHECKING:
    from runbell.task.model import Task
    from runbell.task.parts import Budget

MOST_IDLE_STEPS = 3


class ParsedFile(msgspec.Struct):
    """What a task's file said when it was last read."""

    stamp: str = ""
    linked: bool = False
    present: bool = True
    error: str | None = None
    digest: str | None = None
    version: int = 0
    changed_at: float = 0
    needs_approval: bool = False  # the rest then stays as it was approved, if it ever was
    # These keep their last good values while the file is invalid or gone.
    definition: str | None = None  # the `Task`, as JSON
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
    follows: str | None = None  # the tasks that its `after` names, one a line
    has_webhook: bool = False
    continuous: bool = False
    watches: str | None = None  # the glob or the command


class Progress(msgspec.Struct):
    """What has happened to a task. No file says it, so it cannot be read again."""

    anchor: float | None = None  # from which intervals count; None until it has been armed once
    until_at: float | None = None
    cursor: float | None = None  # every slot up to here has been dealt with
    next_at: float | None = None
    runs_started: int = 0
    failures: int = 0
    paused: bool = False
    stopped: bool = False  # by `stop_when`
    webhook_secret: str | None = None
    alerted: str | None = None  # the trouble that people have been told of, until it is over
    told: str | None = None  # the state that people were last told of
    rejected: str | None = None  # the digest of what a person turned down, for as long as the file says that
    by_agent: bool = False  # an agent or a run has written its file
    idle_steps: int = 0  # of `continuously`, those in a row that changed nothing
    spent_usd: float = 0  # since `reset --budget`
    spent_tokens: int = 0
    out_of_budget: bool = False

    def weigh(self, budget: "Budget | None") -> None:
        """After a change to the budget, or to what is spent."""
        totals = (
            ((budget.total_usd, self.spent_usd), (budget.total_tokens, self.spent_tokens)) if budget else ()
        )
        self.out_of_budget = any(cap and spent >= cap for cap, spent in totals)


class TaskRow(msgspec.Struct):
    name: str
    file: str
    id: int | None = None
    parsed: ParsedFile = msgspec.field(default_factory=ParsedFile)
    progress: Progress = msgspec.field(default_factory=Progress)

    def copy(self) -> "TaskRow":
        return replace(self, parsed=replace(self.parsed), progress=replace(self.progress))

    @property
    def base_name(self) -> str:
        return TaskName.of(self.name).base

    @property
    def task(self) -> "Task":
        from runbell.task.model import Task

        assert self.parsed.definition, "only a task that was valid once has a definition"
        return msgspec.json.decode(self.parsed.definition, type=Task)

    def drop_damaged_definition(self) -> None:
        """It is only a copy, which reading the file again replaces."""
        try:
            _ = self.parsed.definition and self.task
        except ValueError:
            self.parsed.definition = None

    @property
    def title(self) -> str:
        return self.parsed.description or self.name

    @property
    def leaders(self) -> list[str]:
        return (self.parsed.follows or "").splitlines()

    @property
    def runs_left(self) -> int | None:
        """None without `max_runs`."""
        return None if self.parsed.max_runs is None else self.parsed.max_runs - self.progress.runs_started

    @property
    def used_up(self) -> bool:
        progress = self.progress
        gave_up = self.parsed.continuous and (
            progress.out_of_budget or progress.idle_steps >= MOST_IDLE_STEPS
        )
        return bool(progress.stopped or gave_up) or (self.runs_left is not None and self.runs_left <= 0)

    @property
    def next_slot(self) -> float | None:
        """The one that will fire, so None unless the task is active."""
        return self.progress.next_at if self.state == State.ACTIVE else None

    @property
    def armed(self) -> bool:
        """Whether its slots are owed. They still are while its file is broken or away."""
        parsed, progress = self.parsed, self.progress
        is_held = progress.paused or self.used_up or (parsed.needs_approval and progress.anchor is None)
        return bool(parsed.enabled and parsed.on_host and not is_held)

    @property
    def state(self) -> State:
        parsed, progress = self.parsed, self.progress
        if not parsed.present:
            return State.MISSING
        if parsed.error:
            return State.INVALID
        if parsed.needs_approval:
            return State.REJECTED if progress.rejected else State.NEEDS_APPROVAL
        if not parsed.on_host:
            return State.OTHER_HOST
        if not parsed.enabled:
            return State.DISABLED
        if self.used_up or (progress.next_at is None and not parsed.manual):
            return State.DONE
        return State.PAUSED if progress.paused else State.ACTIVE


_PARSED, _PROGRESS = ParsedFile.__struct_fields__, Progress.__struct_fields__
_COLUMNS = ("name", "file", "id", *_PARSED, *_PROGRESS)
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM tasks"
_SAVE = f"""
    INSERT INTO tasks (state, {", ".join(_COLUMNS)}) VALUES (?{", ?" * len(_COLUMNS)})
    ON CONFLICT (id) DO UPDATE SET state = excluded.state,
        {", ".join(f"{name} = excluded.{name}" for name in _COLUMNS if name != "id")}
"""
# The next step of `continuously` has no time until the last has ended.
_HAS_SLOT = """state = 'active' AND NOT (
    continuous AND EXISTS (SELECT 1 FROM runs WHERE status IN ('pending', 'running') AND +task = name)
)"""


def _select(db: Database, condition: str, *values: Any, select: str = _SELECT) -> list[TaskRow]:
    count = len(_PARSED)
    return [
        TaskRow(name, file, key, ParsedFile(*rest[:count]), Progress(*rest[count:]))
        for name, file, key, *rest in db.execute(f"{select} WHERE {condition}", values)
    ]


def get(db: Database, name: str) -> TaskRow | None:
    return next(iter(_select(db, "name = ?", name)), None)


def task_of(db: Database, name: str) -> "Task | None":
    """As it last was while valid."""
    row = get(db, name)
    return row.task if row and row.parsed.definition else None


def named(db: Database, name: str) -> list[TaskRow]:
    """The task of that name, and those called NAME@DIR. "A" is the character after "@"."""
    return _select(db, "name = ? OR (name > ? || '@' AND name < ? || 'A') ORDER BY name", name, name, name)


def exists(db: Database, name: str) -> bool:
    """Whether a file that is there makes a task of that name."""
    return any(row.parsed.present for row in named(db, name))


def of_file(db: Database, file: str) -> list[TaskRow]:
    return _select(db, "file = ? ORDER BY name", file)


def last_version(db: Database, file: str) -> int:
    """Of the tasks that were deleted or renamed from that file."""
    return first_value(db, "SELECT version FROM last_versions WHERE file = ?", file) or 0


def due(db: Database, now: float, names: list[str] | None = None) -> list[TaskRow]:
    """Among these tasks or all."""
    if names is None:
        return _select(db, f"{_HAS_SLOT} AND next_at <= ? ORDER BY next_at", now)
    chosen = "name IN (SELECT value FROM json_each(?))"
    return _select(
        db, f"{chosen} AND {_HAS_SLOT} AND +next_at <= ? ORDER BY +next_at, id", to_json(names), now
    )


def owed(db: Database, now: float) -> list[TaskRow]:
    """Like `due`, with the tasks whose file is broken or away."""
    return [row for row in _select(db, "next_at <= ?", now) if row.armed]


def listing(db: Database) -> list[TaskRow]:
    """Every task whose file is there, without its definition."""
    return _select(db, "present ORDER BY name", select=_SELECT.replace("definition", "NULL"))


def names(db: Database) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM tasks WHERE present ORDER BY name")]


def outlines(db: Database) -> dict[str, tuple[Any, ...]]:
    """By name: the state, the version, the next slot and what is wrong with its watch."""
    tables = "tasks LEFT JOIN looks ON task_id = id"
    rows = db.execute(f"SELECT name, state, version, next_at, looks.error FROM {tables} WHERE present")
    return {row[0]: row[1:] for row in rows}


def stamps(db: Database, files: list[str] | None = None) -> dict[str, str]:
    """Of these files or of all. One task of a file has its whole stamp, and the others have the start."""
    chosen = "" if files is None else "AND file IN (SELECT value FROM json_each(?))"
    query = f"SELECT file, stamp FROM tasks WHERE present {chosen} ORDER BY stamp"  # so the longest stays
    return dict(db.execute(query, () if files is None else (to_json(files),)))


def in_state(db: Database, state: State) -> list[TaskRow]:
    return _select(db, "state = ? ORDER BY name", state)


def following(db: Database, name: str) -> list[TaskRow]:
    return [row for row, _ in followers(db, name)]


def followers(db: Database, name: str) -> list[tuple[TaskRow, str]]:
    """Each with the name by which its `after` refers to that task."""
    base = TaskName.of(name).base
    rows = _select(db, "follows NOT NULL AND instr(follows, ?) AND present ORDER BY +name", base)
    return [(row, leader) for row in rows for leader in row.leaders if leader in (name, base)]


def with_session(db: Database, session_name: str) -> list[TaskRow]:
    return _select(db, "present AND json_extract(definition, '$.session_name') = ?", session_name)


def with_daily_limit(db: Database, names: list[str]) -> set[str]:
    chosen = "name IN (SELECT value FROM json_each(?)) AND json_extract(definition, '$.max_runs_per_day')"
    return {name for (name,) in db.execute(f"SELECT name FROM tasks WHERE {chosen}", (to_json(names),))}


def prompts(db: Database) -> dict[str, str]:
    query = (
        "SELECT name, json_extract(definition, '$.prompt') FROM tasks WHERE present AND definition NOT NULL"
    )
    return dict(db.execute(query))


def any_webhook(db: Database) -> bool:
    return bool(db.execute("SELECT 1 FROM tasks WHERE has_webhook AND present LIMIT 1").fetchone())


def watching(db: Database) -> list[TaskRow]:
    return _select(db, "watches NOT NULL AND state = 'active'")


def any_watch(db: Database) -> bool:
    return bool(first_value(db, "SELECT 1 FROM tasks WHERE watches NOT NULL AND state = 'active' LIMIT 1"))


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


def dependent_files(db: Database) -> list[str]:
    """Those whose stamp takes in a glob or another file, or may once they have settled."""
    query = "SELECT DISTINCT file FROM tasks WHERE present AND (stamp = '' OR instr(stamp, char(10)))"
    return [file for (file,) in db.execute(query)]


def files_to_remove(db: Database) -> list[str]:
    query = "SELECT DISTINCT file FROM tasks WHERE state = 'done' AND delete_when_done"
    return [file for (file,) in db.execute(query)]


def earliest_slot(db: Database) -> float | None:
    query = f"SELECT next_at FROM tasks WHERE {_HAS_SLOT} AND next_at NOT NULL ORDER BY next_at LIMIT 1"
    return first_value(db, query)


def count_by_state(db: Database) -> dict[str, int]:
    return dict(db.execute("SELECT state, count(*) FROM tasks WHERE present GROUP BY state"))


def save(db: Database, row: TaskRow) -> None:
    assert db.in_transaction, "a row read outside this transaction may be stale"
    if row.state == State.ACTIVE:
        row.progress.told = None
    parts = (*attrgetter(*_PARSED)(row.parsed), *attrgetter(*_PROGRESS)(row.progress))
    inserted = db.execute(_SAVE, (row.state, row.name, row.file, row.id, *parts)).lastrowid
    row.id = row.id or inserted


def mark_by_agent(db: Database, file: str) -> None:
    db.execute("UPDATE tasks SET by_agent = 1 WHERE file = ?", (file,))


def delete(db: Database, name: str) -> None:
    db.execute("DELETE FROM tasks WHERE name = ?", (name,))
