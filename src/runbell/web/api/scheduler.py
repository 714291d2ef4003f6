"""Routes for the scheduler as a whole."""

import time
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta

from runbell.app.context import App, View
from runbell.app.requests import pause_switch, reviews, run_control, source_changes
from runbell.app.runs import spending
from runbell.app.tasks import index, pauses, sources
from runbell.app.views import run_views, status_views
from runbell.base.errors import BadInput
from runbell.base.home import expand_path, how_to_start_a_path
from runbell.store import notices
from runbell.web.api.shapes import Limit, Name, Position, api_routes
from runbell.web.routing import Paged

route = api_routes()


@route("GET /status")
def get_status(app: App) -> View:
    """The daemon, and what it has to do."""
    return status_views.status_view(app, time.time())


@route("POST /pause")
def pause(app: App, until: str | None = None, cancel_running: bool = False) -> View:
    """Hold every automatic run, `until` a time or for a duration."""
    now = time.time()
    pause_switch.pause_all(app, now, pauses.end_of_pause(until, app.settings.zone, now) if until else None)
    for run in pause_switch.still_going(app) if cancel_running else ():
        run_control.cancel(app, run.id, now)
    return status_views.status_view(app, now)


@route("POST /resume")
def resume(app: App) -> View:
    """End the pause."""
    pause_switch.resume_all(app, time.time())
    return status_views.status_view(app, time.time())


@route("GET /usage")
def get_usage(
    app: App,
    days: Annotated[int, Meta(ge=1, le=400)] = 30,
    by: Literal["task", "engine", "day"] | None = None,
    task: str | None = None,
) -> list[View]:
    """Tokens and cost, by task, engine and day or by one of them."""
    return spending.usage_report(
        app, time.time(), days=days, by=[by] if by else spending.GROUPINGS, task=task
    )


@route("GET /notifications")
def list_notifications(app: App, limit: Limit = 50, before: Position = 0) -> Paged[View]:
    """Recent notifications, and whether they arrived. `Link` leads to the next page."""
    found = notices.recent(app.db, limit + 1, before)
    return Paged.by_id(found, limit, notices.count(app.db), partial(run_views.notice_view, app))


@route("GET /approvals")
def list_approvals(app: App) -> list[View]:
    """What waits for a person. The token cannot approve it."""
    return [{"name": name, "why": why} for name, why in reviews.waiting(app, time.time()).items()]


@route("GET /sources")
def list_sources(app: App) -> list[View]:
    """The other folders from which tasks are read."""
    index.refresh(app, time.time())
    return [source_changes.source_view(app, source) for source in sources.added_sources(app)]


@route("POST /sources", 201)
def add_source(app: App, path: str, name: Name = "") -> View:
    """Add one. A repository's tasks then wait for approval."""
    if not (folder := expand_path(path)).is_absolute():
        raise BadInput(f"`path` is relative. {how_to_start_a_path()}")
    source = source_changes.add(app, folder, time.time(), name=name or None)
    return source_changes.source_view(app, source) | {"notes": app.remarks}


@route("DELETE /sources/{name}")
def remove_source(app: App, name: Name) -> View:
    """Stop reading one. Its files and history stay."""
    return {"removed": source_changes.remove(app, name, time.time()).name}
