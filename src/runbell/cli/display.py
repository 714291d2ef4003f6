"""Tasks, runs and events as people read them."""

import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runbell.base.home import short_path
from runbell.base.vocabulary import Reason, State, Status, Trigger
from runbell.cli.output import (
    clean,
    coloured,
    one_line,
    outcome,
    print_fields,
    print_json,
    relative,
    when,
)
from runbell.task.engines import SCRIPTS
from runbell.timing.wording import with_zone

if TYPE_CHECKING:
    from runbell.app.context import App
    from runbell.app.views.run_record import RunRecord
    from runbell.engines.events import Event, Usage
    from runbell.run.details import PromptSource, Verification
    from runbell.store.history import Run
    from runbell.store.task_rows import TaskRow

View = dict[str, Any]
_MOST_DIRECTORIES = 10
_WIDEST_ANSWER = 120


def print_tasks_json(app: "App", rows: "list[TaskRow]", now: float) -> None:
    """One task, or an array for a file that makes several."""
    from runbell.app.views.task_views import task_view

    shown = [task_view(app, row, now) for row in rows]
    print_json(shown[0] if len(shown) == 1 else shown)


def task_fields(task: View, now: float) -> list[tuple[str, object]]:
    permissions, leaders = task.get("permissions"), _short_form(task.get("after"), "task")
    if isinstance(permissions, dict):
        permissions = f"{permissions['preset']}, with rules"
    return [
        ("State", task["state"] if task["state"] != State.ACTIVE else None),
        ("Error", task["error"]),
        ("Schedule", task["summary"] and with_zone(task["summary"], task["timezone"])),
        ("Next", "\n".join(f"{when(moment)} ({relative(moment, now)})" for moment in task["next_runs"])),
        ("Ends", "\n".join(_ends(task))),
        ("Directory", task["cwd"] and short_path(task["cwd"])),
        ("Directories", _directories(task)),
        ("Engine", ", ".join(filter(None, (task["engine"] or "none found", task.get("model"))))),
        ("Overridden", overrides_in_words(task.get("overridden", {}))),
        ("Permissions", permissions),
        ("Worktree", _worktree(task.get("worktree"))),
        ("Memory", task.get("memory_path") and short_path(task["memory_path"])),
        ("Verify", _short_form(task.get("verify"), "command")),
        ("After", leaders if isinstance(leaders, str) else leaders and ", ".join(leaders)),
        ("Queued", (task["queued"] and f"{task['queued']:,}") or None),
        (
            "Webhook",
            f"`runbell webhook {task['name']}` shows its URL and secret" if task.get("webhook") else None,
        ),
        ("Watches", task["watches"] if task["schedule"] != "manual" else None),
        ("Looked", when(task["watch_looked_at"])),
        ("Look failed", "\n".join(filter(None, (when(task["watch_failed_at"]), task["watch_error"])))),
        ("File", task["path"] and short_path(task["path"])),
        ("Asked for", task["requested"] and f"waits for `runbell approve`: {'; '.join(task['requested'])}"),
    ]


def _worktree(plan: bool | View | None) -> str | None:
    if isinstance(plan, dict) and plan["continue"]:
        return f"from {plan['base'] or 'the default branch'}, then each run from the last good one"
    return "a fresh one for each run" if plan else None


def _ends(task: View) -> list[str]:
    budget, spent = task.get("budget") or {}, task.get("spent", {})
    ends = [
        task.get("stop_when") and f"once this succeeds: {one_line(task['stop_when'])}",
        task.get("ends_at") and f"at {when(task['ends_at'])}",
        task.get("max_runs") and f"after {task['max_runs']:,} runs",
        budget.get("total_usd") and f"at ${budget['total_usd']:g} (${spent['usd']:.2f} spent)",
        budget.get("total_tokens") and f"at {budget['total_tokens']:,} tokens ({spent['tokens']:,} spent)",
    ]
    return list(filter(None, ends))


def overrides_in_words(overridden: dict[str, str]) -> str:
    return "\n".join(f"{key} is your own; to take it back: {undo}" for key, undo in overridden.items())


