"""JSON replies, errors as JSON with a cause, and the limit on what a request may carry."""

import logging
import sqlite3
from collections.abc import Mapping

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from runbell.app.faults import Fault, explained_error
from runbell.base import errors
from runbell.base.home import Home
from runbell.task.problem import Problem

MAX_BODY_BYTES = 2 * 1024**2

log = logging.getLogger(__name__)


class Refusal(errors.RunbellError):
    """Of the request itself, before any task is looked at."""

    def __init__(
        self, status: int, cause: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.cause, self.headers = status, cause, headers


class Failure(msgspec.Struct, omit_defaults=True):
    error: str
    cause: str
    key: str | None = None  # the task's key that is at fault


_KINDS = (
    (errors.NotFound, 404, "not_found"),
    (errors.AlreadyExists, 409, "exists"),
    (errors.BadInput, 400, "bad_input"),
    (errors.VersionConflict, 409, "version_conflict"),
    (errors.NeedsApproval, 403, "needs_approval"),
    (errors.Forbidden, 403, "forbidden"),
    (Fault, 500, "fault"),
    (errors.RunbellError, 409, "not_possible"),
)


def json_reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def failure_of(error: Exception, home: Home) -> tuple[int, Failure]:
    if isinstance(error, Refusal):
        return error.status, Failure(str(error), error.cause)
    explained = explained_error(error, home)
    status, cause = next((status, cause) for kind, status, cause in _KINDS if isinstance(explained, kind))
    if isinstance(error, sqlite3.Error):
        status, cause = 503, "storage"
    elif status == 500:
        log.error("a request failed", exc_info=error)
    key = ".".join(error.key) if isinstance(error, Problem) else None
    return status, Failure(str(explained).encode(errors="replace").decode(), cause, key or None)


def error_reply(error: Exception, home: Home) -> Response:
    status, failure = failure_of(error, home)
    return json_reply(failure, status, error.headers if isinstance(error, Refusal) else None)


async def body_of(request: Request) -> bytes:
    too_large = Refusal(413, "too_large", "The body is larger than the limit of 2 MB. Send less.")
    if int(request.headers.get("content-length") or 0) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)
