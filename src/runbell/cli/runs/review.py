"""Commands for the morning after: what is new, what it changed, and taking that in."""

import os
import shlex
import sys
import time
from typing import TYPE_CHECKING

import click

from runbell.base.errors import RunbellError
from runbell.base.home import short_path
from runbell.base.vocabulary import TROUBLE
from runbell.cli.common import json_option, open_app, optional_name_argument, run_argument
from runbell.cli.display import answer, how_to_answer
from runbell.cli.output import (
    clean,
    coloured,
    hint,
    one_line,
    outcome,
    print_diff,
    print_json,
    relative,
    say,
    warn,
)
from runbell.cli.waiting import waiting

if TYPE_CHECKING:
    from runbell.app.context import App
    from runbell.app.views.run_record import RunRecord
    from runbell.store.history import Run

_ANSWER_LINES = 3
_RUNS_LOOKED_AT = 100
_INBOX_PAGE, _MOST_GROUPED = 100, 10_000
_ALL_TAKEN = "No step of {} is left to take: they are applied or merged, or their branch is gone."


@click.command("inbox")
@optional_name_argument
@click.option("--peek", is_flag=True, help="Leave them unread.")
@click.option(
    "--limit", type=click.IntRange(1, 10**9), help=f"The newest only [{_INBOX_PAGE}; with --json, all]."
)
@json_option
def inbox_command(name: str | None, peek: bool, limit: int | None, as_json: bool) -> None:
    """Show unread results and failures, and mark them read.

    A task with many directories has one entry, which stays unread until NAME opens it.
    """
    from runbell.app.requests import run_control
    from runbell.app.tasks.index import find_rows
    from runbell.app.views import groups, run_views
    from runbell.store import history
    from runbell.task.names import normal_name

    app, now = open_app(), time.time()
    run_views.take_in_results(app, now)
    task, limit = name and normal_name(name), limit or (None if as_json else _INBOX_PAGE)
    if name or as_json:
        entries = [[run] for run in history.unread(app.db, limit or -1, task)]
    else:
        newest = history.unread(app.db, max(limit or 0, _MOST_GROUPED))
        entries = groups.by_file(newest, lambda run: run.task)[:limit]
    if name and not entries:
        find_rows(app, name, now, vanished=True)
    unread = [run for run, *others in entries if not others]
    shown = {run.id: run_views.inbox_record(app, run) for run in unread}
    if as_json:
        print_json(list(shown.values()))
    elif not entries:
        say("Nothing is unread.")
    else:
        for entry in entries:
            _print_group(entry, now) if entry[1:] else _print_entry(shown[entry[0].id], now)
        steps = {
            "`apply RUN`" if run.commit else "`undo RUN`"
            for run in shown.values()
            if run.commit or run.changes
        }
        then = f" Then `diff RUN` and {' or '.join(sorted(steps))}." if steps else ""
        if shown:
            hint(f"`runbell show RUN` has the whole answer.{then}")
    if (more := history.count_unread(app.db, -1, task) - sum(map(len, entries))) > 0:
        how = "A higher --limit shows them." if peek else "The same command shows the next."
        hint(f"{more:,} more {'is' if more == 1 else 'are'} unread. {how}")
    if not peek:  # last, so that nothing is marked that was not printed
        run_control.mark_read(app, unread)


def _print_group(runs: "list[Run]", now: float) -> None:
    from runbell.app.views import groups
    from runbell.base.clock import iso
    from runbell.task.names import TaskName

    name, latest = TaskName.of(runs[0].task).base, max(run.finished_at or run.scheduled_at for run in runs)
    counts = groups.in_words(groups.tally(run.status for run in runs))
    click.echo(f"{click.style(clean(name), bold=True)}  {counts}, {relative(str(iso(latest, 'UTC')), now)}")
    troubled = [f"{run.id} {run.task}: {run.error or run.status}" for run in runs if run.status in TROUBLE]
    changed = sum(bool(run.commit_hash or run.facts.get("changes")) for run in runs)
    opener = f"Open it with: runbell inbox {shlex.quote(name)}"
    lines = [*troubled[:_ANSWER_LINES], changed and f"{changed:,} with changes", opener]
    say("".join(f"  {one_line(line, 200)}\n" for line in lines if line))


def _print_entry(run: "RunRecord", now: float) -> None:
    heading = click.style(clean(f"{run.id} {run.task}"), bold=True)
    status = coloured(str(outcome(run.status, run.reason, run.waiting)))
    click.echo(f"{heading}  {status}, {relative(run.finished_at or run.scheduled_at, now)}")
    if run.goal and run.goal.outcome != "under_way":  # it stands for the report
        from runbell.app.runs.reports import report

        say(
            "".join(
                f"  {line}\n"
                for label, text in report(run.task, run.goal)
                for line in f"{label}: {text}".split("\n")
            )
        )
        return
    said = [line for line in click.unstyle(answer(run.output or "", run.engine)).splitlines() if line.strip()]
    more = len(said) - _ANSWER_LINES
    lines = [
        run.error,
        *said[:_ANSWER_LINES],
        more > 0 and f"({more:,} more {'line' if more == 1 else 'lines'})",
        run.commit and f"{run.changes or 'Commits'} {f'on {run.branch}' if run.branch else 'left out'}",
        run.checkout and run.changes and f"{run.changes} in {short_path(run.checkout)}",
        *(run.notes if run.other_branches else ()),
        run.verify and run.verify.passed and f"Passed: {run.verify.command}",
        run.caution,
        run.pull_request,
        how_to_answer(run),
        run.denials and f"Denied: {', '.join(each.target or each.tool for each in run.denials)}",
    ]
    say("".join(f"  {one_line(line, 200)}\n" for line in lines if line))


