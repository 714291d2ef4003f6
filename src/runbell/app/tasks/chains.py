"""The chains that `after` makes of tasks."""

from runbell.app.context import App
from runbell.store import task_rows
from runbell.task.model import Task
from runbell.task.names import TaskName, normal_name


def followed_by(name: str, task: Task) -> str | None:
    """In a source, a plain name is a task of that source, and `/NAME` one of the home."""
    if not (plan := task.after_plan):
        return None
    source, named = TaskName.of(name).source, normal_name(plan.task.strip())
    return f"{source}/{named}" if source and "/" not in named else named.removeprefix("/")


def cycle_through(app: App, name: str, task: Task) -> list[str]:
    """The names in the circle that its `after` closes; empty if it closes none."""
    chain, earlier = [TaskName.of(name).base], followed_by(name, task)
    while earlier and (file := TaskName.of(earlier).base) not in chain:
        chain.append(file)
        earlier = next(
            (row.parsed.follows for row in task_rows.named(app.db, file) if row.parsed.present), None
        )
    return [*chain, chain[0]] if earlier and file == chain[0] else []
