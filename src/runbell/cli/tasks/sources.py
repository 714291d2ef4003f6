"""Commands for tasks that come from elsewhere: `source` and `approve`."""

import sys
import time
from pathlib import Path

import click

from runbell.base.errors import BadInput
from runbell.base.home import short_path
from runbell.base.vocabulary import State
from runbell.cli.common import json_option, open_app, optional_name_argument, wake_daemon
from runbell.cli.output import hint, print_diff, print_fields, print_json, print_table, say, warn
from runbell.cli.tasks.edits import report_saved


@click.group("source")
def source_command() -> None:
    """Read tasks in place, from a repository or another scheduler."""


@source_command.command("add")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--name", help="Its tasks are called NAME/TASK [after the folder].")
@click.option("--trust", is_flag=True, help="Run a repository's tasks without approval, also after a pull.")
@json_option
def source_add(path: Path, name: str | None, trust: bool, as_json: bool) -> None:
    """Add a repository, or another scheduler's folder."""
    from runbell.app.requests import source_changes
    from runbell.app.views import task_views

    app, now = open_app(), time.time()
    source = source_changes.add(app, path, now, name=name, trust=trust)
    tasks = [task for task in task_views.task_list(app, now) if task["source"] == source.name]
    if as_json:
        print_json(source_changes.source_view(app, source) | {"notes": app.remarks})
    else:
        say(f"Added {short_path(source.folder)} as `{source.name}`" + (":" if tasks else ""))
        for task in tasks:
            say(f"  {task['name']}: {task['error'] or task['state']}")
    if any(task["state"] == State.NEEDS_APPROVAL for task in tasks):
        hint("None of them runs until you have seen it with `runbell approve NAME`.")
    for remark in app.remarks:
        warn(remark)
    if any(task["state"] == State.ACTIVE for task in tasks):
        wake_daemon(app)


@source_command.command("list")
@json_option
def source_list(as_json: bool) -> None:
    """Show the sources."""
    from runbell.app.requests import source_changes
    from runbell.app.tasks import index, sources

    app = open_app()
    index.refresh(app, time.time())
    listed = [source_changes.source_view(app, source) for source in sources.added_sources(app)]
    if as_json:
        print_json(listed)
    elif listed:
        rows = [
            (
                each["name"],
                each["format"] + (", trusted" if each["trust"] else ""),
                str(each["tasks"]),
                short_path(each["path"]),
            )
            for each in listed
        ]
        print_table(("SOURCE", "FORMAT", "TASKS", "FOLDER"), rows)
    else:
        say("No sources yet. Add one with `runbell source add PATH`.")


@source_command.command("remove")
@click.argument("name")
def source_remove(name: str) -> None:
    """Stop reading one. Its files and history stay."""
    from runbell.app.requests import source_changes

    source = source_changes.remove(open_app(), name, time.time())
    say(f"Removed `{name}`. The files in {short_path(source.folder)} were left as they are.")


@click.command("approve")
@optional_name_argument
@click.option("--reject", is_flag=True, help="Turn it down instead.")
@json_option
def approve_command(name: str | None, reject: bool, as_json: bool) -> None:
    """See a repository's task or an agent's request, and allow it.

    Without NAME, it lists what waits.
    """
    from runbell.app.edits import authority
    from runbell.app.requests import reviews

    app, now = open_app(), time.time()
    if not name:
        waiting = reviews.waiting(app, now)
        if as_json:
            print_json([{"name": name, "why": why} for name, why in waiting.items()])
        else:
            print_fields(waiting.items()) if waiting else say("Nothing waits for approval.")
        return
    if reject:
        reviews.reject(app, name)
        say(f"Turned down what waited for {name}.")
        return
    authority.permit(app, authority.Action.APPROVE)
    review = reviews.review(app, name, now)
    say("\n".join(review.rules) + f"\n\n{review.name}: {review.why}\n")
    print_diff(review.diff) if review.diff else say(review.text)
    say(f"\n{review.rules[0]}")  # again, since a long file has scrolled it away
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput("Approving takes a person: use a terminal, or the dashboard (`runbell ui`).")
    click.confirm("Let this run unattended?", abort=True)
    report_saved(app, "Approved", reviews.approve(app, name, review.digest, time.time()), as_json)
