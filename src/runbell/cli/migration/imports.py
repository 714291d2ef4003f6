"""The command that copies other schedulers' jobs."""

import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from runbell.base.home import short_path
from runbell.cli.common import json_option, open_app, wake_daemon
from runbell.cli.output import complain, hint, one_line, print_json, say, warn, when

if TYPE_CHECKING:
    from runbell.app.context import App
    from runbell.app.requests.imported_jobs import Outcome, Report
    from runbell.compat.jobs import Store


@click.command("import")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Only show what would be imported, and when it would run.")
@click.option("--again", is_flag=True, help="Also bring back jobs whose imported task you deleted.")
@click.option(
    "--map",
    "mappings",
    multiple=True,
    metavar="THERE=HERE",
    help="Where a folder of its jobs is on this machine.",
)
@json_option
def import_command(
    path: Path | None, dry_run: bool, again: bool, mappings: tuple[str, ...], as_json: bool
) -> None:
    """Copy another scheduler's jobs.

    PATH is its file or folder, which stays as it is. Without one, the usual places are searched.
    """
    from runbell.app.requests import imported_jobs

    app = open_app()
    report = imported_jobs.import_from(
        app, path, time.time(), dry_run=dry_run, again=again, mappings=mappings
    )
    if path and report.errors and not report.stores:
        for error in report.errors[:-1]:
            complain(error)
        raise report.errors[-1]
    if as_json:
        print_json([_view(store, each) for store, outcomes in report.stores for each in outcomes])
    else:
        _print_report(report, dry_run=dry_run)
    for note in report.settings:
        (hint if as_json else say)(note)
    taken = [store for store, outcomes in report.stores if any(map(_is_imported, outcomes))]
    for tool in dict.fromkeys(store.tool for store in taken):
        warn(tool.warning)
    for error in report.errors:
        complain(error)
    if taken and not dry_run:
        wake_daemon(app)
    if report.errors:
        raise click.exceptions.Exit(1)


def mention_import(app: "App", path: Path) -> None:
    from runbell.app.requests.imported_jobs import reminders

    for reminder in reminders(app, [path], time.time()):
        warn(reminder)


def _is_imported(outcome: "Outcome") -> bool:
    return outcome.result == "imported"


def _view(store: "Store", outcome: "Outcome") -> dict[str, object]:
    notes = outcome.notes + store.notes if _is_imported(outcome) else outcome.notes
    return asdict(outcome) | {"notes": notes, "tool": store.tool.name, "path": str(store.path)}


def _print_report(report: "Report", *, dry_run: bool) -> None:
    verb = "would import" if dry_run else "imported"
    for tool in dict.fromkeys(store.tool for store, _ in report.stores):
        own = [(store, outcomes) for store, outcomes in report.stores if store.tool == tool]
        paths = ", ".join(dict.fromkeys(short_path(store.path) for store, _ in own))
        say(f"{tool.title}: {one_line(paths, 200)}")
        for outcome in (each for _, outcomes in own for each in outcomes):
            _print_outcome(outcome, verb)
        fresh = (store for store, outcomes in own if not outcomes or any(map(_is_imported, outcomes)))
        for note in dict.fromkeys(note for store in fresh for note in store.notes):
            say(f"  {note}")
        say()
    results = Counter(each.result for _, outcomes in report.stores for each in outcomes)
    if results:
        skip = "skip" if dry_run else "skipped"
        say(f"{verb.capitalize()} {results['imported']}, {skip} {results['skipped']}.")
    elif report.stores:
        say("There are no jobs to import.")
    elif not report.errors:
        say("No other scheduler was found in the usual places.")
        hint("Name its file or folder: `runbell import PATH`.")


def _print_outcome(outcome: "Outcome", verb: str) -> None:
    if _is_imported(outcome):
        say(f"  {outcome.name}: {verb}{'' if outcome.enabled else ', disabled'}. {outcome.summary}")
        if outcome.next_runs and outcome.enabled:
            say(f"      Next: {', '.join(str(when(each)) for each in outcome.next_runs)}")
        for note in outcome.notes:
            say(f"      {note}")
    else:
        say(f"  {outcome.name}: skipped. {' '.join(outcome.notes)}")
