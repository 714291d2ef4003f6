"""Making tasks of other schedulers' jobs. Each job is reported, and none is taken twice."""

import math
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec

from runbell.app.agents.installed import first_agent
from runbell.app.context import App
from runbell.app.edits import authority, drafts, task_edits, task_files
from runbell.app.edits.authority import Action
from runbell.app.requests.imported_settings import take_settings
from runbell.app.tasks import checks, cursors, index
from runbell.app.tasks.sources import added_sources, source_named
from runbell.base import clock
from runbell.base.clock import from_epoch
from runbell.base.errors import BadInput
from runbell.base.home import Home, expand_path
from runbell.compat import finding, times
from runbell.compat.jobs import SESSIONS_ENGINE, Job, Store, free_name, stated, task_name
from runbell.compat.paths import local_path, mapped, read_mapping
from runbell.store import imports, sessions, task_rows
from runbell.store.task_rows import ParsedFile, TaskRow
from runbell.task.dialect import Timer
from runbell.task.edit import EMPTY_FILE, Changes
from runbell.task.engines import OWN_AGENT, SCRIPTS
from runbell.task.file import fan_out, read_task_text
from runbell.task.model import Task
from runbell.task.timing import policy_of
from runbell.timing.cron import Cron
from runbell.timing.timetable import Timetable

# Tools that spread their jobs out do not always store by how much.
_UNSTATED_SPREAD = timedelta(minutes=10)


@dataclass
class Outcome:
    name: str
    result: str = "skipped"
    notes: list[str] = field(default_factory=list)
    summary: str | None = None
    enabled: bool = False
    next_runs: list[str | None] = field(default_factory=list)


@dataclass
class Report:
    stores: list[tuple[Store, list[Outcome]]] = field(default_factory=list)
    errors: list[BadInput] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)  # what became of the tools' own


def import_from(
    app: App,
    path: Path | None,
    now: float,
    *,
    dry_run: bool = False,
    again: bool = False,
    mappings: Sequence[str] = (),
) -> Report:
    """With no path, from the usual places. `again` brings back the jobs whose task has been deleted.

    Each of `mappings` is `THERE=HERE`, for a folder that the other tool knew by another path.
    """
    if not dry_run:
        authority.permit(app, Action.ADMINISTER)
    if app.settings.error:
        raise BadInput(app.settings.error)
    if path and os.path.realpath(path) == os.path.realpath(app.home.tasks):
        raise BadInput(f"{path} is the home's own folder of tasks. Importing it would run each one twice.")
    index.refresh(app, now)
    report = Report()
    importer = _Importer(app, now, dict(map(read_mapping, mappings)), dry_run=dry_run, again=again)
    for store in _stores(app, [path] if path else list(finding.usual_places()), report.errors):
        if not dry_run:
            take_sessions(app, store)
        report.settings += take_settings(app, store, dry_run=dry_run)
        report.stores.append((store, [importer.take(store, job) for job in store.jobs]))
    return report


def reminders(app: App, paths: Iterable[Path], now: float) -> Iterator[str]:
    """For another scheduler's commands and tools, which do not show or run what that scheduler stored."""
    home = "" if app.home.root == Home().root else f" --home {shlex.quote(str(app.home.root))}"
    for path in () if app.settings.error else filter(os.path.exists, paths):
        stores = import_from(app, path, now, dry_run=True).stores
        if count := sum(each.result == "imported" for _, outcomes in stores for each in outcomes):
            yield (
                f"The old scheduler still has jobs that Runbell does not run: {count}. "
                f"`runbell{home} import {shlex.quote(str(path))}` brings them in."
            )


def take_sessions(app: App, store: Store) -> None:
    for name, session_id in store.sessions.items():
        # Once only, or a session that was reset here would come back.
        if not imports.name_of(app.db, "session", session_id):
            imports.remember(app.db, "session", session_id, f"@{name}")
            if not sessions.get(app.db, SESSIONS_ENGINE, name):
                sessions.remember(app.db, SESSIONS_ENGINE, name, session_id)


def copies_of(app: App, store: Store) -> list[str]:
    names = (imports.name_of(app.db, store.tool.name, job.identity) for job in store.jobs)
    return [name for name in names if name and task_rows.exists(app.db, name)]


