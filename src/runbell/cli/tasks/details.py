"""Commands that look at tasks and schedules."""

import dataclasses
import time
from pathlib import Path

import click

from runbell.base.home import short_path
from runbell.cli.common import json_option, name_argument, open_app
from runbell.cli.display import print_tasks_json, task_fields
from runbell.cli.output import clean, coloured, hint, outcome, print_fields, print_json, relative, say, when
from runbell.timing.wording import with_zone


@click.command("get")
@name_argument
@json_option
def get_command(name: str, as_json: bool) -> None:
    """Show one task: its keys, rules and prompt."""
    import msgspec

    from runbell.app.views import groups, task_views
    from runbell.task.model import Task

    app, now = open_app(), time.time()
    rows = task_views.rows_to_show(app, name, now)
    if as_json:
        print_tasks_json(app, rows, now)
        return
    unset = msgspec.to_builtins(Task(schedule=""))
    shown_above = (
        "schedule",
        "timezone",
        "enabled",
        "engine",
        "model",
        "cwd",
        "permissions",
        "description",
        "prompt",
    )
    task = groups.folded([task_views.task_view(app, row, now) for row in rows])
    keys = [key for key in unset if key not in shown_above and task.get(key, unset[key]) != unset[key]]
    last = groups.in_words(task.get("outcomes", [])) or outcome(task["last_status"], task["last_reason"])
    print_fields(
        [
            ("Task", f"{task['name']} (version {task['version']})"),
            ("About", task["description"]),
            *task_fields(task, now),
            ("Last", task["last_run"] and f"{last}, {when(task['last_run'])}"),
            ("Rules", "\n".join(task.get("rules", ()))),
            (
                "Keys",
                "\n".join(f"{key}: {msgspec.json.encode(_set_parts(task[key])).decode()}" for key in keys),
            ),
        ]
    )
    say()
    say(task["prompt"] or "")


def _set_parts(value: object) -> object:
    return (
        {key: each for key, each in value.items() if each is not None} if isinstance(value, dict) else value
    )


@click.command("why")
@name_argument
@json_option
def why_command(name: str, as_json: bool) -> None:
    """Say why a task last ran or did not, and what comes next."""
    from runbell.app.views import explanations

    app, now = open_app(), time.time()
    answers = [explanations.why(app, row, now) for row in explanations.rows_of(app, name, now)]
    if as_json:
        print_json(answers[0] if len(answers) == 1 else answers)
        return
    for answer in answers:
        print_fields(
            [("Task", answer.task), ("Last", "\n".join(answer.last)), ("Next", "\n".join(answer.next))]
        )


@click.command("check")
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@json_option
def check_command(files: tuple[Path, ...], as_json: bool) -> None:
    """Validate these task files, or all of them."""
    from runbell.app.tasks import checks

    app, now = open_app(), time.time()
    reports = checks.check_files(app, files, now)
    if as_json:
        print_json([dataclasses.asdict(report) | {"ok": not report.error} for report in reports])
    elif not reports:
        say(f"There are no task files in {app.home.tasks}.")
    for report in reports if not as_json else ():
        click.echo(
            f"{coloured('error')} {clean(report.error)}"
            if report.error
            else f"{coloured('ok')} {clean(short_path(report.path))}"
        )
        for warning in report.warnings:
            click.echo(f"  {coloured('warning:')} {clean(warning)}")
    if any(report.error for report in reports):
        raise click.exceptions.Exit(1)


@click.command("next", context_settings={"ignore_unknown_options": True})
@click.argument("schedule", metavar="NAME|SCHEDULE")
@click.option("--timezone", help="Read the schedule, and show the times, in this zone.")
@click.option("--after", help="Start from this time instead of now.")
@click.option("--count", type=click.IntRange(1, 10_000), default=5, show_default=True)
@json_option
def next_command(schedule: str, timezone: str | None, after: str | None, count: int, as_json: bool) -> None:
    """Show the coming times of a task or a schedule."""
    from runbell.app.views.forecasts import forecast

    now = time.time()
    coming = forecast(open_app(), schedule, now, timezone=timezone, after=after, count=count)
    if as_json:
        print_json(coming.times)
        return
    hint(with_zone(coming.summary, coming.timezone))
    for slot, moment in zip(coming.slots, coming.times, strict=True):
        say(f"{when(moment)} {slot:%Z}  ({relative(moment, now)})")
    if not coming.slots:
        hint(
            f"No times to come. `runbell why {coming.task}` says why." if coming.task else "No times to come."
        )
