"""Who gets in: the Host and Origin of a request, then its token or its cookie."""

import hashlib
import hmac
import ipaddress
import time
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.requests import Request

from runbell.app.context import App
from runbell.app.requests import credentials
from runbell.base.home import Home
from runbell.base.token import secret_in
from runbell.web.replies import Refusal
from runbell.web.routing import Access

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors "
)


class Session(NamedTuple):
    secret: str
    is_embedded: bool

    @property
    def csrf_token(self) -> str:
        return hashlib.sha256(f"csrf {self.secret}".encode()).hexdigest()


def cookie_name(home: Home) -> str:
    """Cookies know no ports, and two homes may be open on one machine."""
    return f"runbell-{home.fingerprint}"


def session_of(app: App, request: Request) -> Session | None:
    secret = request.cookies.get(cookie_name(app.home))
    kind = secret and credentials.session_kind(app, secret, time.time())
    return Session(secret, kind == "frame") if secret and kind else None


def check_address(app: App, request: Request) -> None:
    """A page on another site may point its own name at this machine, or post to it."""
    host, public = request.headers.get("host", "").lower(), (app.settings.config.web.public_url or "").lower()
    if not _is_own_name(app, host):
        raise Refusal(403, "host", "This Host is not Runbell's. Behind a proxy, set `web.public_url`.")
    own_origins = (f"http://{host}", f"https://{host}", public.rstrip("/"), public)
    if request.headers.get("origin", public).lower() not in own_origins:
        raise Refusal(403, "origin", "Requests from pages on other sites are refused.")


def admit(app: App, request: Request, access: Access, session: Session | None) -> None:
    if access == "open" or (access == "token" and has_bearer(request, secret_in(app.home.token))):
        app.is_for_token = True
        return
    if not session:
        fix = "Sign in with `runbell ui`."
        if access == "token" and "x-csrf-token" not in request.headers:  # which only a page sends
            fix = "Send the text of the file `token` in Runbell's home as `Authorization: Bearer TOKEN`."
        raise Refusal(401, "unauthorized", fix, {"WWW-Authenticate": "Bearer"})
    is_write = request.method not in ("GET", "HEAD")
    if is_write and not is_same(request.headers.get("x-csrf-token", ""), session.csrf_token):
        raise Refusal(403, "csrf", "This page is from an earlier sign-in. Reload it.")


def has_bearer(request: Request, secret: str) -> bool:
    scheme, _, sent = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and is_same(sent.strip(), secret)


def is_same(sent: str, secret: str) -> bool:
    return hmac.compare_digest(sent.encode(), secret.encode())


def protective_headers(session: Session | None) -> dict[str, str]:
    # An embedded session's cookie is partitioned, so only the editor that signed in can frame it.
    ancestors = "* vscode-webview: vscode-file:" if session and session.is_embedded else "'none'"
    return {
        "Content-Security-Policy": _POLICY + ancestors,
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }


def _is_own_name(app: App, host: str) -> bool:
    web = app.settings.config.web
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        own_names = (*_LOOPBACK, web.host.lower(), urlsplit(web.public_url or "").hostname)
        if name in own_names and "@" not in host:
            return True
        if web.host not in _LOOPBACK:
            return name == app.settings.host.lower() or bool(ipaddress.ip_address(name))
    return False
