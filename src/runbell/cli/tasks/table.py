"""`list`, alone in its module since it must start quickly."""

import time
from typing import Any

import click

from runbell.base.vocabulary import Reason, State, Status
from runbell.cli.common import json_option, mention_pause, mention_service, open_app
from runbell.cli.output import complain, hint, outcome, print_json, print_table, relative, say, warn


@click.command("list")
@json_option
def list_command(as_json: bool) -> None:
    """Show every task, its state, and its next and last run."""
    from runbell.app import daemon_control
    from runbell.app.views import task_views

    app, now = open_app(), time.time()
    tasks = task_views.task_list(app, now)
    if as_json:
        print_json(tasks)
        return
    if not tasks:
        say(f"No tasks yet. Try `runbell quickstart`, `runbell create`, or save a file in {app.home.tasks}.")
        return
    rows = (_row(task, app.settings.zone, now) for task in tasks)
    print_table(("NAME", "STATE", "SCHEDULE", "NEXT", "LAST", "ENGINE"), rows, states=(1, 3, 4))
    for error in dict.fromkeys(task["error"] for task in tasks if task["error"]):
        complain(error)
    if any(task["state"] == State.ACTIVE for task in tasks) and not daemon_control.running_daemon(app.home):
        warn(daemon_control.NOT_RUNNING)
    if any(task["next_run"] for task in tasks):
        mention_service(app)
    mention_pause(app)
    if app.settings.warning:
        warn(app.settings.warning)
    if any(task["state"] == State.NEEDS_APPROVAL or task["requested"] for task in tasks):
        hint("Something waits for your approval. See `runbell approve`.")
    if any((task["last_status"], task["last_reason"]) == (Status.PENDING, Reason.MISSED) for task in tasks):
        hint("Missed runs wait for your answer. See `runbell missed`.")
    hint(f"Schedules are in {app.settings.zone} time, unless they name another zone.")


def _row(task: dict[str, Any], zone: str, now: float) -> tuple[object, ...]:
    summary = task["summary"]
    if summary and task["timezone"] != zone:
        summary += f" ({task['timezone']})"
    upcoming = task["next_run"] and relative(task["next_run"], now)
    if upcoming and upcoming.endswith("ago"):
        upcoming = "due"
    last = (
        task["last_run"]
        and f"{outcome(task['last_status'], task['last_reason'])}, {relative(task['last_run'], now)}"
    )
    return task["name"], task["state"], summary, upcoming, last, task["engine"]
