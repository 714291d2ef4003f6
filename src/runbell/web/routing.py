"""Routes as functions. Parameters come from the path, and then from the query or a JSON body."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar
from urllib.parse import unquote

import msgspec
from starlette.requests import Request

from runbell.app.arguments import Parameters
from runbell.base.errors import BadInput
from runbell.store.history import Run
from runbell.store.notices import Notice
from runbell.web.replies import Refusal

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
R = TypeVar("R", Run, Notice)
# Who may call: anyone; the token or a signed-in browser; or only such a browser, where a person sits.
Access = Literal["open", "token", "person"]


@dataclass
class Paged(list[T]):
    """Sent as a bare array, with the rest in headers."""

    items: list[Any]
    total: int | None
    next: dict[str, int] | None  # the query parameters that lead on

    def __post_init__(self) -> None:
        self.extend(self.items)  # for callers of the routes that used to return plain lists

    @classmethod
    def by_id(cls, found: list[R], limit: int, total: int, view: Callable[[R], T]) -> "Paged[T]":
        """`found` is newest first, and has one more than `limit` if a page follows."""
        onward = {"before": found[limit - 1].id} if found[limit:] else None
        return cls([view(each) for each in found[:limit]], total, onward)


class Route:
    def __init__(
        self, method: str, path: str, function: Callable[..., Any], access: Access, status: int
    ) -> None:
        self.method, self.path, self.function = method, path, function
        self.access, self.status = access, status
        self.parameters = Parameters(function)
        self.pattern = re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(path)))

    @property
    def has_body(self) -> bool:
        return self.method not in ("GET", "DELETE")

    def arguments(self, request: Request, body: bytes) -> dict[str, Any]:
        found = self.pattern.fullmatch(raw_path(request))
        assert found
        sent: dict[str, Any] = {name: value for name, value in request.query_params.items() if value}
        if self.has_body and body.strip():
            try:
                sent |= msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=dict[str, Any])
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                raise BadInput(f"The body must be a JSON object in UTF-8: {error}.") from None
        if clash := sent.keys() & found.groupdict():
            raise BadInput(f"`{clash.pop()}` is part of the path. Leave it out here.")
        arguments = self.parameters.read(
            sent | {name: unquote(text) for name, text in found.groupdict().items()}
        )
        return arguments | ({"request": request} if self.parameters.takes_request else {})


class Routes(list[Route]):
    def __init__(self, prefix: str, access: Access) -> None:
        self._prefix, self._access = prefix, access

    def __call__(self, line: str, status: int = 200) -> Callable[[F], F]:
        method, path = line.split()

        def register(function: F) -> F:
            self.append(Route(method, self._prefix + path, function, self._access, status))
            return function

        return register


def raw_path(request: Request) -> str:
    """Not yet decoded, so that a `%2F` in a task's name stays apart from a slash."""
    return str(request.scope["raw_path"].decode("latin-1"))


def is_visit(request: Request) -> bool:
    """Whether a browser asks for a page."""
    return "text/html" in request.headers.get("accept", "") and not raw_path(request).startswith("/api/")


def find_route(routes: Iterable[Route], request: Request) -> Route:
    path = raw_path(request)
    by_method = {route.method: route for route in routes if route.pattern.fullmatch(path)}
    if not by_method:
        if is_visit(request):
            raise Refusal(404, "not_found", "There is no page at this address.")
        hint = "/api/v1/openapi.json lists the routes. Write a `/` in a task's name as %2F."
        raise Refusal(404, "not_found", f"There is no such route. {hint}")
    if not (route := by_method.get("GET" if request.method == "HEAD" else request.method)):
        allowed = ", ".join(by_method)
        raise Refusal(405, "method", f"This route takes {allowed}.", {"Allow": allowed})
    return route
