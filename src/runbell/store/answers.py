"""What a task has answered."""

from collections.abc import Callable
from contextlib import closing

from runbell.store.database import Database


def latest(db: Database, task: str, but_not: Callable[[str], bool]) -> str:
    """Of its completed runs other than replies. Empty if it has no such answer."""
    query = """
        SELECT coalesce(output, '') FROM runs INDEXED BY runs_by_task JOIN run_texts ON run_id = id
        WHERE task = ? AND status = 'completed' AND reply_to IS NULL ORDER BY id DESC
    """
    with closing(db.execute(query, (task,))) as rows:
        return next((output for (output,) in rows if not but_not(output)), "")
