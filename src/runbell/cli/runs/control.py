"""Commands that start, answer and stop runs."""

import shlex
import sys
import time
from typing import TYPE_CHECKING

import click

from runbell.base.errors import BadInput
from runbell.base.vocabulary import Status
from runbell.cli.common import (
    json_option,
    name_argument,
    open_app,
    run_argument,
    wake_daemon,
)
from runbell.cli.output import hint, outcome, print_fields, print_json, print_table, relative, say, when
from runbell.cli.runs.following import follow_round, follow_run, require_daemon
from runbell.cli.waiting import waiting

if TYPE_CHECKING:
    from runbell.app.context import App
    from runbell.store.history import Input

_wait_option = click.option(
    "--wait", is_flag=True, help="Show its progress and its answer. Exits 1 unless it completes."
)


@click.command("run")
@name_argument
@_wait_option
@click.option("--dry-run", is_flag=True, help="Show the final prompt, command and rules; start nothing.")
@click.option("--keep", is_flag=True, help="Leave the next slot alone, even that of a one-time task.")
@click.option("--input", "text", metavar="TEXT", help="Try an event, with this as {{input}}; - reads stdin.")
@click.option("--event", metavar="NAME", help="The name of that event, as {{event}}.")
@json_option
def run_command(
    name: str, wait: bool, dry_run: bool, keep: bool, text: str | None, event: str | None, as_json: bool
) -> None:
    """Run a task now."""
    from runbell.app.requests import queues, run_control

    app = open_app()
    given = queues.given_by_hand(text and _or_stdin(text), event)
    if dry_run:
        _print_dry_run(app, name, given, as_json)
        return
    run_control.runnable_rows(app, name, time.time())
    if wait:
        require_daemon(app)
    started = run_control.run_everywhere(app, name, time.time(), keep=keep, given=given)
    if started[1:]:
        follow_round(app, name, started, wait, as_json)
    else:
        follow_run(app, started[0], wait, as_json)


@click.command("reply")
@run_argument
@click.argument("text", required=False, default="")
@click.option("--allow", is_flag=True, help="Let the command that it asks for run, once.")
@click.option("--deny", is_flag=True, help="Go on without that command.")
@_wait_option
@json_option
def reply_command(run: str, text: str, allow: bool, deny: bool, wait: bool, as_json: bool) -> None:
    """Answer or correct a run, in its session and on its branch.

    \b
    runbell reply 12 "Good, but keep the old name."
    runbell reply 12 --allow
    runbell reply 12 - < review.txt
    """
    from runbell.app.requests import replies

    if allow and deny:
        raise BadInput("Give --allow or --deny, not both.")
    app, now = open_app(), time.time()
    found = replies.find(app, run, now)
    if allow and (asks := found.facts.get("asks")):
        hint(f"Run {found.id} asks to run: {'; '.join(asks)}")
        if run != str(found.id) and sys.stdin.isatty():  # a later run than the one they saw may be asking
            click.confirm("Allow it?", abort=True, err=True)
    if wait:
        require_daemon(app)
    text = _or_stdin(text)
    decision = replies.Decision.ALLOW if allow else replies.Decision.DENY if deny else None
    added = replies.reply(app, found, time.time(), text=text, decision=decision)
    if added.reply_to != found.id:
        hint(f"It goes on from run {added.reply_to}, the latest turn of that conversation.")
    follow_run(app, added, wait, as_json)


def _or_stdin(text: str) -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", errors="surrogateescape") if text == "-" else text


def _print_dry_run(app: "App", name: str, given: "Input | None", as_json: bool) -> None:
    from runbell.app.requests import dry_runs

    plan = dry_runs.dry_run(app, name, time.time(), given)
    if as_json:
        print_json(plan)
        return
    print_fields(
        [
            ("Engine", plan["engine"]),
            ("Directory", plan["cwd"]),
            ("Command", shlex.join(plan["command"])),
            ("Session", plan["session_id"]),
            ("Notes", "\n".join(plan["notes"])),
            ("Rules", "\n".join(plan["rules"])),
        ]
    )
    say("\n" + plan["prompt"])


@click.command("cancel")
@run_argument
@click.option("--queued", is_flag=True, help="RUN is a task: cancel all that waits in its queue instead.")
@json_option
def cancel_command(run: str, queued: bool, as_json: bool) -> None:
    """Stop a run, and every process that it started."""
    from runbell.app.requests import queues, run_control
    from runbell.app.views import groups, run_views
    from runbell.store import task_rows

    app = open_app()
    if queued:
        cancelled = queues.clear(app, run, time.time())
        if as_json:
            print_json({"cancelled": cancelled})
        else:
            say(
                f"Cleared the queue of {run}: {len(cancelled):,} cancelled"
                if cancelled
                else f"Nothing is queued for {run}."
            )
        return
    if not as_json and (of_round := run_control.cancel_round(app, run, time.time())):
        say(f"Stopped the round of {run}: {groups.in_words(groups.tally(each.status for each in of_round))}")
        return
    with waiting("Stopping it"):
        ended = run_control.cancel_and_wait(app, run, time.time())
    if as_json:
        print_json(run_views.run_record(app, ended))
    elif ended.status == Status.CANCELLED:
        say(f"Cancelled run {ended.id} of {ended.task}")
        if (row := task_rows.get(app.db, ended.task)) and row.parsed.continuous and row.next_slot:
            hint(f"Its next step starts in a minute, unless you `runbell disable {shlex.quote(row.name)}`.")
    else:
        say(f"Run {ended.id} of {ended.task} is {outcome(ended.status, ended.reason)}.")


@click.command("missed")
@click.argument("action", type=click.Choice(["run", "skip"]), required=False)
@click.argument("run", required=False)
@click.option("--all", "every", is_flag=True, help="Settle all of them.")
@json_option
def missed_command(action: str | None, run: str | None, every: bool, as_json: bool) -> None:
    """List the missed runs that ask, or run or skip them.

    \b
    runbell missed              list them
    runbell missed run NAME     run one, by its task or its id
    runbell missed skip --all   skip them all
    """
    from runbell.app.requests import run_control
    from runbell.app.runs import progress
    from runbell.app.views import run_views
    from runbell.store import history

    app, now = open_app(), time.time()
    if (action or every) and (not action or every == bool(run)):
        raise BadInput("Say `run` or `skip`, then either which one or --all.")
    chosen = (
        run_control.settle_missed(app, run, now, run_it=action == "run") if action else progress.asking(app)
    )
    shown = [
        run_views.run_record(app, history.get(app.db, each.id) or history.before(app.db, each) or each)
        for each in chosen
    ]
    if action == "run" and chosen:
        wake_daemon(app)
    if as_json:
        print_json(shown)
    elif not shown:
        say("No missed run is waiting for an answer.")
    elif action:
        say("\n".join(f"{'Running' if action == 'run' else 'Skipped'} {each.task}" for each in chosen))
    else:
        rows = [
            (each.id, each.task, when(each.scheduled_at), relative(each.scheduled_at, now)) for each in shown
        ]
        print_table(("RUN", "TASK", "WAS DUE", "AGE"), rows)
        hint("Settle them with `runbell missed run NAME` or `runbell missed skip NAME`, or with --all.")
