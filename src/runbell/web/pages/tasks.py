"""The list of tasks."""

import time

from starlette.requests import Request
from starlette.responses import Response

from runbell.app.context import App
from runbell.app.views import task_views
from runbell.store import history
from runbell.web.api.shapes import Position
from runbell.web.pages.rendering import page, page_routes

_PAGE = 50

route = page_routes()


@route("GET /tasks")
def task_list(
    app: App,
    request: Request,
    q: str = "",
    state: str | None = None,
    engine: str | None = None,
    project: str | None = None,
    offset: Position = 0,
) -> Response:
    listing = task_views.Listing(app, time.time())
    every = listing.outlines
    found = task_views.matching(every, q, state=state, engine=engine, project=project)
    offset = offset if offset < len(found) else 0
    shown = listing.whole(found[offset : offset + _PAGE])
    private = str(app.home.work_folders)
    offered = {key: sorted({task[key] for task in every if task[key]}) for key in ("state", "engine", "cwd")}
    return page(
        app,
        request,
        "tasks.html",
        tasks=[(task, history.outcomes(app.db, task["name"], 10)) for task in shown],
        total=len(found),
        has_any=bool(every),
        offset=offset,
        size=_PAGE,
        private=private,
        offered=offered | {"cwd": [cwd for cwd in offered["cwd"] if not cwd.startswith(private)][:200]},
        chosen={"q": q, "state": state, "engine": engine, "project": project},
    )
