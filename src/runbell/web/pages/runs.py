"""The history, and one run."""

import hashlib
import time

from starlette.requests import Request
from starlette.responses import Response

from runbell.app.context import App, View
from runbell.app.requests import grants, merges, run_control
from runbell.app.runs import changes, progress, records, spending
from runbell.app.runs.replying import why_no_reply
from runbell.app.views import explanations, run_views
from runbell.base import clock
from runbell.base.errors import RunbellError
from runbell.base.home import short_path
from runbell.base.vocabulary import Status
from runbell.store import conversations, history, task_rows
from runbell.task.engines import SCRIPTS
from runbell.web.api.shapes import Position
from runbell.web.pages import markup
from runbell.web.pages.diffs import diff_for_page
from runbell.web.pages.rendering import language_of, page, page_routes
from runbell.web.pages.timeline import steps_of

_PAGE, _CHARTED_DAYS, _MOST_STEPS, _MOST_COUNTED = 50, 30, 300, 10_000

route = page_routes()


@route("GET /runs")
def run_list(
    app: App,
    request: Request,
    task: str | None = None,
    status: str | None = None,
    trigger: str | None = None,
    before: Position = 0,
    search: str | None = None,
) -> Response:
    now = time.time()
    run_views.take_in_results(app, now)
    wanted = _filter(app, task, status, trigger, search)
    found = history.page(app.db, wanted, _PAGE + 1, before)
    days = spending.by_day(app, now, _CHARTED_DAYS, wanted)
    return page(
        app,
        request,
        "runs.html",
        runs=[run_views.run_record(app, run, search=search) for run in found[:_PAGE]],
        has_more=len(found) > _PAGE,
        clearable=history.count_clearable(app.db, wanted, _MOST_COUNTED),
        most_counted=_MOST_COUNTED,
        days=[(day, spending.usage_view(totals)) for day, totals in days.items()],
        total=spending.usage_view(spending.added(days.values())),
        chosen={"task": task, "status": status, "trigger": trigger, "before": before, "search": search},
    )


@route("DELETE /runs")
def clear_history(
    app: App,
    task: str | None = None,
    status: str | None = None,
    trigger: str | None = None,
    search: str | None = None,
) -> View:
    run_control.clear_history(app, _filter(app, task, status, trigger, search))
    return {}


def _filter(
    app: App, task: str | None, status: str | None, trigger: str | None, search: str | None
) -> history.Filter:
    """A task's whole name means that task alone, so that its History link takes in no other."""
    if task and not (task_rows.exists(app.db, task) or history.latest(app.db, task)):
        return history.Filter(None, status, trigger, search, name_part=task.strip() or task)
    return history.Filter(task, status, trigger, search)


@route("GET /runs/{run}")
def run_page(app: App, request: Request, run: str) -> Response:
    found = progress.find_run(app, run, time.time())
    events = steps_of(records.events_of(app, found))
    turns = conversations.turns(app.db, found)
    # A branch is reviewed whole. In a checkout each turn has its own changes, and its own undo.
    changed = changes.turns_with_changes(app, found)[-1]
    changed = changed if changed.commit_hash else found
    view, diff, diff_error = run_views.run_record(app, found, with_texts=True), "", None
    try:
        diff = diff_for_page(app.home, changed) if changed.commit_hash or view.changes else ""
    except RunbellError as error:
        diff_error = str(error)
    return page(
        app,
        request,
        "run.html",
        run=view,
        changed=run_views.run_record(app, changed),
        turns=[(run_views.inbox_record(app, turn), conversations.said_in(app.db, turn)) for turn in turns],
        takes_reply=not why_no_reply(app, turns[0]),
        question=next(
            (run_views.run_record(app, turn) for turn in turns if conversations.is_waiting(app.db, turn)),
            None,
        ),
        prompt_hash=view.prompt and hashlib.sha256(view.prompt.encode()).hexdigest(),
        has_task=bool(task_rows.get(app.db, found.task)),
        offers_grants=bool(found.attempt) and grants.offers_grants(app, found),
        waits=explanations.waiting_for(app, found) if found.status == Status.PENDING else None,
        steps=[
            (clock.iso(event.at, app.settings.zone), type(event).__name__.lower(), event)
            for event in events[-_MOST_STEPS:]
        ],
        most_steps=_MOST_STEPS,
        diff=diff,
        diff_error=diff_error,
        is_cancelling=found.cancel_requested and not view.finished_at,
        scripts=SCRIPTS,
        longest_answer=markup.LONGEST_ANSWER,
    )


@route("POST /runs/{run}/apply")
def apply(app: App, request: Request, run: str) -> View:
    _ = language_of(app, request).gettext
    applied = merges.apply_and_record(app, progress.find_changes(app, run, time.time()))
    facts = {
        "branch": applied.branch,
        "folder": short_path(applied.repository),
        "commit": applied.commit[:12],
    }
    if applied.was_there_already:
        said = _(
            "Nothing was changed: %(branch)s in %(folder)s has had these changes already. "
            "If you reverted them, revert that commit to get them back."
        )
        return {"warnings": [said % facts]}
    return {"said": _("Applied to %(branch)s in %(folder)s, which is now at %(commit)s.") % facts}


@route("POST /runs/{run}/again")
def run_again(app: App, run: str) -> View:
    now = time.time()
    return {"id": run_control.run_again(app, progress.find_run(app, run, now), now).id}


@route("POST /runs/{run}/allow")
def allow(app: App, run: str, denial: Position) -> View:
    now = time.time()
    return {"id": grants.allow_and_run(app, progress.find_run(app, run, now), denial, now).id}
