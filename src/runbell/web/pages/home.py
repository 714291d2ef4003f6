"""The first page, with the picture of what is coming, and approvals."""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from starlette.requests import Request
from starlette.responses import Response

from runbell.app.agents import installed, library
from runbell.app.context import App, View
from runbell.app.requests import reviews
from runbell.app.runs import progress
from runbell.app.views import groups, run_views, status_views, task_views
from runbell.app.views.outlook import HOUR, Outlook, outlook
from runbell.base import clock
from runbell.base.vocabulary import TROUBLE, Reason, State
from runbell.engines.registry import get_engine
from runbell.store import conversations, history
from runbell.task.engines import AGENT_NAMES
from runbell.task.names import TaskName
from runbell.web.pages.rendering import page, page_routes

_MOST_LISTED, _MOST_DOTS, _MOST_NAMED = 8, 100, 6
_MOST_UNREAD, _MOST_OPENED = 1000, 50

route = page_routes()


@route("GET /")
def home(app: App, request: Request, everything: bool = False) -> Response:
    """`everything` lifts the limit on what needs attention."""
    now, most = time.time(), None if everything else _MOST_LISTED
    tasks = task_views.task_list(app, now)
    if not tasks and not history.recent(app.db, None, 1):
        found = installed.installed_agents(app)
        agents = [(get_engine(name), name in found) for name in AGENT_NAMES]
        return page(
            app, request, "welcome.html", agents=agents, templates=library.template_list(app, Path.home())
        )
    troubled = groups.one_row_each(filter(_is_in_trouble, tasks))
    troubled.sort(key=lambda task: task["last_run_id"] or 2**62, reverse=True)
    unfinished = [
        *history.running(app.db),
        *(run for run in history.pending(app.db) if run.reason != Reason.MISSED and not run.queued),
    ]
    approvals = groups.one_row_each(
        task for task in tasks if task["state"] == State.NEEDS_APPROVAL or task["requested"]
    )
    unread = groups.by_file(history.unread(app.db, _MOST_UNREAD), lambda run: run.task)[:_MOST_LISTED]
    return page(
        app,
        request,
        "home.html",
        troubled=[(task, history.get(app.db, task["last_run_id"] or 0)) for task in troubled[:most]],
        more_troubled=len(troubled) - len(troubled[:most]),
        approvals=approvals[:most],
        more_approvals=len(approvals) - len(approvals[:most]),
        questions=[run_views.run_record(app, run) for run in conversations.waiting(app.db)],
        asking=[run_views.run_record(app, run) for run in progress.asking(app)[:most]],
        inbox=[_inbox_entry(app, runs) for runs in unread],
        queues=[
            (history.first_in_queue(app.db, name), length)
            for name, length in Counter(history.queue_lengths(app.db)).most_common(2 * _MOST_LISTED)
        ],
        workers=status_views.worker_views(app, now),
        unfinished=[run_views.run_record(app, run) for run in unfinished[: 2 * _MOST_LISTED]],
    )


@route("GET /outlook")
def coming(app: App, request: Request) -> Response:
    """A part of the first page, fetched after it, since it reads every schedule."""
    now, zone = time.time(), ZoneInfo(app.settings.zone)
    local = datetime.fromtimestamp(now, zone)
    start = local.replace(minute=0, second=0, microsecond=0).timestamp()
    found = outlook(app, now, start, 7 * 24)
    today = groups.by_file(
        (each for each in found if each.slots[0] < start + 24 * HOUR), lambda each: each.name
    )
    lanes = [
        (
            TaskName.of(each.name).base if others else each.name,
            clock.iso(each.slots[0], zone.key),
            [(slot - start) / HOUR for slot in _dots(each, start + 24 * HOUR)],
        )
        for each, *others in today[:_MOST_LISTED]
    ]
    by_hour: dict[int, list[Outlook]] = defaultdict(list)
    for each in found:
        for slot in each.slots:
            by_hour[int((slot - start) // HOUR)].append(each)
    cells: Counter[tuple[int, int]] = Counter()
    firsts: dict[int, dict[str, str]] = defaultdict(dict)  # by day, some tasks and the first time of each
    for hour, due in sorted(by_hour.items()):
        moment = datetime.fromtimestamp(begins := start + hour * HOUR, zone)
        cells[day := (moment.date() - local.date()).days, moment.hour] += len(due)
        for each in due[: _MOST_NAMED + 1]:
            first = datetime.fromtimestamp(each.slots[bisect_left(each.slots, begins)], zone)
            firsts[day].setdefault(TaskName.of(each.name).base, f"{first:%H:%M}")
    return page(
        app,
        request,
        "outlook.html",
        lanes=lanes,
        more=len(today) - len(lanes),
        marks=[(hour, datetime.fromtimestamp(start + hour * HOUR, zone).hour) for hour in range(0, 24, 4)],
        days=[
            (local + timedelta(day), [cells[day, hour] for hour in range(24)], firsts[day])
            for day in range(7)
        ],
        most_named=_MOST_NAMED,
        busiest=max(cells.values(), default=1),
    )


@route("GET /approvals/{name}")
def review(app: App, request: Request, name: str) -> Response:
    return page(app, request, "approval.html", review=reviews.review(app, name, time.time()))


@route("POST /approvals/{name}")
def approve(app: App, name: str, digest: str) -> View:
    return {"name": reviews.approve(app, name, digest, time.time())[0].name}


@route("DELETE /approvals/{name}")
def reject(app: App, name: str) -> View:
    reviews.reject(app, name)
    return {}


def _inbox_entry(app: App, runs: list[history.Run]) -> View:
    troubled_first = sorted(runs, key=lambda run: run.status not in TROUBLE)
    return {
        "newest": runs[0].id,
        "count": len(runs),
        "outcomes": groups.tally(run.status for run in runs),
        "runs": [run_views.inbox_record(app, run) for run in troubled_first[:_MOST_OPENED]],
    }


def _dots(task: Outlook, end: float) -> list[float]:
    """Every slot, or one an hour where they would merge anyway."""
    slots = task.slots_before(end, _MOST_DOTS)
    return slots if len(slots) < _MOST_DOTS else [slot for slot in task.slots if slot < end]


def _is_in_trouble(task: View) -> bool:
    is_failing = task["last_status"] in TROUBLE and task["last_reason"] != Reason.QUESTION
    is_failing = (is_failing or task["watch_error"]) and task["state"] in (State.ACTIVE, State.PAUSED)
    return bool(
        is_failing or task["state"] == State.INVALID or (task["state"] == State.PAUSED and task["failures"])
    )
