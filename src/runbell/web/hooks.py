"""`POST /hooks/NAME`, alone on its port, so that exposing it exposes nothing else."""

import asyncio
import hmac
import re
import time
from contextlib import closing, suppress
from urllib.parse import unquote_plus

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from runbell.app.context import App
from runbell.app.runs import triggers
from runbell.app.tasks import index, webhooks
from runbell.base import doorbell
from runbell.base.errors import BadInput
from runbell.base.home import Home
from runbell.base.vocabulary import Trigger
from runbell.store import history, task_rows
from runbell.store.database import transaction
from runbell.store.task_rows import TaskRow
from runbell.task.names import normal_name
from runbell.web.gate import has_bearer, is_same
from runbell.web.replies import Refusal, body_of, error_reply, failure_of, json_reply

_DELIVERY_HEADERS = ("x-github-delivery", "x-delivery-id", "idempotency-key", "webhook-id")


def build(home: Home) -> ASGIApp:
    # First come, first served. Left to SQLite's lock, some of a burst wait longer than GitHub does.
    turn = asyncio.Lock()

    async def site(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            if not scope["path"].startswith("/hooks/"):
                raise Refusal(404, "not_found", "Only /hooks/NAME is here.")
            if request.method != "POST":
                raise Refusal(405, "method", "A webhook takes POST.", {"Allow": "POST"})
            body = await body_of(request)
            async with turn:
                response = await run_in_threadpool(_receive, home, request, body)
        except ClientDisconnect:
            return
        except Refusal as refusal:
            response = error_reply(refusal, home)
        except Exception as error:  # its message may name paths, and the caller may be anyone
            response = json_reply(
                {"error": "Try again later.", "cause": failure_of(error, home)[1].cause}, 503
            )
        await response(scope, receive, send)

    return site


def _receive(home: Home, request: Request, body: bytes) -> Response:
    app, name = App(home), normal_name(request.scope["path"].removeprefix("/hooks/"))
    with closing(app.db):
        if known := task_rows.get(app.db, name):
            index.refresh(app, time.time(), [known.file])
        row = task_rows.get(app.db, name)
        has_webhook = row and row.parsed.has_webhook and row.parsed.present
        # The same answer for no such task and for a wrong secret, so that names cannot be found by trying.
        if not (row and has_webhook and _is_authentic(app, row, request, body)):
            fix = "Send the task's secret as a bearer token, or sign the body with it in X-Hub-Signature-256."
            raise Refusal(401, "unauthorized", fix, {"WWW-Authenticate": "Bearer"})
        if request.headers.get("x-github-event") == "ping":
            return json_reply({"status": "ready"})
        return _start(app, row, request, body)


def _is_authentic(app: App, row: TaskRow, request: Request, body: bytes) -> bool:
    with suppress(BadInput):
        if secret := webhooks.secret_of(app, row):
            signature = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
            return has_bearer(request, secret) or is_same(
                request.headers.get("x-hub-signature-256", ""), signature
            )
    return False


def _start(app: App, row: TaskRow, request: Request, body: bytes) -> Response:
    given = history.Input(
        _text_of(request, body), "a webhook", event=request.headers.get("x-github-event", "")
    )
    if fault := triggers.fault_in(given):
        raise Refusal(400, "bad_input", fault)
    delivery, now = next(filter(None, map(request.headers.get, _DELIVERY_HEADERS)), None), time.time()
    with transaction(app.db):
        key = triggers.event_key(row, Trigger.WEBHOOK, delivery)
        if key and (earlier := history.with_trigger_key(app.db, key)):
            return json_reply({"status": "duplicate", "run": earlier.id})
        if why := triggers.why_closed(app, row, now):
            raise Refusal(409, "not_possible", why)
        run = triggers.add_run(app, row, Trigger.WEBHOOK, delivery, given, now)
    doorbell.ring(app.home.doorbell)
    if run:
        return json_reply({"status": "accepted", "run": run.id}, 202)
    cause, why = (
        ("queue_full", triggers.QUEUE_IS_FULL)
        if row.task.overlap == "queue"
        else ("overlap", "A run of the task already waits.")
    )
    raise Refusal(429, cause, f"{why} Send it again later.", {"Retry-After": "60"})


def _text_of(request: Request, body: bytes) -> str:
    """GitHub's form has the JSON as its one field. Any other body, such as that of `curl -d`, stays whole."""
    is_form = request.headers.get("content-type", "").lower().startswith("application/x-www-form-urlencoded")
    try:
        text = body.decode("utf-8-sig")
        field = re.fullmatch("payload=([^&]*)", text) if is_form else None
        return unquote_plus(field[1], errors="strict") if field else text
    except UnicodeDecodeError:
        raise Refusal(400, "bad_input", "The body must be UTF-8 text.") from None
