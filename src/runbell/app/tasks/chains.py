"""The chains that `after` makes of tasks."""

from runbell.app.context import App
from runbell.store import task_rows
from runbell.task.model import Task
from runbell.task.names import normal_name


def followed_by(name: str, task: Task) -> str | None:
    """In a source, a plain name is a task of that source, and `/NAME` one of the home."""
    if not (plan := task.after_plan):
        return None
    source, named = name.rpartition("/")[0], normal_name(plan.task.strip())
    return f"{source}/{named}" if source and "/" not in named else named.removeprefix("/")


def cycle_through(app: App, name: str, task: Task) -> list[str]:
    """The names in the circle that its `after` closes; empty if it closes none."""
    chain, earlier = [name.partition("@")[0]], followed_by(name, task)
    while earlier and (file := earlier.partition("@")[0]) not in chain:
        chain.append(file)
        earlier = next((row.follows for row in task_rows.named(app.db, file) if row.present), None)
    return [*chain, chain[0]] if earlier and file == chain[0] else []
