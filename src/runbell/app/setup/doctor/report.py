"""A report to attach to a bug.

It is built only from numbers and Runbell's own words. No free text is copied and then cleaned, since an error
or a log line can quote a secret, a prompt or an answer.
"""

import os
import platform
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path
from typing import Any

import msgspec

import runbell
from runbell.app import daemon_control
from runbell.app.context import App
from runbell.app.runs.runner import attempt_folder
from runbell.app.service.environment import key_names
from runbell.app.service.record import service_state
from runbell.app.setup.doctor.engines import run_environment
from runbell.app.setup.doctor.finding import Finding
from runbell.base.clock import iso
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.store import history, task_rows
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow
from runbell.task.engines import ENGINE_NAMES

_MOST_RUNS, _MOST_FAULTS = 30, 5
_TRACEBACK = re.compile(r"^Traceback .*\n((?: .*\n)+)([\w.]*(?:Error|Exception)\b)?", re.MULTILINE)
_OWN_FRAME = re.compile(r'^  File ".*[/\\]runbell[/\\]([\w/\\]+\.py)", line (\d+)', re.MULTILINE)
_ENGINE_VERSION = re.compile(r" \(.*?(\d+\.\d+\.\d+)")


def bug_report(home: Home, findings: Sequence[Finding]) -> str:
    sections = {"System": list(_system(home)), "Findings": _counted(map(_finding, findings))}
    logs = [home.daemon_log]
    # The findings tell of a database that cannot be read.
    with suppress(RunbellError, sqlite3.Error, OSError), closing((app := App(home)).db):
        rows = [row for name in task_rows.names(app.db) if (row := task_rows.get(app.db, name))]
        runs = history.recent(app.db, None, _MOST_RUNS)
        labels = {row.name: f"task {row.id}" for row in rows}
        sections["Settings"] = [f"time zone: {app.settings.zone}", *_stated(app.settings.config)]
        sections["Tasks"] = [f"{labels[row.name]}: {_task(row)}" for row in rows]
        sections["Latest runs"] = [_run(run, labels.get(run.task, "a removed task")) for run in runs]
        logs += [attempt_folder(home, run).supervisor_log for run in reversed(runs)]
    sections["Faults in the logs"] = _counted(fault for log in logs for fault in _faults(log))
    return "\n\n".join(
        "\n".join((f"## {title}", *(f"- {line}" for line in lines or ["none"])))
        for title, lines in sections.items()
    )


def _counted(lines: Iterator[str]) -> list[str]:
    return [line + (f" ({count} times)" if count > 1 else "") for line, count in Counter(lines).items()]


def _system(home: Home) -> Iterator[str]:
    daemon = daemon_control.running_daemon(home)
    yield f"Runbell {runbell.__version__}"
    yield f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {platform.platform()}"
    yield f"daemon: {daemon.version if daemon else 'not running'}; service: {service_state(home)[0]}"
    yield f"variables that are set: {', '.join(key_names(run_environment(home))) or 'no key or proxy'}"
    yield f"packages: {', '.join(dict.fromkeys(_packages()))}"


def _packages() -> Iterator[str]:
    with suppress(PackageNotFoundError):
        for requirement in requires("runbell") or ():
            with suppress(PackageNotFoundError):
                name = re.split(r"[^\w.-]", requirement)[0]
                yield f"{name} {version(name)}"


def _finding(finding: Finding) -> str:
    line = f"{finding.level}: {finding.topic}"
    if finding.topic != "engine":
        return line
    found = _ENGINE_VERSION.search(finding.message) if finding.level == "ok" else None
    return f"{line} {_engine(finding.subject)} {found[1] if found else ''}".rstrip()


def _engine(name: str | None) -> str:
    return name if name in ENGINE_NAMES else "(ACP)" if name else "(none)"


def _stated(record: Any) -> Iterator[str]:
    """The fields that differ from their defaults, with a value only where it is a number or a switch."""
    for field in msgspec.structs.fields(record):
        default = field.default_factory() if callable(field.default_factory) else field.default
        if (value := getattr(record, field.name)) != default:
            yield f"{field.name} = {value}" if isinstance(value, int | float) else field.name


def _task(row: TaskRow) -> str:
    if row.parsed.error or not row.parsed.present:
        return row.state
    # A valid schedule has only the words of its grammar.
    facts = (row.state, _engine(row.parsed.engine), row.task.rules.preset, row.task.schedule, row.parsed.zone)
    return f"{', '.join(map(str, facts))}; keys: {', '.join(_stated(row.task))}"


def _run(run: Run, task: str) -> str:
    moments = {"due": run.scheduled_at, "started": run.started_at, "ended": run.finished_at}
    times = ", ".join(f"{name} {iso(moment, 'UTC')}" for name, moment in moments.items() if moment)
    outcome = f"{run.status}: {run.reason}" if run.reason else run.status
    facts = (outcome, run.trigger, _engine(run.engine), f"attempt {run.attempt}", times)
    return f"run {run.id} of {task}: {', '.join(facts)}"


def _faults(log: Path) -> Iterator[str]:
    """Of each traceback, the kind of error and the lines of Runbell that led to it."""
    with suppress(OSError):
        for frames, kind in _TRACEBACK.findall(log.read_text("utf-8", "replace"))[-_MOST_FAULTS:]:
            own = _OWN_FRAME.findall(frames)
            places = [
                f"{file}:{line}" for file, line in own if os.path.isfile(Path(runbell.__path__[0], file))
            ]
            if places:
                yield f"{kind or 'An error'} at {' > '.join(places)}"
