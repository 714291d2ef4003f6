"""Runbell's own tools."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from runbell.app.agents import catalog, installed, library
from runbell.app.context import App, View
from runbell.app.edits import task_edits
from runbell.app.requests import inputs, queues, replies, run_control
from runbell.app.runs import progress
from runbell.app.views import explanations, run_views, status_views, task_views
from runbell.base import clock
from runbell.base.errors import BadInput, NotFound
from runbell.base.vocabulary import State, Status
from runbell.mcp import answers
from runbell.mcp.toolset import Toolset, about
from runbell.store import history
from runbell.task.engines import SCRIPTS
from runbell.task.names import normal_name

TOOLS = Toolset(
    "Runbell runs prompts later or repeatedly, unattended, even after this conversation has ended. "
    "A run knows nothing of this conversation, so write prompts that stand alone.",
    in_place_of={"list": "schedule_list", "update": "schedule_update", "run": "schedule_run"}
    | dict.fromkeys(("get", "why"), "schedule_get")
    | dict.fromkeys(("runs", "show", "logs"), "schedule_runs")
    | dict.fromkeys(("engines", "models", "agents", "templates"), "scheduler_catalog")
    | {"cancel": "schedule_cancel", "reply": "schedule_reply"},
)

Name = Annotated[str, about("The task's name.")]
Version = Annotated[int | None, about("Refuse unless the task is still at this `version`.")]
Limit = Annotated[int, Meta(ge=1, le=500)]
Offset = Annotated[int, Meta(ge=0, le=10**9)]
WaitSeconds = Annotated[int, about("Wait up to this long, at most 50, for its answer.", ge=0, le=50)]
Schedule = Annotated[
    str | list[str],
    about(
        "`tomorrow at 8`, `in 20m`, `at 2030-09-26T21:00`, `daily at 9:00`, `weekdays at 9am`, "
        "`mon,thu at 16:30`, `every 90m`, cron, `RRULE:...` or `manual`."
    ),
]


@TOOLS.tool("adds")
def schedule_create(
    app: App,
    name: Annotated[str, about("Short, such as nightly-tests.")],
    keys: dict[str, Any],
    prompt: Annotated[str | None, about("All that the run must know.")] = None,
    schedule: Schedule = "",
    template: Annotated[str | None, about("From scheduler_catalog.")] = None,
) -> View:
    """Schedule a prompt. Give `name`, `prompt` and `schedule`; the rest is optional. It runs in this project,
    through this agent, unless `cwd` and `engine` say otherwise. Asking for more than usual waits for the
    person's approval."""
    now = time.time()
    rows = inputs.create(app, name, keys | {"prompt": prompt, "schedule": schedule}, now, template)
    return answers.saved_task(app, rows, now)


@TOOLS.tool("reads")
def schedule_list(app: App, state: State | None = None, limit: Limit = 50, offset: Offset = 0) -> View:
    """List tasks. Each has only a preview of its prompt: schedule_get has the whole."""
    found = [task for task in task_views.task_list(app, time.time()) if state in (None, task["state"])]
    return _page(
        "tasks", [answers.listed_task(app, task) for task in found[offset:][:limit]], offset, len(found)
    )


@TOOLS.tool("reads")
def schedule_get(app: App, name: Name) -> View:
    """One task: its prompt, keys and `version`, and why it last ran or did not."""
    now = time.time()
    row = task_views.rows_to_show(app, name, now)[0]
    why = explanations.why(app, row, now)
    return answers.whole_task(app, row, now) | {"why": [*why.last, *why.next]}


@TOOLS.tool("destroys")
def schedule_update(
    app: App,
    name: Name,
    keys: dict[str, Any],
    expected_version: Version = None,
    unset: Annotated[tuple[str, ...], about("Keys to remove.")] = (),
) -> View:
    """Change only the given keys of a task; they are those of schedule_create."""
    now = time.time()
    return answers.saved_task(
        app, inputs.update(app, name, dict.fromkeys(unset) | keys, now, expected_version), now
    )


@TOOLS.tool("destroys")
def schedule_delete(app: App, name: Name, expected_version: Version = None) -> View:
    """Remove a task for good. Its history stays, and a run in flight goes on."""
    rows = task_edits.delete(app, name, time.time(), if_version=expected_version)
    return {"deleted": [row.name for row in rows], "next_runs": []}


@TOOLS.tool("adds")
def schedule_set_enabled(app: App, name: Name, enabled: bool, expected_version: Version = None) -> View:
    """Switch a task's schedule on or off. Switching it on also ends a pause after failures."""
    now = time.time()
    return answers.saved_task(
        app, task_edits.set_enabled(app, name, enabled, now, if_version=expected_version), now
    )


