"""What needs no session: signing in, and the files that pages are made of."""

import time
from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from runbell.app.context import App
from runbell.app.requests import credentials
from runbell.base.errors import NotFound
from runbell.web.gate import cookie_name
from runbell.web.replies import Refusal
from runbell.web.routing import Routes

_STATIC = Path(__file__).with_name("static")
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

route = Routes("", "open")


@route("GET /sign-in")
def sign_in(app: App, request: Request, code: str = "", to: str = "/") -> Response:
    now = time.time()
    is_own_page = to.startswith("/") and to[1:2] not in ("/", "\\") and to.isprintable()
    response = RedirectResponse(to if is_own_page else "/", 303)
    if not (secret := credentials.exchange(app, code, now)):
        if request.state.session:
            return response
        raise Refusal(
            401, "unauthorized", "This link has been used, or is too old. `runbell ui` makes another."
        )
    reach = "SameSite=Lax"
    if credentials.session_kind(app, secret, now) == "frame":
        reach = "SameSite=None; Secure; Partitioned"
    elif (app.settings.config.web.public_url or "").rstrip("/") == f"https://{request.headers['host']}":
        reach += "; Secure"
    lifetime = f"Max-Age={credentials.SESSION_SECONDS}"
    response.headers["Set-Cookie"] = (
        f"{cookie_name(app.home)}={secret}; Path=/; HttpOnly; {lifetime}; {reach}"
    )
    return response


@route("GET /static/{file}")
def static_file(app: App, file: str) -> Response:
    for path in _STATIC.iterdir():
        if path.name == file and path.suffix in _TYPES:
            return Response(
                path.read_bytes(), media_type=_TYPES[path.suffix], headers={"Cache-Control": "max-age=60"}
            )
    raise NotFound("There is no such file.")
