"""Granting what a run was denied, and running its task again."""

from contextlib import suppress

from runbell.app.context import App
from runbell.app.edits import authority, task_edits, task_files
from runbell.app.edits.authority import Action
from runbell.app.requests import run_control
from runbell.app.runs import results
from runbell.app.runs.runner import attempt_folder
from runbell.app.views.run_views import run_record
from runbell.base.errors import NotFound, VersionConflict
from runbell.run.folder import DamagedFile
from runbell.store.history import Run
from runbell.task.edit import Changes
from runbell.task.file import read_task_text
from runbell.task.frontmatter import parse_value


def offers_grants(app: App, run: Run) -> bool:
    with suppress(OSError, DamagedFile):  # its logs may have been pruned
        return attempt_folder(app.home, run).read_spec().has_exact_grants
    return False


def allow_and_run(app: App, run: Run, number: int, now: float) -> Run:
    """Writes the line that was shown with the denial. If the run cannot start, the task stays as it was."""
    authority.permit(app, Action.GRANT)
    denials = run_record(app, run).denials if offers_grants(app, run) else []
    if number >= len(denials) or not (line := denials[number].allow_with):
        raise NotFound("No setting allows just that.")
    results.collect(app, now)
    row, folder = run_control.runnable_row(app, run.task, now), attempt_folder(app.home, run)
    run_control.require_idle(app, row.name)
    ((key, value),) = parse_value(line).items()
    # The line restates all of the rules as they were then, and would undo any that are newer.
    if getattr(folder.read_spec().task, key) != getattr(row.task, key):
        raise VersionConflict("The task's permissions are no longer those of this run. Run it again first.")
    changes: Changes = {(key,): value}
    if key == "opencode_permission":
        stated = row.task.opencode_permission or {}
        rules = {"*": stated} if isinstance(stated, str) else stated
        changes = {(key,): {name: rule for name, rule in rules.items() if name not in value} | value}
    name, before = row.base_name, read_task_text(app.home.tasks / row.file)
    changed = task_edits.update(app, name, changes, None, now, if_version=row.parsed.version)
    try:
        return run_control.run_again(app, run, now, keep=True)
    except Exception:
        task_files.change_file(app, name, lambda *_: before, now, changed[0].parsed.version)
        raise