@TOOLS.tool("adds")
def schedule_run(
    app: App,
    name: Name,
    wait_seconds: WaitSeconds = 0,
    input: Annotated[str | None, about("Try an event, with this as {{input}}.")] = None,  # noqa: A002
    event: Annotated[str | None, about("Its name, as {{event}}.")] = None,
) -> View:
    """Run a task now. `prompt_sent` is null while unknown. Call it again only if `retry_safe`."""
    answer = answers.started_run(app, name, wait_seconds, queues.given_by_hand(input, event))
    now = time.time()
    try:
        row = task_views.rows_to_show(app, name, now)[0]
    except NotFound:  # `when_done: delete`
        return answer | {"next_runs": []}
    return answer | {"next_runs": task_views.task_view(app, row, now)["next_runs"]}


@TOOLS.tool("adds")
def schedule_reply(
    app: App,
    run_id: int,
    text: str = "",
    deny: Annotated[
        bool, about("Go on without the command in its `asks`. Only the person can allow it.")
    ] = False,
    wait_seconds: WaitSeconds = 0,
) -> View:
    """Answer or correct a run that has ended. A new run goes on in its session and on its branch."""
    now, decision = time.time(), replies.Decision.DENY if deny else None
    run = replies.reply(app, progress.find_run(app, str(run_id), now), now, text=text, decision=decision)
    return answers.run_under_way(app, run, wait_seconds)


@TOOLS.tool("destroys")
def schedule_cancel(
    app: App,
    name: Annotated[str | None, about("A task, for its current run.")] = None,
    run_id: int | None = None,
    queued: Annotated[bool, about("Cancel all that waits in the task's queue instead.")] = False,
) -> View:
    """Stop a run that is going or waiting. The task's schedule stays."""
    if queued:
        if run_id or not name:
            raise BadInput("`queued` goes with `name` alone.")
        return {"cancelled": len(queues.clear(app, name, time.time()))}
    if not (reference := run_id or name):
        raise BadInput("Give `name` or `run_id`.")
    return answers.whole_run(app, run_control.cancel_and_wait(app, str(reference), time.time()))


@TOOLS.tool("reads")
def schedule_runs(
    app: App,
    name: Annotated[str | None, about("Only this task's.")] = None,
    run_id: Annotated[int | None, about("Only this run, with its whole answer.")] = None,
    status: Status | None = None,
    limit: Limit = 10,
    offset: Offset = 0,
    search: Annotated[str | None, about("Words that its answer or error must all have.")] = None,
) -> View:
    """The history of runs, newest first."""
    now = time.time()
    if run_id is not None:
        return _page("runs", [answers.whole_run(app, progress.find_run(app, str(run_id), now))], 0, 1)
    run_views.take_in_results(app, now)
    chosen = history.Filter(name and normal_name(name), status, words=search)
    if not (total := history.count(app.db, chosen)) and name:
        explanations.rows_of(app, name, now)
    runs = history.page(app.db, chosen, offset + limit)[offset:]
    return _page("runs", [answers.listed_run(app, run, search) for run in runs], offset, total)


@TOOLS.tool("reads")
def schedule_preview(
    app: App, schedule: Schedule, timezone: str | None = None, count: Annotated[int, Meta(ge=1, le=50)] = 5
) -> View:
    """A schedule in words and its coming times. Saves nothing."""
    return inputs.preview(app, schedule, timezone, time.time(), count=count).view


@TOOLS.tool("reads")
def scheduler_catalog(
    app: App,
    kind: Literal["engines", "models", "agents", "templates"] | None = None,
    engine: Annotated[str | None, about("Whose models and agents; else this agent's.")] = None,
) -> View:
    """What a task can choose from: engines, models with their efforts, custom agents and templates."""
    assert app.client
    cwd, answer = app.client.project or Path.home(), View()
    engine = engine or app.client.engine or installed.first_agent(app)
    if kind in (None, "engines"):
        answer["engines"] = [*installed.installed_agents(app), *SCRIPTS]
    if kind in (None, "models", "agents") and engine:
        offered = catalog.catalog_of(app, engine, cwd, installed.environment(app))
        answer["engine"] = engine
        if kind != "agents":
            answer["models"] = [
                {"id": model, "efforts": efforts} for model, efforts in offered.models.items()
            ]
        if kind != "models":
            answer["agents"] = offered.agents
    if kind in (None, "templates"):
        answer["templates"] = [
            {
                "name": each["name"],
                "description": each["description"],
                "schedule": each["keys"].get("schedule"),
            }
            for each in library.template_list(app, cwd)
        ]
    return answer


@TOOLS.tool("reads")
def scheduler_status(app: App) -> View:
    """The time and zone, whether the scheduler is running, and what agents may ask for."""
    now, limits = time.time(), app.settings.config.mcp
    status = status_views.status_view(app, now)
    shown = {name: value for name, value in status.items() if name not in ("home", "web_error")}
    allowed = {"write_tools": limits.write_tools, "max_permissions": limits.max_permissions}
    return {"now": clock.iso(int(now), app.settings.zone)} | shown | allowed


def _page(name: str, items: list[View], offset: int, total: int) -> View:
    return {name: items, "total": total, "count": len(items), "has_more": offset + len(items) < total}