def _directories(task: View) -> str:
    shown = [short_path(each) for each in task.get("directories", ())[:_MOST_DIRECTORIES] if each]
    more = len(task.get("directories", ())) - _MOST_DIRECTORIES
    return "\n".join([*shown, f"and {more:,} more"] if more > 0 else shown)


def _short_form(value: str | View | None, key: str) -> Any:
    return value[key] if isinstance(value, dict) else value


def duration(run: "RunRecord") -> str | None:
    from runbell.timing.durations import brief_duration

    if not run.started_at:
        return None
    ended = datetime.fromisoformat(run.finished_at) if run.finished_at else datetime.now().astimezone()
    return brief_duration(max(ended - datetime.fromisoformat(run.started_at), timedelta()))


def print_run(run: "RunRecord", *, just_watched: bool = False) -> None:
    """After `watch_run` a terminal already shows the answer, while a pipe has seen nothing."""
    slots = when(run.scheduled_at)
    if run.count > 1:
        counted = "slots" if run.trigger == Trigger.SCHEDULE else "events"
        slots = f"{run.count:,} {counted}, {slots} to {when(run.last_scheduled_at)}"
    denials = [
        f"{denial.tool}: {one_line(denial.target)}"
        + (f"\n  to allow it: {denial.allow_with}" if denial.allow_with else "")
        for denial in run.denials
    ]
    print_fields(
        [
            ("Run", f"{run.id} of {run.task}"),
            ("Status", outcome(run.status, run.reason, run.waiting)),
            ("Reply to", run.reply_to and f"run {run.reply_to}"),
            ("Due" if run.trigger == Trigger.SCHEDULE else "Asked", slots),
            ("Started", run.started_at and f"{when(run.started_at)}, for {duration(run)}"),
            ("Engine", ", ".join(filter(None, (run.engine, run.model)))),
            (
                "In place of",
                run.requested and ", ".join(filter(None, (run.requested.engine, run.requested.model))),
            ),
            ("Account", run.account),
            ("Input", run.input and one_line(run.input)),
            ("Worker", run.worker),
            ("Session", run.session_id),
            ("Prompt", _prompt_source(run.prompt_source)),
            ("Written to", run.output_path and _written_to(run)),
            ("Branch", run.branch and run.origin and f"{run.branch}, from {run.origin.base}"),
            ("Commit", run.commit and ": ".join(filter(None, (run.commit[:12], run.changes)))),
            ("Applied", run.applied and f"as {run.applied[:12]}"),
            ("Changes", _changes(run)),
            ("Undone", run.undone and when(run.undone)),
            ("Worktree", run.worktree and f"kept in {short_path(run.worktree)}"),
            ("Verify", run.verify and _verification(run.verify)),
            ("Memory", run.memory_diff or None),
            ("Pull request", run.pull_request),
            ("Usage", run.usage and _usage(run.usage)),
            ("Denied", "\n".join(denials)),
            ("Notes", "\n".join(run.notes)),
            (
                "Notified",
                "\n".join(
                    f"{each['service']}: {each['state']} {each['error'] or ''}".rstrip()
                    for each in run.notifications or ()
                ),
            ),
            ("Question" if run.reason == Reason.QUESTION else "Error", run.error),
            ("To answer", how_to_answer(run)),
        ]
    )
    if run.output and not (just_watched and sys.stdout.isatty() and sys.stderr.isatty()):
        click.echo("\n" + answer(run.output.rstrip("\n"), run.engine))


def answer(text: str, engine: str | None, *, err: bool = False) -> str:
    """Ready to print. An agent writes Markdown, which a terminal gets laid out and a pipe as it is."""
    if engine in SCRIPTS or not (sys.stderr if err else sys.stdout).isatty():
        return clean(text)
    import shutil

    from runbell.cli.markdown import laid_out

    return laid_out(clean(text), min(shutil.get_terminal_size().columns, _WIDEST_ANSWER))