def name_now(app: App, tool: str, old_id: str) -> str:
    """Scripts and agents may still hold the id that a job had before it was imported."""
    return old_id if task_rows.exists(app.db, old_id) else imports.name_for_id(app.db, tool, old_id) or old_id


def _stores(app: App, paths: list[Path], errors: list[BadInput]) -> Iterator[Store]:
    """Two paths may lead to one store, or to one job."""
    seen_paths, seen_jobs = set(), set()
    for path in paths:
        try:
            readers = finding.readers_at(path, app.settings.zone)
        except BadInput as error:
            errors.append(error)
            continue
        for read in readers:
            try:
                store = read()
            except BadInput as error:
                errors += [error] if str(error) not in map(str, errors) else []
                continue
            store.jobs = [job for job in store.jobs if (store.tool, job.identity) not in seen_jobs]
            seen_jobs |= {(store.tool, job.identity) for job in store.jobs}
            if store.jobs or store.path not in seen_paths:
                seen_paths.add(store.path)
                yield store


class _Importer:
    def __init__(
        self, app: App, now: float, folders: Mapping[str, str], *, dry_run: bool, again: bool
    ) -> None:
        self._folders = folders
        self._app, self._now, self._dry_run, self._again = app, now, dry_run, again
        self._home = source_named(app, "")
        self._given: list[str] = []
        self._in_place = {source.folder: source.name for source in added_sources(app)}

    def take(self, store: Store, job: Job) -> Outcome:
        app, outcome = self._app, Outcome(task_name(job.title))
        earlier = imports.name_of(app.db, store.tool.name, job.identity)
        if source := self._in_place.get(store.path):
            return Outcome(f"{source}/{job.title}", notes=["It is read in place already."])
        if earlier and task_rows.exists(app.db, earlier):
            return Outcome(earlier, notes=["It was imported before.", *self._relocate(earlier)])
        if earlier and not self._again:
            return Outcome(earlier, notes=["It was imported before, and deleted. --again brings it back."])
        try:
            self._save(store, job, outcome)
        except BadInput as error:
            return Outcome(outcome.name, notes=[str(error)])
        return outcome

    def _relocate(self, name: str) -> Iterator[str]:
        """People learn that they need a mapping from the import itself."""
        row = task_rows.get(self._app.db, name)
        if not row or not row.parsed.cwd or os.path.isdir(expand_path(row.parsed.cwd)):
            return
        if (cwd := local_path(mapped(row.parsed.cwd, self._folders))) == local_path(row.parsed.cwd):
            return
        changes: dict[tuple[str, ...], Any] = {("cwd",): cwd}
        if (servers := msgspec.to_builtins(row.task.mcp)) and (
            moved := mapped(servers, self._folders)
        ) != mapped(servers, {}):
            changes["mcp",] = moved
        try:
            if not self._dry_run:
                task_edits.update(self._app, name, changes, None, self._now)
            yield f"Its `cwd` {'would be' if self._dry_run else 'is now'} {cwd}."
        except BadInput as error:
            yield f"Its `cwd` could not be changed: {error}"

    def _save(self, store: Store, job: Job, outcome: Outcome) -> None:
        app, now = self._app, self._now
        if job.fault:
            raise BadInput(job.fault)
        if job.timer and job.timer.is_spent:
            raise BadInput("It has had its last run.")
        keys, is_overdue = self._keys(job, outcome), self._is_overdue(job)
        if is_overdue:  # it may be needless by now, or have been done by hand
            keys = stated(keys | {"missed": "ask", "missed_within": "any", "jitter": None})
            outcome.notes.append(
                "Its time has passed, so it waits for you: `runbell missed` runs or skips it."
            )
        changes: Changes = {(key,): keys[key] for key in Task.__struct_fields__ if key in keys}
        text, task = drafts.draft(app, self._home, EMPTY_FILE, changes, job.prompt)
        if outcome.name not in self._given and self._is_saved(outcome.name, text):  # the database is new
            raise BadInput("A task of that name has this very text.")
        timer = job.timer._replace(is_owed=False) if job.timer and not is_overdue else None
        row = self._as_if_enabled(task, timer)
        timetable = cursors.timetable(row, now)
        if row.progress.next_at is None and not (timetable.schedule.is_manual or is_overdue):
            raise BadInput(f"Its time has passed: {timetable.schedule.summary}.")
        wanted = outcome.name
        outcome.name = free_name(wanted, [*task_rows.names(app.db), *self._given])
        outcome.result, outcome.enabled = "imported", task.enabled
        outcome.summary = timetable.schedule.summary
        slots = timetable.upcoming(
            from_epoch(min(row.progress.cursor or now, now)), min(task.max_runs or 3, 3)
        )
        outcome.next_runs = [clock.iso(slot, row.parsed.zone) for slot in slots]
        outcome.notes += [f"The name {wanted} was taken."] if wanted != outcome.name else []
        outcome.notes += [*job.notes, *self._doubts(task, job, row, timetable)]
        self._given.append(outcome.name)
        if not self._dry_run:
            task_files.add_file(app, self._home, outcome.name, text, now, timer=timer)
            imports.remember(app.db, store.tool.name, job.identity, outcome.name)

    def _is_overdue(self, job: Job) -> bool:
        """Whether it is a one-time job that its tool would still have run."""
        schedule, zone = job.keys.get("schedule"), job.keys.get("timezone") or self._app.settings.zone
        if job.keys.get("enabled") is False or not isinstance(schedule, str):
            return False
        moment = times.only_moment(schedule, zone)
        return bool(moment and moment.timestamp() <= self._now)

    def _keys(self, job: Job, outcome: Outcome) -> dict[str, Any]:
        keys = stated({"description": job.title if job.title != outcome.name else None}) | stated(job.keys)
        if keys.get("enabled") is True:
            del keys["enabled"]
        if "engine" not in keys:
            engine = self._app.settings.defaults.get("engine")
            # Never one that would run the prompt as a script.
            keys["engine"] = (engine not in SCRIPTS and engine) or first_agent(self._app) or OWN_AGENT
            outcome.notes.append(f"Its own agent is no engine of Runbell's, so it runs on {keys['engine']}.")
        if "timezone" in self._app.settings.defaults:  # the other tool knew nothing of that
            keys.setdefault("timezone", self._app.settings.zone)
        keys |= {key: mapped(keys[key], self._folders) for key in keys.keys() & {"cwd", "mcp", "prompt_file"}}
        if cwd := keys.get("cwd"):
            keys["cwd"] = local_path(cwd) if isinstance(cwd, str) else list(map(local_path, cwd))
        return keys

    def _is_saved(self, name: str, text: str) -> bool:
        with suppress(BadInput):
            return read_task_text(self._app.home.tasks / f"{name}.md") == text
        return False

    def _as_if_enabled(self, task: Task, timer: Timer | None) -> TaskRow:
        """A row that is never saved, with the task's timer."""
        row = TaskRow("", "", parsed=ParsedFile(enabled=True, definition=msgspec.json.encode(task).decode()))
        row.parsed.zone = task.timezone or self._app.settings.zone
        cursors.take_over(row, (timer or Timer())._replace(is_paused=False), self._now)
        return row

    def _doubts(self, task: Task, job: Job, row: TaskRow, timetable: Timetable) -> Iterator[str]:
        parts = fan_out("", task).values()
        folders = [each.cwd for each in parts if isinstance(each.cwd, str)]
        if missing := [folder for folder in folders if not os.path.isdir(expand_path(folder))]:
            yield (
                f"Runs will be blocked until {', '.join(missing)} exists here. "
                "If it is elsewhere, import again with `--map THERE=HERE`."
            )
        else:
            yield from dict.fromkeys(
                text for each in parts for text in checks.warnings(self._app, each, self._now)
            )
        if job.timer and job.timer.is_paused:
            yield "It was paused after failures, and still is. `runbell reset` ends that."
        if job.timer and job.timer.next_at and isinstance(timetable.schedule.forms[0], Cron):
            stored = from_epoch(math.floor(job.timer.next_at))
            spread = policy_of(task, row.parsed.zone).jitter + _UNSTATED_SPREAD
            if not timetable.between(stored - spread, stored).count:
                yield (
                    f"Its stored next run, {clock.iso(stored, row.parsed.zone)}, does not fit its schedule "
                    f"in {row.parsed.zone}. If it ran in another zone, set `timezone`."
                )
