"""The editor, and what it asks for while someone types."""

import time
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import quote
from zoneinfo import available_timezones

import msgspec
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from runbell.app.agents import catalog, confining, installed, library
from runbell.app.context import App, View
from runbell.app.requests import credentials, rehearsals
from runbell.app.runs import goals, reports
from runbell.app.tasks.sources import added_sources, source_of
from runbell.app.views import explanations, groups, task_views
from runbell.base.errors import BadInput
from runbell.engines.registry import engine_names
from runbell.store import history
from runbell.store.task_rows import TaskRow
from runbell.task.edit import SHORT_FOR
from runbell.task.engines import EDITORS, OWN_SHELL
from runbell.task.file import read_task_text
from runbell.task.frontmatter import parse_document
from runbell.task.model import Task
from runbell.task.validate import build_task
from runbell.task.values import typed_settings
from runbell.timing.schedule import parse_schedule
from runbell.timing.wording import with_zone
from runbell.web.pages.fields import TABS, form_values
from runbell.web.pages.rendering import language_of, page, page_routes
from runbell.web.pages.summaries import summary_of

route = page_routes()


@route("GET /new")
def new_task(app: App, request: Request, template: str = "", cwd: str = "", engine: str = "") -> Response:
    values = form_of(app, None, "")[0] | {"cwd": cwd, "engine": engine}
    if "permissions" not in app.settings.defaults and engine not in EDITORS and confining.works_here(app):
        values["permissions.preset"] = "confined"
    return _editor(app, request, values, task=None, template=template, sources=added_sources(app))


@route("GET /tasks/{name}")
def edit_task(app: App, request: Request, name: str) -> Response:
    now = time.time()
    row, *others = rows = task_views.rows_to_show(app, name, now)
    if not row.file:
        return RedirectResponse(f"/approvals/{quote(row.name, safe='')}", 303)
    text, values = read_task_text(app.home.tasks / row.file), None
    with suppress(BadInput):  # only the file's text can then be edited
        values = form_of(app, row, text)[0]
    goal = None if others else goals.goal_of(app, row)
    return _editor(
        app,
        request,
        values,
        task=groups.folded([task_views.task_view(app, each, now) for each in rows]),
        text=text,
        cost=goal and goal.usage and reports.cost_of(goal.usage, goal.runs_of_unknown_cost),
        why=explanations.why(app, row, now),
        outcomes=[] if others else history.outcomes(app.db, row.name, 20),
    )


@route("GET /editor/preview")
def preview(
    app: App,
    request: Request,
    schedule: str = "",
    timezone: str | None = None,
    name: str = "",
    window: str = "",
    until: str = "",
    max_runs: str = "",
    max_runs_per_day: str = "",
) -> View:
    """`name` is the task that is being edited."""
    language = language_of(app, request)
    limits = {"window": window, "until": until, "max_runs": max_runs, "max_runs_per_day": max_runs_per_day}
    keys = {
        "schedule": schedule.splitlines() if "\n" in schedule else schedule,
        "timezone": timezone,
    } | limits
    task, coming = rehearsals.forecast(app, name, keys, time.time(), 5)
    text = task.schedule_text
    parsed = parse_schedule(text)
    days = (day for form in parsed.forms for day in getattr(form, "month_days", None) or ())
    warning = language.gettext("Some months do not have that day, and are skipped. “Last” is in every month.")
    return {
        "summary": with_zone(summary_of(text, language), coming.timezone),
        "times": [language.moment(slot) for slot in coming.slots],
        "warning": language.said(parsed.doubt)
        if parsed.doubt
        else warning
        if max(days, default=0) > 28
        else None,
    }


@route("GET /editor/choices")
def choices(app: App, engine: str = "", cwd: str = "~") -> View:
    name = engine or app.settings.defaults.get("engine") or installed.first_agent(app) or OWN_SHELL
    offered = catalog.catalog_of(app, name, catalog.existing_folder(cwd), installed.environment(app))
    return {"models": offered.models, "agents": offered.agents, "efforts": offered.efforts or []}


@route("GET /editor/files")
def files(app: App, cwd: str = "~") -> View:
    folder = catalog.existing_folder(cwd)
    skills = [skill["id"] for skill in library.skill_list(app, folder)]
    return library.attachable_files(folder) | {
        "skills": skills,
        "templates": [each | {"values": _values_of(each)} for each in library.template_list(app, folder)],
    }


@route("POST /editor/webhook")
def webhook(app: App, name: str) -> View:
    hook = credentials.reveal(app, name, time.time())
    return {"line": f"{hook['url']}\nAuthorization: Bearer {hook['secret']}"}


def form_of(app: App, row: TaskRow | None, text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the controls show of a task's file, or of a new task; and the file's own keys."""
    if not row:
        return form_values(_usual_task(app), Task(schedule=""), set()), {}
    document, source = parse_document(text), source_of(app, row.file)
    settings = source.dialect.read(document.settings) if source else document.settings
    effective, stated = build_task(settings, document.body, app.settings.defaults), typed_settings(settings)
    own = msgspec.convert({"schedule": ""} | stated | {"prompt": document.body}, Task)
    return form_values(effective, own, set(stated)), settings


def _values_of(template: View) -> dict[str, Any]:
    """By control, and by dotted key where there is none."""
    values = {"name": template["name"], "prompt": template["prompt"]}
    for key, value in typed_settings(template["keys"]).items():
        if key == "worktree":
            value = {"on": bool(value)} | (value if isinstance(value, dict) else {})
        elif key in SHORT_FOR and not isinstance(value, dict):
            value = {SHORT_FOR[key]: value}
        values |= (
            {f"{key}.{part}": each for part, each in value.items()}
            if isinstance(value, dict)
            else {key: value}
        )
    return values


def _editor(app: App, request: Request, values: dict[str, Any] | None, **rest: Any) -> Response:
    usual = msgspec.to_builtins(Task(schedule="")) | {"timezone": app.settings.zone} | app.settings.defaults
    examples = {key: value for key, value in usual.items() if value and isinstance(value, str | int)}
    examples["permissions.preset"] = _usual_task(app).rules.preset
    return page(
        app,
        request,
        "editor.html",
        values=values,
        usual=examples,
        tabs=TABS,
        engines=engine_names(app.settings.config),
        zones=_zones(),
        **rest,
    )


def _usual_task(app: App) -> Task:
    return msgspec.convert({"schedule": "daily at 9:00"} | app.settings.defaults, Task)


@cache
def _zones() -> list[str]:
    return sorted(zone for zone in available_timezones() if "/" in zone or zone == "UTC")
