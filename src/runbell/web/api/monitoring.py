"""Routes for watching: health, Prometheus metrics and the event stream."""

import re
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import closing

import anyio
import msgspec
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from runbell import __version__
from runbell.app.context import App, View
from runbell.app.views import status_views
from runbell.app.views.feed import Feed
from runbell.app.views.health import why_held_up
from runbell.base.clock import awake_seconds
from runbell.base.disk import has_room
from runbell.base.home import Home
from runbell.base.text import CONTROL
from runbell.store import activity, history, task_rows
from runbell.web.api.shapes import api_routes
from runbell.web.replies import Refusal
from runbell.web.routing import Routes

_LOOK_SECONDS = 0.2
_KEEP_ALIVE_SECONDS = 15

for_anyone, at_the_root, route = Routes("", "open"), Routes("", "token"), api_routes()


@for_anyone("GET /healthz")
def get_health(app: App) -> View:
    """Fails unless the daemon is up, its database opens, its disk has room and nothing holds it up."""
    if not has_room(app.home.root) or why_held_up(app.home):
        raise Refusal(503, "storage", "Nothing can be scheduled. `runbell doctor` says why.")
    return {"status": "ok"}


@at_the_root("GET /metrics")
def get_metrics(app: App) -> Response:
    """In Prometheus' text format."""
    return Response(generate_latest(_Metrics(app)), media_type="text/plain; version=0.0.4")


@route("GET /events")
def stream_events(app: App, request: Request) -> Response:
    """Server-sent events: `hello`, then `run`, `task` and `status` as they change. Nothing is replayed,
    so read what you need after each `hello`."""
    return StreamingResponse(_events(app.home, request.scope["is_stopping"]), media_type="text/event-stream")


ROUTES = [*for_anyone, *at_the_root, *route]


async def _events(home: Home, is_stopping: Callable[[], bool]) -> AsyncIterator[bytes]:
    app = App(home)
    with closing(app.db):
        feed, spoke_at = Feed(app), awake_seconds()
        yield b"retry: 1000\n" + _event("hello", feed.status)
        while not is_stopping():
            await anyio.sleep(_LOOK_SECONDS)
            news = b"".join(_event(*each) for each in feed.news())
            if news or awake_seconds() - spoke_at > _KEEP_ALIVE_SECONDS:
                spoke_at = awake_seconds()
                yield news or b":\n\n"


def _event(kind: str, data: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), msgspec.json.encode(data))


class _Metrics(Collector):
    def __init__(self, app: App) -> None:
        self._app = app

    def collect(self) -> Iterator[Metric]:
        db = self._app.db
        status, rows = status_views.status_view(self._app, time.time()), task_rows.listing(db)
        totals, last = activity.totals(db, 0), history.headline_runs(db)
        yield _metric("info", "The version.", {__version__: 1}, "version")
        yield _metric("tasks", "Tasks by state.", status["tasks_by_state"], "state")
        for name in ("paused", "runs_running", "runs_pending", "runs_missed", "awaiting_approval"):
            yield _metric(name, f"`{name}` of the status.", {"": status[name]})
        outcomes = {"good": totals.runs - totals.failed, "failed": totals.failed}
        yield _metric(
            "runs_total", "Runs that ended; failed includes blocked and unknown.", outcomes, "outcome"
        )
        yield _metric("tokens_total", "Tokens used.", {"": totals.tokens})
        yield _metric("cost_usd_total", "Cost, as far as it is known.", {"": totals.cost_usd})
        failures = {row.name: row.progress.failures for row in rows}
        yield _metric("task_failures", "Failures in a row.", failures, "task")
        slots = {row.name: row.next_slot for row in rows if row.next_slot}
        yield _metric("task_next_run_timestamp_seconds", "The next slot.", slots, "task")
        ends = {name: run.finished_at for name, run in last.items() if run.finished_at}
        yield _metric("task_last_run_timestamp_seconds", "When the latest run ended.", ends, "task")


def _metric(name: str, about: str, values: Mapping[str, float], label: str = "") -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = kind(f"runbell_{name}", about, labels=[label] if label else [])
    for text, value in values.items():
        metric.add_metric([re.sub(CONTROL, lambda found: ascii(found[0])[1:-1], text)], value)
    return metric
