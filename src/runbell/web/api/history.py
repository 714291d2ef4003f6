"""Routes for runs."""

import time
from functools import partial
from itertools import islice
from typing import Literal

from starlette.responses import PlainTextResponse, Response

from runbell.app.context import App, View
from runbell.app.requests import follow_ups, merges, queues, replies, run_control, undo
from runbell.app.runs import changes, progress, records
from runbell.app.views import run_views
from runbell.app.views.run_record import RunRecord
from runbell.base.vocabulary import Status, Trigger
from runbell.engines.events import Event
from runbell.store import history
from runbell.store.history import Run
from runbell.task.names import normal_name
from runbell.web.api.shapes import Limit, Name, Position, RunReference, api_routes
from runbell.web.routing import Paged

route = api_routes()


@route("POST /tasks/{name}/run", 202)
def run_task(
    app: App,
    name: Name,
    keep: bool = False,
    input: str | None = None,  # noqa: A002
    event: str | None = None,
) -> RunRecord:
    """Run it now. `keep` leaves its next slot alone. `input` tries an event, and `event` names that."""
    given = queues.given_by_hand(input, event)
    return run_views.run_record(app, run_control.run_now(app, name, time.time(), keep=keep, given=given))


@route("DELETE /tasks/{name}/queue")
def clear_queue(app: App, name: Name) -> View:
    """Cancel all that waits in its queue."""
    return {"cancelled": queues.clear(app, name, time.time())}


@route("DELETE /tasks/{name}/runs")
def forget_task_runs(app: App, name: Name) -> View:
    """Remove its history, with the logs and branches."""
    return _forget(app, history.recent(app.db, normal_name(name), -1))


@route("GET /runs")
def list_runs(
    app: App,
    task: str | None = None,
    status: Status | None = None,
    trigger: Trigger | None = None,
    limit: Limit = 50,
    before: Position = 0,
    search: str | None = None,
) -> Paged[RunRecord]:
    """Newest first, from below the id `before`. `Link` leads to the next page.

    `search` is words that its answer or error must all have.
    """
    run_views.take_in_results(app, time.time())
    chosen = history.Filter(task and normal_name(task), status, trigger, search)
    found = history.page(app.db, chosen, limit + 1, before)
    view = partial(run_views.run_record, app, search=search)
    return Paged.by_id(found, limit, history.count(app.db, chosen), view)


@route("GET /runs/{run}")
def get_run(app: App, run: RunReference) -> RunRecord:
    """One run, with its `output` and `prompt`."""
    return run_views.run_record(app, progress.find_run(app, run, time.time()), with_texts=True)


@route("DELETE /runs/{run}")
def forget_run(app: App, run: RunReference) -> View:
    """Remove it, with its logs and branch."""
    return _forget(app, [progress.find_run(app, run, time.time())])


@route("GET /runs/{run}/events")
def list_run_events(app: App, run: RunReference, offset: Position = 0, limit: Limit = 1000) -> list[Event]:
    """What it did, step by step."""
    records.require_logs(app, found := _started(app, run))
    return list(islice(records.events_of(app, found), offset, offset + limit))


@route("GET /runs/{run}/log")
def get_run_log(app: App, run: RunReference) -> Response:
    """What the engine itself printed, as text."""
    records.require_logs(app, found := _started(app, run))
    return PlainTextResponse("".join(records.raw_logs(app, found)))


@route("POST /runs/{run}/cancel")
def cancel_run(app: App, run: RunReference) -> RunRecord:
    """Stop it, and every process that it started."""
    return run_views.run_record(app, run_control.cancel_and_wait(app, run, time.time()))


@route("POST /runs/{run}/reply", 202)
def reply_to_run(
    app: App, run: RunReference, text: str = "", decision: replies.Decision | None = None
) -> RunRecord:
    """Start a run that goes on in its session. The token may `deny` what it asks, but not `allow` it."""
    now = time.time()
    answered = replies.reply(app, replies.find(app, run, now), now, text=text, decision=decision)
    return run_views.run_record(app, answered)


@route("GET /runs/{run}/diff")
def get_run_diff(app: App, run: RunReference, stat: bool = False) -> View:
    """What it changed in its worktree or the checkout."""
    return changes.whole_diff_view(
        app, progress.find_changes(app, run, time.time()), *(["--stat"] if stat else [])
    )


@route("POST /runs/{run}/apply")
def apply_run(app: App, run: RunReference, pr: bool = False, draft: bool = False) -> View:
    """Bring its changes into the repository's current branch, or open a pull request."""
    found = progress.find_changes(app, run, time.time())
    if pr or draft:
        url, remarks = merges.propose(app, found, is_draft=draft)
        return {"id": found.id, "pull_request": url, "warnings": remarks}
    return {"id": found.id} | merges.apply_and_record(app, found)._asdict()


@route("POST /runs/{run}/undo")
def undo_run(app: App, run: RunReference) -> View:
    """Take back what it changed in the checkout or, if it is `undone`, take back the undo."""
    found = _started(app, run)
    return {"id": found.id} | undo.undo(app, found, time.time())._asdict()


@route("GET /runs/{run}/open")
def open_run(app: App, run: RunReference) -> View:
    """The command that continues its session."""
    return follow_ups.opening(app, _started(app, run)).view


@route("GET /inbox")
def list_inbox(app: App, limit: Limit = 100, before: Position = 0) -> Paged[RunRecord]:
    """Unread results and failures, with their `output`, from below the id `before`. They stay unread."""
    run_views.take_in_results(app, time.time())
    found = history.unread(app.db, limit + 1, before_id=before)
    return Paged.by_id(found, limit, history.count_unread(app.db, -1), partial(run_views.inbox_record, app))


@route("POST /inbox/read")
def mark_read(app: App, ids: list[Position] | None = None, up_to: Position = 2**53) -> View:
    """Mark these runs read, or all up to an id."""
    chosen = (
        history.unread(app.db)
        if ids is None
        else (history.get(app.db, each) for each in sorted(set(ids), reverse=True))
    )
    read = [run for run in chosen if run and run.unread and run.id <= up_to]
    run_control.mark_read(app, read)
    return {"read": [run.id for run in read]}


@route("GET /missed")
def list_missed(app: App) -> list[RunRecord]:
    """Missed runs that wait for an answer."""
    return [run_views.run_record(app, run) for run in progress.asking(app)]


@route("POST /missed")
def settle_missed(app: App, action: Literal["run", "skip"], run: RunReference = "") -> View:
    """Run or skip one of them, or all."""
    settled = run_control.settle_missed(app, run or None, time.time(), run_it=action == "run")
    return {"settled": [each.id for each in settled]}


def _started(app: App, reference: str) -> Run:
    return progress.find_run(app, reference, time.time(), prefer_started=True)


def _forget(app: App, chosen: list[Run]) -> View:
    forgotten, remarks = run_control.forget_with_branches(app, chosen)
    return {"forgotten": [run.id for run in forgotten], "warnings": remarks}
