"""`list`, alone in its module since it must start quickly."""

import re
import shlex
import time
from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any

import click

from runbell.base.vocabulary import Reason, State, Status
from runbell.cli.common import json_option, mention_pause, mention_service, open_app, optional_name_argument
from runbell.cli.output import complain, from_now, hint, one_line, outcome, print_json, print_table, say, warn
from runbell.timing.wording import with_zone


@click.command("list")
@optional_name_argument
@json_option
def list_command(name: str | None, as_json: bool) -> None:
    """Show every task, its state, and its next and last run.

    A task with many directories has one row. NAME opens it.
    """
    from runbell.app import daemon_control
    from runbell.app.views import groups, task_views

    app, now = open_app(), time.time()
    tasks = (task_views.task_list if as_json else task_views.brief_list)(app, now)
    if name:
        named = {row.name for row in task_views.rows_to_show(app, name, now)}
        tasks = [task for task in tasks if task["name"] in named]
    if as_json:
        print_json(tasks)
        return
    if not tasks:
        say(f"No tasks yet. Try `runbell quickstart`, `runbell create`, or save a file in {app.home.tasks}.")
        return
    shown = tasks if name else groups.one_row_each(tasks)
    from_then = cache(lambda moment: from_now(moment - now))  # many tasks share a slot
    rows = (_row(task, app.settings.zone, from_then) for task in shown)
    print_table(("NAME", "STATE", "SCHEDULE", "NEXT", "LAST", "ENGINE"), rows, states=(1, 3, 4))
    for error in dict.fromkeys(task["error"] for task in tasks if task["error"]):
        complain(error)
    for task in tasks:
        if task["watch_error"] and task["state"] in (State.ACTIVE, State.PAUSED):
            failed = from_then(task["watch_failed_at"])
            warn(f"The watch of {task['name']} failed {failed}: {one_line(task['watch_error'], 300)}")
    for task in shown:
        if not task["error"] and _may_be_in_doubt(task["schedule"], task["summary"] or ""):
            from runbell.timing.schedule import parse_schedule

            if doubt := parse_schedule(task["schedule"]).doubt:
                warn(f"The schedule of {task['name']} is ambiguous: {doubt}")
    states = set(map(itemgetter("state"), tasks))
    if State.ACTIVE in states and not daemon_control.running_daemon(app.home):
        warn(daemon_control.NOT_RUNNING)
    if any(task["next_run"] or task["watches"] for task in tasks):
        mention_service(app)
    mention_pause(app)
    if app.settings.warning:
        warn(app.settings.warning)
    if State.NEEDS_APPROVAL in states or any(task["requested"] for task in tasks):
        hint("Something waits for your approval. See `runbell approve`.")
    if (Status.PENDING, Reason.MISSED) in map(itemgetter("last_status", "last_reason"), tasks):
        hint("Missed runs wait for your answer. See `runbell missed`.")
    if folded := next((task["name"] for task in shown if "directories" in task), None):
        hint(f"`runbell list {shlex.quote(folded)}` shows each of its directories.")
    hint(f"Schedules are in {app.settings.zone} time, unless they name another zone.")


def _row(task: dict[str, Any], zone: str, from_then: Callable[[float], str]) -> tuple[object, ...]:
    summary = task["summary"]
    if summary and task["timezone"] != zone:
        summary = with_zone(summary, task["timezone"])
    if task["watches"] and task["schedule"] != "manual":
        summary += f"; watches {task['watches']}"
    upcoming = task["next_run"] and from_then(task["next_run"])
    if upcoming and upcoming.endswith("ago"):
        upcoming = "due"
    if task["queued"]:
        upcoming = f"{task['queued']:,} queued"
    name, state, last = task["name"], task["state"], outcome(task["last_status"], task["last_reason"])
    if "directories" in task:
        from runbell.app.views import groups

        name, last = f"{name} ({len(task['directories']):,} directories)", groups.in_words(task["outcomes"])
        state = groups.in_words(task["states"]) if task["states"][1:] else state
    last = task["last_run"] and f"{last}, {from_then(task['last_run'])}"
    return name, state, summary, upcoming, last, task["engine"]


def _may_be_in_doubt(schedule: str, summary: str) -> bool:
    """Only a list of times or an odd way to say `daily` can be. Reading all would slow the start."""
    if " and " not in summary and "Daily at" not in summary:
        return False
    return not re.fullmatch(r"(?i)(daily|every day) at [0-9:]+ ?([ap]m)?|[^;\n]*\*[^;\n]*|@\w+", schedule)
