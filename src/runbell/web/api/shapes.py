"""What routes share: their parameters, and the fields that the OpenAPI document promises."""

from typing import Annotated

from msgspec import Meta, Struct

from runbell.app.context import View
from runbell.base.vocabulary import Reason, State, Status
from runbell.web.routing import Routes

Name = Annotated[str, Meta(description="A task's name. Write `/` as %2F.", min_length=1, max_length=600)]
RunReference = Annotated[
    str, Meta(description="A run's id, or a task's name for its latest.", max_length=600)
]
Version = Annotated[int | None, Meta(description="409 unless the task is still at this `version`.")]
Limit = Annotated[int, Meta(ge=1, le=1000)]
Position = Annotated[int, Meta(ge=0, le=2**53)]


def api_routes() -> Routes:
    return Routes("/api/v1", "token")


class ListedTask(Struct):
    """One task on its own also has `prompt`, `rules`, `next_runs` and every key."""

    name: str
    description: str | None
    schedule: str | list[str] | None
    summary: str | None
    timezone: str | None
    enabled: bool
    state: State
    error: str | None
    failures: int
    next_run: str | None
    last_run: str | None
    last_run_id: int | None
    last_status: Status | None
    last_reason: Reason | None
    engine: str | None
    cwd: str | None
    version: int
    path: str | None
    source: str | None
    requested: list[str] | None
    queued: int = 0
    watches: str | None = None
    watch_looked_at: str | None = None
    watch_failed_at: str | None = None
    watch_error: str | None = None


TaskView = Annotated[View, ListedTask]
