"""Tasks that will not run as their owner expects."""

import os
import shlex
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from runbell.app import daemon_control
from runbell.app.agents.installed import environment
from runbell.app.context import App
from runbell.app.runs import progress
from runbell.app.setup.doctor.finding import Finding
from runbell.app.tasks import cursors
from runbell.app.tasks.index import directory_of
from runbell.app.views.explanations import failed_look
from runbell.base.errors import RunbellError
from runbell.base.vocabulary import State, Status
from runbell.engines.registry import get_engine
from runbell.store import global_pause, history
from runbell.store.task_rows import TaskRow
from runbell.timing.schedule import parse_schedule

OVERDUE_SECONDS = 120


def check(app: App, rows: list[TaskRow], now: float) -> list[Finding]:
    found = []
    if pause := global_pause.current(app.db, now):
        # One that ends by itself cannot be forgotten.
        until = f" until {_clock(pause.until, app.settings.zone)}" if pause.until else ", with no end set"

        found.append(
            Finding(
                "note" if pause.until else "error",
                "pause",
                f"Everything is paused{until}.",
                "Use `runbell resume`.",
            )
        )
    if app.settings.error:
        fix = "Correct that, then check again."
        return [*found, Finding("error", "tasks", f"None can run: {app.settings.error}", fix)]
    if app.settings.warning:
        found.append(Finding("error", "config", app.settings.warning))
    for row in rows:
        found += _check_task(app, row, now, is_held=bool(pause))
    for run in progress.asking(app):
        message = f"The run missed at {_clock(run.scheduled_at, app.settings.zone)} waits for your answer."
        found.append(Finding("error", "task", message, "Run or skip it with `runbell missed`.", run.task))
    return found or [Finding("ok", "tasks", f"{len(rows)} checked." if rows else "None yet.")]


def _check_task(app: App, row: TaskRow, now: float, *, is_held: bool) -> Iterator[Finding]:
    def error(message: str, fix: str) -> Finding:
        return Finding("error", "task", message, fix, row.name)

    name, failures, next_at = shlex.quote(row.name), row.progress.failures, row.progress.next_at
    if row.parsed.error:
        fix = f"Correct it with `runbell edit {name}`." if row.file.endswith(".md") else "Rename the file."
        yield error(f"Invalid: {row.parsed.error}", fix)
    if row.state == State.NEEDS_APPROVAL:
        yield error("It is new or changed, and waits for approval.", f"See it with `runbell approve {name}`.")
    if row.state in (State.ACTIVE, State.PAUSED) and (failed := failed_look(app, row.name)):
        yield error(failed, "Nothing is forgotten: the next good look finds what has appeared.")
    if row.state == State.PAUSED and failures:
        yield error(
            f"Paused after {failures} failed {'run' if failures == 1 else 'runs in a row'}.",
            f"See why with `runbell show {name}`, then `runbell reset {name}`.",
        )
    if row.state != State.ACTIVE:
        return
    if row.parsed.cwd and not row.task.worker and not os.path.isdir(cwd := directory_of(app, row)):
        yield error(
            f"Its directory, {cwd}, is missing.", f"If it has moved: `runbell update {name} --cwd DIR`."
        )
    elif (last := history.latest_started(app.db, row.name)) and last.status == Status.BLOCKED:
        yield error(
            f"Its last run was blocked ({last.reason}): {last.error}",
            f"Once that is fixed, try it with `runbell run {name} --wait`.",
        )
    elif (engine := row.parsed.engine) and get_engine(engine).needs_only_key and not row.task.worker:
        try:
            env = environment(app, row.task.env)
            get_engine(engine).check_login(row.task, env, app.settings.config.url(engine))
        except RunbellError as fault:
            yield Finding.from_error("task", fault, row.name)
    if doubt := parse_schedule(row.parsed.schedule or "manual").doubt:
        yield Finding("note", "task", f"Its schedule is read as: {row.parsed.summary}.", doubt, row.name)
    if cursors.is_stranded(row, now):
        yield error(
            f"The clock was set back, so nothing runs until {_clock(next_at or now, row.parsed.zone)}.",
            f"If the clock is right now, use `runbell reset {name}`.",
        )
    if not is_held and next_at is not None and now - next_at > OVERDUE_SECONDS:
        restart = f"See {app.home.daemon_log}, then `runbell stop` and `runbell start`."
        yield error(
            f"Overdue since {_clock(next_at, row.parsed.zone)}.",
            restart if daemon_control.running_daemon(app.home) else "Use `runbell start`.",
        )


def _clock(moment: float, zone: str) -> str:
    return f"{datetime.fromtimestamp(moment, ZoneInfo(zone)):%a %Y-%m-%d %H:%M}"
