"""Commands that read and clear the history of runs."""

import sys
import time
from typing import TYPE_CHECKING

import click

from runbell.base.vocabulary import Status, Trigger
from runbell.cli.common import (
    json_option,
    limit_option,
    mark_seen,
    open_app,
    optional_name_argument,
    run_argument,
)
from runbell.cli.display import duration, overrides_in_words, print_event, print_run, watch_run
from runbell.cli.output import (
    clean,
    hint,
    one_line,
    outcome,
    print_fields,
    print_json,
    print_table,
    say,
    warn,
    when,
)

if TYPE_CHECKING:
    from runbell.app.views.run_record import RunRecord
    from runbell.store.history import Run


@click.command("runs")
@optional_name_argument
@click.option("--search", metavar="WORDS", help="Only runs whose answer or error has all of these.")
@click.option(
    "--status",
    type=click.Choice([each.value for each in Status]),
    help="Only these; `pending` shows the queue.",
)
@limit_option
@json_option
def runs_command(name: str | None, search: str | None, status: str | None, limit: int, as_json: bool) -> None:
    """Show the history, newest first."""
    from runbell.app.views import run_views
    from runbell.store import history
    from runbell.task.names import normal_name

    app, now = open_app(), time.time()
    run_views.take_in_results(app, now)
    found = history.page(app.db, history.Filter(name and normal_name(name), status, words=search), limit)
    runs = [run_views.run_record(app, run, search=search) for run in found]
    if name and not runs and not history.recent(app.db, normal_name(name), 1):
        from runbell.app.tasks.index import find_rows

        find_rows(app, name, now, vanished=True)
    if as_json:
        print_json(runs)
    elif runs:
        print_table(
            ("RUN", "TASK", "STATUS", "DUE", "TOOK", "FOUND" if search else "NOTE"),
            map(_row, runs),
            states=(2,),
        )
    elif search:
        say("No run's answer or error has those words.")
    else:
        say(f"No run is {status}." if status else "No runs yet.")


def _row(run: "RunRecord") -> tuple[object, ...]:
    count = f" ({run.count:,} {'slots' if run.trigger == Trigger.SCHEDULE else 'events'})"
    status = f"{outcome(run.status, run.reason, run.waiting)}{count if run.count > 1 else ''}"
    denied = run.denials and f"{len(run.denials)} denied"
    note = (
        run.error
        or denied
        or run.changes
        or next(iter(run.notes), None)
        or run.input
        or (run.trigger != Trigger.SCHEDULE and run.trigger)
    )
    return (
        run.id,
        run.task,
        status,
        when(run.scheduled_at),
        duration(run),
        run.excerpt or (note and one_line(note, 60)),
    )


@click.command("show")
@run_argument
@json_option
def show_command(run: str, as_json: bool) -> None:
    """Show a run's answer. RUN is an id, or a task for its latest."""
    from runbell.app.runs import progress
    from runbell.app.runs.reports import report
    from runbell.app.views import explanations, override_views, run_views
    from runbell.store import history, task_rows

    app = open_app()
    if failed := explanations.failed_look(app, run):  # first, since it may be why there is no run
        warn(failed)
    found = progress.find_run(app, run, time.time())
    view = run_views.run_record(app, found, with_texts=True)
    if as_json:
        print_json(view)
        return
    print_run(view)
    if view.goal:
        say()
        print_fields(report(view.task, view.goal))
    if overridden := override_views.overridden(app, found.task):
        say()
        print_fields([("Overridden", overrides_in_words(overridden))])
    mark_seen(app, found)
    if found.trigger == Trigger.WATCH and (task := task_rows.task_of(app.db, found.task)) and task.watch:
        hint(explanations.what_starts(task.watch))
    if found.status == Status.RUNNING:
        hint(f"Follow it with `runbell logs -f {found.id}`.")
    elif found.status == Status.PENDING:
        hint(f"It waits {explanations.waiting_for(app, found)}.")
    if not found.attempt and (started := history.latest_started(app.db, found.task)):
        hint(f"The last run that started is {started.id}: `runbell show {started.id}`.")


@click.command("logs")
@run_argument
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the run ends.")
@click.option("--raw", is_flag=True, help="Print what the engine itself printed.")
@click.option(
    "--json", "as_json", is_flag=True, help="Print the events as JSON: an array, or one a line with -f."
)
def logs_command(run: str, follow: bool, raw: bool, as_json: bool) -> None:
    """Show what a run did, step by step."""
    from runbell.app.runs import progress, records
    from runbell.store.history import Run

    if raw and (follow or as_json):
        raise click.UsageError("--raw goes with neither --follow nor --json.")
    app = open_app()
    found = progress.find_run(app, run, time.time(), prefer_started=True)
    records.require_logs(app, found)
    events = records.events_of(app, found)
    if raw:
        for text in records.raw_logs(app, found):
            click.echo(clean(text), nl=False)
    elif as_json and follow:
        for step in progress.follow(app, found):
            if not isinstance(step, Run):
                print_json(step, indent=0)
    elif as_json:
        print_json(list(events))
    else:
        if follow:
            found = watch_run(app, found, err=False)
        for event in events if not follow else ():
            print_event(event)
        hint(
            (
                f"Run {found.id} of {found.task}: {outcome(found.status, found.reason)}. {found.error or ''}"
            ).rstrip()
        )


@click.command("forget")
@run_argument
@click.option("--all", "every", is_flag=True, help="RUN is a task: forget its whole history.")
@click.option("--yes", is_flag=True, help="Do not ask, as a terminal does, before removing a branch.")
@json_option
def forget_command(run: str, every: bool, yes: bool, as_json: bool) -> None:
    """Remove a run, or a task's history, with its logs and branch."""
    from runbell.app.requests import run_control
    from runbell.app.runs import progress
    from runbell.app.views import run_views
    from runbell.store import history
    from runbell.task.names import normal_name

    app, now = open_app(), time.time()
    run_views.take_in_results(app, now)
    chosen = history.recent(app.db, normal_name(run), -1) if every else []
    chosen = chosen or [progress.find_run(app, run, now)]
    branched = [each for each in chosen if each.branch and each.finished_at and "step" not in each.facts]
    _confirm_removal(branched, ask=not yes and sys.stdin.isatty())
    finished, remarks = run_control.forget_with_branches(app, chosen)
    for remark in remarks:
        warn(remark)
    if as_json:
        print_json({"forgotten": [each.id for each in finished]})
    else:
        say(
            f"Forgot run {finished[0].id} of {finished[0].task}"
            if len(finished) == 1
            else f"Forgot {len(finished):,} runs of {run}"
        )


def _confirm_removal(runs: "list[Run]", *, ask: bool) -> None:
    import shlex

    from runbell.app.runs import changes

    for run in runs:
        kept = changes.details_of(run).worktree
        commit = f" (commit {run.commit_hash[:12]})" if run.commit_hash else ""
        hint(
            f"This removes the branch {run.branch}{commit}" + (f" and the worktree {kept}." if kept else ".")
        )
        if run.commit_hash and not ask:
            undo = shlex.join(["git", "branch", str(run.branch), run.commit_hash[:12]])
            hint(f"To have it back, in its repository: {undo}")
    if runs and ask:
        click.confirm("Go on?", abort=True, err=True)
