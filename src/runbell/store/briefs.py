"""The little of each task that a table shows. Whole rows take much longer to read."""

import msgspec

from runbell.store.database import Database
from runbell.store.task_rows import TaskRow


class Brief(msgspec.Struct):
    name: str
    id: int | None
    state: str
    next_at: float | None
    schedule: str | None
    summary: str | None
    zone: str
    engine: str | None
    error: str | None
    continuous: bool
    watches: str | None


_FROM_THE_FILE = Brief.__struct_fields__[4:]


def of_row(row: TaskRow) -> Brief:
    said = (getattr(row.parsed, name) for name in _FROM_THE_FILE)
    return Brief(row.name, row.id, row.state, row.progress.next_at, *said)


def listing(db: Database) -> list[Brief]:
    """Of every task whose file is there, in no order: sorting here would read each page many times."""
    query = f"SELECT {', '.join(Brief.__struct_fields__)} FROM tasks WHERE present"
    return [Brief(*values) for values in db.execute(query)]