def how_to_answer(run: "RunRecord") -> str | None:
    if not run.waiting:
        return None
    return f"`runbell reply {run.id} --allow`, or `--deny`" if run.asks else f"`runbell reply {run.id} TEXT`"


def print_event(event: "Event", *, err: bool = False) -> None:
    from runbell.engines import events

    clock = click.style(time.strftime("%H:%M:%S ", time.localtime(event.at)), dim=True)
    match event:
        case events.Output():
            click.echo(clean(event.text), nl=False, err=err)
        case events.Message():
            text = answer(event.text.strip(), engine=None, err=err)
            is_block = "\n" in text and (sys.stderr if err else sys.stdout).isatty()
            click.echo(clock + ("\n" if is_block else "") + text, err=err)
        case events.Tool():
            failed = "" if event.ok else click.style(" (failed)", fg="red")
            click.echo(
                f"{clock}{click.style(clean(event.name), fg='cyan')} {one_line(event.target)}{failed}",
                err=err,
            )
            if not event.ok and event.output.strip():
                click.echo(textwrap.indent(clean(event.output.rstrip()), "    "), err=err)
        case events.Denied(denial=denial):
            click.echo(
                clock + coloured("denied") + f" {clean(denial.tool)} {one_line(denial.target)}", err=err
            )
        case events.Asked():
            click.echo(clock + click.style("asks to run ", fg="yellow") + clean(event.command), err=err)
        case events.Note():
            click.echo(clock + click.style(clean(event.text), dim=True), err=err)


def steps_of(app: "App", run: "Run") -> "Iterator[Event | Run]":
    """As `progress.follow`, showing that it waits whenever the run is silent."""
    from runbell.app.runs import progress
    from runbell.cli.waiting import waiting
    from runbell.engines.events import Began, Output

    steps, what, is_mid_line = progress.follow(app, run), f"Waiting for run {run.id}", False
    step: Event | Run | None = None
    while True:
        now = f"Running {step.target or step.name}" if isinstance(step, Began) else what
        with nullcontext() if is_mid_line else waiting(now):
            step = next(steps, None)
        if step is None:
            return
        if isinstance(step, Output):
            is_mid_line = not step.text.endswith("\n")
        yield step


def watch_run(app: "App", run: "Run", *, err: bool) -> "Run":
    """Print its progress until it has ended, or is held by a usage limit, which may last for days."""
    from runbell.app.views.explanations import waiting_for
    from runbell.app.views.run_views import held_until
    from runbell.cli.output import hint
    from runbell.store.history import Run

    for step in steps_of(app, run):
        if not isinstance(step, Run):
            print_event(step, err=err)
            continue
        if step.status == Status.PENDING and step.reason:
            hint(f"Run {step.id} waits {waiting_for(app, step)}.")
        run = step
        if run.reason == Reason.USAGE_LIMIT and held_until(app, run):
            break
    return run


def _prompt_source(source: "PromptSource | None") -> str | None:
    return f"{short_path(source.path)} ({source.source}, sha256 {source.sha256[:12]})" if source else None


def _changes(run: "RunRecord") -> str | None:
    if run.checkout and run.changes:
        return f"{run.changes}\nSee `runbell diff {run.id}` and `runbell undo {run.id}`."
    return "none" if run.origin and not run.commit else None


def _written_to(run: "RunRecord") -> str:
    path = Path(run.output_path or "")
    if run.origin and run.cwd and path.is_relative_to(run.cwd):
        return f"{path.relative_to(run.cwd)}, on the run's branch"
    return short_path(path)


def _verification(verify: "Verification") -> str:
    tries = f" at try {verify.tries}" if verify.tries > 1 else ""
    return f"{'passed' if verify.passed else 'failed'}{tries}: {one_line(verify.command)}"


def _usage(usage: "Usage") -> str:
    cached = f", {usage.cached_tokens:,} cached" if usage.cached_tokens else ""
    cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"
    cost = f"about {cost}" if usage.cost_is_estimate else cost
    return f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out; {cost}"
