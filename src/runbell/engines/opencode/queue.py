"""Queueing a prompt into a session of a running `opencode serve`."""

import base64
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, quote, urlsplit

import httpx2

from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Event, Session, Verdict
from runbell.engines.protocol import Blocked, Halt, Queued, Request
from runbell.engines.shared.proxies import client_options
from runbell.engines.shared.queueing import UNREAD, no_connection, uncertain
from runbell.engines.shared.verdicts import lost_session

_TIMEOUT_SECONDS = 30
_RECENT_MESSAGES = 50
_SAY_WHERE = (
    "Say where `opencode serve` listens, as in "
    "`runbell config set engines.opencode.url http://127.0.0.1:4096`."
)
_SAVE_PASSWORD = "Save it with `runbell env set OPENCODE_SERVER_PASSWORD`."
_READ_ONLY = [{"permission": name, "pattern": "*", "action": "ask"} for name in ("edit", "bash")]


def deliver(request: Request, record: Callable[[Event], None]) -> Verdict:
    server = _Server(request)
    try:
        if request.last_queued and _is_unread(server, request.last_queued):
            return UNREAD
        if not request.session_id:
            session = server.call(
                "POST", "/session", {"title": f"Runbell: {request.name}", "permission": _READ_ONLY}
            )
        elif not (session := server.call("GET", f"/session/{request.session_id}")):
            return lost_session("OpenCode")
    except (OSError, httpx2.HTTPError) as error:
        return no_connection(f"`opencode serve` at {request.url}", error)
    record(Session(session["id"]))
    server.directory = session["directory"]
    parts: list[dict[str, Any]] = [
        {"type": "text", "text": request.prompt, "metadata": {"runbell": request.message_id}},
        *(
            {
                "type": "file",
                "mime": image.media_type,
                "url": f"data:{image.media_type};base64,{image.base64}",
            }
            for image in request.images
        ),
    ]
    # Left out, these would be the server's defaults, and a session in plan mode would start to edit.
    chosen = {"agent": session.get("agent")} if session.get("agent") else {}
    try:
        accepted = server.call("POST", f"/session/{session['id']}/prompt_async", {"parts": parts} | chosen)
    except (OSError, httpx2.HTTPError) as error:
        return uncertain("OpenCode", error)
    return lost_session("OpenCode") if accepted is None else Verdict(Status.DELIVERED)


def _is_unread(server: "_Server", queued: Queued) -> bool:
    messages = server.call("GET", f"/session/{queued.session_id}/message?limit={_RECENT_MESSAGES}") or []
    for message in reversed(messages):
        if message["info"]["role"] == "assistant":
            return False
        if any((part.get("metadata") or {}).get("runbell") == queued.message_id for part in message["parts"]):
            return True
    return False


def _address(written: str) -> SplitResult:
    with suppress(ValueError):  # which reading a malformed `port` raises too
        url = urlsplit(written.strip())
        if "@" in url.netloc:
            raise Blocked(Reason.AUTH, f"Take the password out of `engines.opencode.url`. {_SAVE_PASSWORD}")
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    raise Blocked(Reason.ENGINE, _SAY_WHERE)


class _Server:
    """Its password follows no redirect, and that of a server on this machine passes no proxy."""

    def __init__(self, request: Request) -> None:
        self._url = _address(request.url or "")
        self.directory = str(request.cwd)
        self._env = request.env
        self._headers = {"Content-Type": "application/json"}
        if password := request.env.get("OPENCODE_SERVER_PASSWORD"):
            login = f"{request.env.get('OPENCODE_SERVER_USERNAME') or 'opencode'}:{password}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"

    def call(self, method: str, path: str, body: object = None) -> Any:
        """None when there is no such thing."""
        query = f"{'&' if '?' in path else '?'}directory={quote(self.directory)}"
        url = f"{self._url.scheme}://{self._url.netloc}{self._url.path.rstrip('/')}{path}{query}"
        with httpx2.Client(timeout=_TIMEOUT_SECONDS, **client_options(url, self._env)) as client:
            sent = None if body is None else json.dumps(body)
            response = client.request(method, url, content=sent, headers=self._headers)
        content = response.content
        if response.status_code == 401:
            raise Blocked(
                Reason.AUTH, f"`opencode serve` wants its password, or refused it. {_SAVE_PASSWORD}"
            )
        if response.status_code == 404:
            return None
        if response.status_code >= 300:
            said = content.decode(errors="replace")[:500]
            raise Halt(
                Verdict(
                    Status.FAILED, Reason.ERROR, f"`opencode serve` answered {response.status_code}: {said}"
                )
            )
        try:
            return json.loads(content or b"{}")
        except ValueError:
            raise Blocked(
                Reason.ENGINE, f"Something else answers at {self._url.netloc}. {_SAY_WHERE}"
            ) from None
