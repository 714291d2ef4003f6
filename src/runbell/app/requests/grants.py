"""Granting what a run was denied, and running its task again."""

from runbell.app.context import App
from runbell.app.edits import task_edits
from runbell.app.requests import run_control
from runbell.app.runs.runner import attempt_folder
from runbell.app.tasks import index
from runbell.app.views.run_views import run_view
from runbell.base.errors import NotFound, VersionConflict
from runbell.store.history import Run
from runbell.task.edit import Changes
from runbell.task.frontmatter import parse_value


def allow_and_run(app: App, run: Run, number: int, now: float) -> Run:
    denials = run_view(app, run)["denials"]
    if number >= len(denials) or not (line := denials[number]["allow_with"]):
        raise NotFound("No setting allows that.")
    row, folder = index.find_row(app, run.task, now), attempt_folder(app.home, run)
    ((key, value),) = parse_value(line).items()
    # The line restates all of the rules as they were then, and would undo any that are newer.
    if not folder.spec.exists() or getattr(folder.read_spec().task, key) != getattr(row.task, key):
        raise VersionConflict("The task's permissions are no longer those of this run. Run it again first.")
    changes: Changes = {(key,): value}
    if key == "opencode_permission":
        stated = row.task.opencode_permission or {}
        rules = {"*": stated} if isinstance(stated, str) else stated
        changes = {(key,): {name: rule for name, rule in rules.items() if name not in value} | value}
    task_edits.update(app, row.name.partition("@")[0], changes, None, now, if_version=row.version)
    return run_control.run_now(app, row.name, now, keep=True)
