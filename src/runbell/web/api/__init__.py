"""`/api/v1`, and the routes for monitoring beside it."""

from runbell.app.context import App, View
from runbell.web.api import catalog, editors, history, monitoring, scheduler, tasks
from runbell.web.api.openapi import document
from runbell.web.api.shapes import api_routes
from runbell.web.routing import Route

route = api_routes()


@route("GET /openapi.json")
def get_openapi(app: App) -> View:
    """This document."""
    return document(ROUTES)


ROUTES: list[Route] = [
    *tasks.route,
    *history.route,
    *scheduler.route,
    *catalog.route,
    *editors.route,
    *monitoring.ROUTES,
    *route,
]