@click.command("diff")
@run_argument
@click.option("--stat", is_flag=True, help="Only the files, and how much each changed.")
@json_option
def diff_command(run: str, stat: bool, as_json: bool) -> None:
    """Show what a run changed in its worktree or your checkout."""
    from runbell.app.runs import changes

    app = open_app()
    found = _find_with_changes(app, run)
    is_piped = not sys.stdout.isatty() and not as_json
    options = ["--stat"] if stat else ["--binary"] if is_piped else []
    if as_json:
        print_json(changes.whole_diff_view(app, found, *options))
    elif not (text := changes.whole_diff(app, found, *options)):
        nothing = "changed no file" if found.facts.get("checkout") else "committed no changes"
        hint(_ALL_TAKEN.format(run) if _is_whole(found, run) else f"Run {found.id} {nothing}.")
    elif is_piped:  # byte for byte, as `git apply` needs it
        sys.stdout.buffer.write(os.fsencode(text) + b"\n")
    else:
        print_diff(text)


@click.command("apply")
@run_argument
@click.option("--pr", is_flag=True, help="Push its branch and open a pull request instead, through gh.")
@click.option("--draft", is_flag=True, help="As --pr, but as a draft.")
@json_option
def apply_command(run: str, pr: bool, draft: bool, as_json: bool) -> None:
    """Bring a run's changes into its repository's current branch."""
    from runbell.app.edits import authority
    from runbell.app.requests import merges
    from runbell.app.runs.changes import turns_with_changes
    from runbell.app.runs.steps import is_good

    app = open_app()
    authority.permit(app, authority.Action.APPLY)  # before anyone is asked whether to go on
    found = turns_with_changes(app, _find_with_changes(app, run))[-1]
    what = f"the steps up to run {found.id}" if "step" in found.facts else f"run {found.id}"
    if _is_whole(found, run) and not found.commit_hash:
        raise RunbellError(_ALL_TAKEN.format(run))
    if found.commit_hash and not is_good(found):
        warn(f"Run {found.id} ended as {outcome(found.status, found.reason)}, so its work may not be whole.")
        if sys.stdin.isatty() and not as_json:
            click.confirm("Go on?", abort=True, err=True)
    if pr or draft:
        with waiting("Opening the pull request"):
            url, remarks = merges.propose(app, found, is_draft=draft)
        if as_json:
            print_json({"id": found.id, "pull_request": url})
        else:
            say(url)
        for remark in remarks:
            warn(remark)
    else:
        beneath = merges.runs_beneath(app, found)
        applied = merges.apply_and_record(app, found)
        for each in beneath:
            warn(f"It was based on run {each.id} of {each.task}, whose changes came with it.")
        place = f"{applied.branch} in {short_path(applied.repository)}"
        if as_json:
            print_json({"id": found.id} | applied._asdict())
        elif applied.was_there_already:
            say(f"The changes of {what} are on {place} already.")
        else:
            say(f"Applied {what} to {place}, which is now at {applied.commit[:12]}.")


@click.command("undo")
@run_argument
@json_option
def undo_command(run: str, as_json: bool) -> None:
    """Take back what a run changed in your checkout.

    What you have changed since stays. On a conflict nothing is changed. Use it again to undo the undo.
    """
    from runbell.app.requests.undo import undo

    app = open_app()
    found = _find_with_changes(app, run)
    done = undo(app, found, time.time())
    if as_json:
        print_json({"id": found.id} | done._asdict())
        return
    place = short_path(done.checkout)
    if done.undone:
        say(f"Undid run {found.id} in {place}. `runbell undo {found.id}` again brings its changes back.")
    else:
        say(f"Run {found.id} had been undone, and its changes are now back in {place}.")
    for remark in done.warnings:
        hint(remark)


def _is_whole(found: "Run", reference: str) -> bool:
    return "step" in found.facts and reference != str(found.id)


def _find_with_changes(app: "App", reference: str) -> "Run":
    """Points to the work of an earlier night, which a run that changed nothing would hide."""
    from runbell.app.runs import progress
    from runbell.store import conversations, history

    found = progress.find_changes(app, reference, time.time())
    if "step" in found.facts:
        return found
    if any(turn.commit_hash or turn.facts.get("changes") for turn in conversations.turns(app.db, found)):
        return found
    in_place = (
        each for each in history.attempted(app.db, found.task, _RUNS_LOOKED_AT) if "changes" in each.facts
    )
    earlier = history.latest_with_changes(app.db, found.task) or next(in_place, None)
    if earlier and not any(map(earlier.facts.get, ("applied", "pull_request", "undone"))):
        hint(f"The last run of {found.task} with changes is {earlier.id}: `runbell diff {earlier.id}`.")
    return found
