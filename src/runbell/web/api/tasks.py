"""Routes for tasks."""

import time
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from runbell.app.context import App, View
from runbell.app.edits import task_edits, task_files
from runbell.app.requests import dry_runs, follow_ups, inputs
from runbell.app.tasks import checks
from runbell.app.views import explanations, forecasts, task_views
from runbell.base.vocabulary import State
from runbell.store.task_rows import TaskRow
from runbell.task.file import read_task_text
from runbell.web.api.shapes import Limit, Name, Position, TaskView, Version, api_routes
from runbell.web.routing import Paged

route = api_routes()
Count = Annotated[int, Meta(ge=1, le=100)]


@route("GET /tasks")
def list_tasks(
    app: App,
    q: str = "",
    state: State | None = None,
    engine: str | None = None,
    project: str | None = None,
    limit: Limit = 1000,
    offset: Position = 0,
) -> Paged[TaskView]:
    """Tasks by name. `X-Total-Count` counts them all, and `Link` leads to the next page."""
    listing = task_views.Listing(app, time.time())
    found = listing.search(q, state=state, engine=engine, project=project)
    end = offset + limit
    return Paged(listing.whole(found[offset:end]), len(found), {"offset": end} if end < len(found) else None)


@route("POST /tasks", 201)
def create_task(app: App, name: Name, keys: dict[str, Any], template: str | None = None) -> TaskView:
    """Save a new task. A `name` of SOURCE/NAME puts it in that source."""
    return _saved(app, inputs.create(app, name, keys, time.time(), template))


@route("GET /tasks/{name}")
def get_task(app: App, name: Name) -> TaskView:
    """One task, with its prompt and every key."""
    now = time.time()
    return task_views.task_view(app, task_views.rows_to_show(app, name, now)[0], now)


@route("PATCH /tasks/{name}")
def update_task(app: App, name: Name, keys: dict[str, Any], if_version: Version = None) -> TaskView:
    """Change the keys that are given. Null removes one, and `permissions.sandbox` reaches inside one."""
    return _saved(app, inputs.update(app, name, keys, time.time(), if_version))


@route("DELETE /tasks/{name}")
def delete_task(app: App, name: Name, if_version: Version = None) -> View:
    """Remove its file. Its history stays."""
    return {"deleted": [row.name for row in task_edits.delete(app, name, time.time(), if_version=if_version)]}


@route("GET /tasks/{name}/file")
def get_task_file(app: App, name: Name) -> View:
    """The `text` of its file, and its `version`."""
    row = task_files.file_rows(app, name, time.time())[0]
    return {"text": read_task_text(app.home.tasks / row.file), "version": row.parsed.version}


@route("PUT /tasks/{name}/file")
def replace_task_file(app: App, name: Name, text: str, if_version: int) -> TaskView:
    """Replace its file, if the new text is valid."""
    return _saved(app, task_edits.replace_text(app, name, text, time.time(), if_version=if_version))


@route("POST /tasks/{name}/enable")
def enable_task(app: App, name: Name, if_version: Version = None) -> TaskView:
    """Let its schedule fire."""
    return _saved(app, task_edits.set_enabled(app, name, True, time.time(), if_version=if_version))


@route("POST /tasks/{name}/disable")
def disable_task(app: App, name: Name, if_version: Version = None) -> TaskView:
    """Stop its schedule from firing."""
    return _saved(app, task_edits.set_enabled(app, name, False, time.time(), if_version=if_version))


@route("POST /tasks/{name}/reset")
def reset_task(app: App, name: Name, session: bool = False, budget: bool = False) -> TaskView:
    """Clear its failures and its pause; with `session`, its named session; with `budget`, its total."""
    if session:
        follow_ups.forget_named(app, name, time.time())
    return _saved(app, task_edits.reset(app, name, time.time(), budget=budget))


@route("POST /tasks/{name}/copy", 201)
def copy_task(app: App, name: Name, to: Name = "") -> TaskView:
    """Copy it, switched off. Without `to`, a free name is found."""
    now = time.time()
    return _saved(app, task_edits.copy(app, name, to or task_edits.name_for_copy(app, name, now), now))


@route("POST /tasks/{name}/move")
def move_task(app: App, name: Name, to: Name) -> TaskView:
    """Rename it, or move it to SOURCE/NAME."""
    return _saved(app, task_edits.move(app, name, to, time.time()))


@route("GET /tasks/{name}/why")
def explain_task(app: App, name: Name) -> explanations.Answer:
    """Why it last ran or did not, and what comes next."""
    now = time.time()
    return explanations.why(app, explanations.rows_of(app, name, now)[0], now)


@route("GET /tasks/{name}/next")
def forecast_task(
    app: App, name: Name, timezone: str | None = None, after: str | None = None, count: Count = 5
) -> View:
    """Its coming times."""
    now = time.time()
    row = task_views.rows_to_show(app, name, now)[0]
    return forecasts.forecast(app, row.name, now, timezone=timezone, after=after, count=count).view


@route("GET /tasks/{name}/dry-run")
def dry_run_task(app: App, name: Name) -> View:
    """The final prompt, command and rules of a run. Starts nothing."""
    return dry_runs.dry_run(app, name, time.time())


@route("GET /preview")
def preview_schedule(
    app: App, schedule: str, timezone: str | None = None, after: str | None = None, count: Count = 5
) -> View:
    """A schedule in words, and its coming times."""
    return inputs.preview(app, schedule, timezone, time.time(), count=count, after=after).view


@route("GET /check")
def check_tasks(app: App, name: Name = "") -> list[checks.Report]:
    """Errors and warnings of one task, or of all."""
    now = time.time()
    files: list[Path] = [app.home.tasks / task_files.file_rows(app, name, now)[0].file] if name else []
    return checks.check_files(app, files, now)


def _saved(app: App, rows: list[TaskRow]) -> View:
    return task_views.saved_view(app, rows, time.time())
