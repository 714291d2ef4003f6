"""The site behind the daemon's main port: the API and the pages."""

from contextlib import closing

from msgspec.structs import replace
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from runbell.app.context import App
from runbell.base import doorbell
from runbell.base.home import Home
from runbell.web import api, gate, pages
from runbell.web.pages.rendering import language_of, page
from runbell.web.replies import body_of, error_reply, failure_of, json_reply
from runbell.web.routing import Paged, find_route, is_visit

ROUTES = [*api.ROUTES, *pages.ROUTES]


def build(home: Home) -> ASGIApp:
    async def site(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        request.state.session = None
        try:
            response = await run_in_threadpool(_answer, home, request, await body_of(request))
        except ClientDisconnect:
            return
        except Exception as error:
            response = error_reply(error, home)
        for name, value in gate.protective_headers(request.state.session).items():
            response.headers.setdefault(name, value)
        await response(scope, receive, send)

    return site


def _answer(home: Home, request: Request, body: bytes) -> Response:
    app, is_from_a_page = App(home), "x-csrf-token" in request.headers
    with closing(app.db):
        gate.check_address(app, request)
        request.state.session = session = gate.session_of(app, request)
        try:
            route = find_route(ROUTES, request)
            gate.admit(app, request, route.access, session)
            answer = route.function(app, **route.arguments(request, body))
        except Exception as error:
            if not (is_visit(request) or is_from_a_page):
                raise
            status, failure = failure_of(error, home)
            if is_visit(request):
                return page(app, request, "error.html", status, failure=failure)
            return json_reply(replace(failure, error=language_of(app, request).said(failure.error)), status)
    if is_from_a_page and isinstance(answer, dict) and answer.get("warnings"):
        answer["warnings"] = list(map(language_of(app, request).said, answer["warnings"]))
    if route.method != "GET":
        doorbell.ring(home.doorbell)
    if isinstance(answer, Paged):
        headers = {} if answer.total is None else {"X-Total-Count": str(answer.total)}
        if answer.next:
            query = request.url.include_query_params(**answer.next).query
            headers["Link"] = f'<{route.path}?{query}>; rel="next"'
        return json_reply(answer.items, headers=headers)
    return answer if isinstance(answer, Response) else json_reply(answer, route.status)
