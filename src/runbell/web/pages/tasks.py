"""The list of tasks."""

import time

from starlette.requests import Request
from starlette.responses import Response

from runbell.app.context import App
from runbell.app.views import groups, task_views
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
    task: str | None = None,
) -> Response:
    listing = task_views.Listing(app, time.time())
    every = listing.outlines
    matches = listing.search(q, state=state, engine=engine, project=project)
    if task:  # a row that was opened
        found = [[each] for each in matches if groups.is_of(each["name"], task)]
    else:
        found = groups.by_file(matches, lambda each: each["name"])
    offset = offset if offset < len(found) else 0
    whole = listing.whole([each for group in found[offset : offset + _PAGE] for each in group])
    shown = whole if task else groups.one_row_each(whole)
    private = str(app.home.work_folders)
    offered = {key: sorted({each[key] for each in every if each[key]}) for key in ("state", "engine", "cwd")}
    return page(
        app,
        request,
        "tasks.html",
        tasks=[(each, history.outcomes(app.db, each["name"], 10)) for each in shown],
        total=len(found),
        has_any=bool(every),
        offset=offset,
        size=_PAGE,
        private=private,
        offered=offered | {"cwd": [cwd for cwd in offered["cwd"] if not cwd.startswith(private)][:200]},
        chosen={"q": q, "state": state, "engine": engine, "project": project, "task": task},
    )
