"""The chains that `after` makes of tasks."""

from collections import deque

from runbell.app.context import App
from runbell.store import task_rows
from runbell.task.model import Task
from runbell.task.names import TaskName, normal_name


def leaders_of(name: str, task: Task) -> list[str]:
    """What its `after` names. In a source, a plain name is a task of that source, `/NAME` one of the home."""
    source = TaskName.of(name).source
    written = (normal_name(each.strip()) for each in (task.after_plan.names if task.after_plan else ()))
    whole = (f"{source}/{each}" if source and "/" not in each else each.removeprefix("/") for each in written)
    return list(dict.fromkeys(whole))


def followed_by(name: str, task: Task) -> str | None:
    """As the index keeps it."""
    return "\n".join(leaders_of(name, task)) or None


def cycle_through(app: App, name: str, task: Task) -> list[str]:
    """The names in a circle that its `after` closes; empty if it closes none."""
    own = TaskName.of(name).base
    chains, seen = deque([([own], leaders_of(name, task))]), set()
    while chains:
        chain, leaders = chains.popleft()
        for file in (TaskName.of(leader).base for leader in leaders):
            if file == own:
                return [*chain, own]
            if file not in seen:
                seen.add(file)
                rows = (row for row in task_rows.named(app.db, file) if row.parsed.present)
                chains.append(([*chain, file], next((row.leaders for row in rows), [])))
    return []
