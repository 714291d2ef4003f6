"""Reading changed task files into the index."""

import os
import time
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from runbell.app.context import App
from runbell.app.faults import is_of_the_home
from runbell.app.tasks import cursors, moves, sync_copies, writing
from runbell.app.tasks.chains import followed_by
from runbell.app.tasks.pins import Shown, digest_of, pin_of, shown_of, shown_of_match
from runbell.app.tasks.sources import source_of
from runbell.app.tasks.stamps import file_key, is_current, stamp_of, stamps_beside
from runbell.base.errors import BadInput
from runbell.base.macos import lasting_host_name
from runbell.engines.registry import check_engines_of
from runbell.store import activity, task_rows
from runbell.store.database import to_json, transaction
from runbell.store.task_rows import TaskRow
from runbell.task.dialect import Timer
from runbell.task.directories import globs_in
from runbell.task.file import fan_out, faults_in, parse_task, read_task_text
from runbell.task.frontmatter import has_frontmatter, parse_document
from runbell.task.model import Task
from runbell.task.names import may_be_a_note, name_of, normal_name
from runbell.timing.schedule import parse_schedule

_BATCH = 200
# File times are coarse: a second write this soon after the first could leave the same stamp.
_SETTLE_SECONDS = 0.05


@dataclass
class _Reading:
    file: str
    stamp: str
    name: str
    is_task: bool = True
    is_settled: bool = True
    digest: str | None = None
    saved_at: float | None = None
    error: str | None = None
    to_approve: Shown | None = None
    matches_to_approve: dict[str, Shown] = field(default_factory=dict)  # by task, where `cwd` has a glob
    intent: writing.Intent | None = None  # where Runbell itself wrote it
    timer: Timer | None = None
    tasks: dict[str, Task] = field(default_factory=dict)


def reindex(app: App, files: list[str], now: float) -> None:
    for start in range(0, len(files), _BATCH):
        # Parsed outside the transaction, so that a large import does not hold up a slot.
        readings = [_read(app, file) for file in files[start : start + _BATCH]]
        if not any(each.is_task or task_rows.of_file(app.db, file_key(each.file)) for each in readings):
            continue
        with transaction(app.db):
            if app.home.move.exists():  # it was killed while this waited for the lock
                moves.finish_interrupted(app)
                readings = [_read(app, each.file) for each in readings]
            for reading in readings:
                is_unchanged = is_current(app, reading.file, reading.stamp)
                _apply_or_refuse(app, reading if is_unchanged else _read(app, reading.file), now)


def _read(app: App, file: str) -> _Reading:
    path, source = app.home.tasks / file, source_of(app, file)
    reading = _Reading(
        file, stamp_of(app, file), normal_name(source.task_name(path.name) if source else file)
    )
    if not os.path.lexists(path) or path.is_dir() or not source:
        # While the settings cannot be read, neither can the list of sources.
        reading.is_task = not source and bool(app.settings.error)
        reading.error = app.settings.error if reading.is_task else None
        return reading
    try:
        if may_be_a_note(path.name) and not (path.is_file() and _has_frontmatter(path)):
            reading.is_task = False
            return reading
        try:
            reading.name = source.task_name(name_of(path.name))
        except BadInput as error:
            raise BadInput(f"{path}: {error}") from None
        text = read_task_text(path)
        reading.is_settled = _is_settled(path)
        reading.digest = digest_of(text)
        reading.intent = writing.intent_of(app, file_key(file), reading.digest)
        if not reading.intent:
            _refuse_if_sync_copy(app, reading, path)
        dialect = source.dialect
        beside = dialect.depends_on
        reading.stamp = stamps_beside(beside, reading.stamp)
        overrides = app.settings.overrides_of(reading.name)
        check = partial(check_engines_of, app.settings.config)
        task = parse_task(text, path, app.settings.defaults, check, dialect, overrides)
        if not reading.intent and not dialect.is_foreign:  # another tool may have run what it stored
            reading.saved_at = _saved_at(app, path)
        if reading.intent:  # what another tool stored under its name is not its own
            reading.timer = reading.intent.timer
        elif dialect.is_foreign and not _was_ever_valid(app, file):
            reading.timer = dialect.timer(path.stem)
        globs = globs_in(task.cwd)
        # Before they are searched, so that a directory which comes meanwhile is not missed.
        reading.stamp = stamps_beside(globs, reading.stamp)
        with faults_in(path, parse_document(text) if globs else None):
            reading.tasks = fan_out(reading.name, task)
        if source.needs_approval:
            reading.to_approve, beside = shown_of(app, text, task, source)
            reading.stamp = stamps_beside(beside, reading.stamp)
            for name, each in reading.tasks.items() if globs else ():
                reading.matches_to_approve[name] = shown_of_match(app, text, each, source)
        reading.is_settled &= all(_is_settled(each) for each in beside if each.exists())
    except BadInput as error:
        reading.error = file_key(str(error))
    except Exception as error:  # one odd file must not stop the others
        reading.error = file_key(f"{path}: could not be read: {error!r}.")
    return reading


def _was_ever_valid(app: App, file: str) -> bool:
    return any(row.parsed.definition for row in task_rows.of_file(app.db, file_key(file)))


def _refuse_if_sync_copy(app: App, reading: _Reading, path: Path) -> None:
    if not (original := sync_copies.original_of(path)) or _was_ever_valid(app, reading.file):
        return
    reading.stamp = stamps_beside([original], reading.stamp)
    # In the middle of a sync the original may be away.
    if original.exists() or _was_ever_valid(app, str(Path(reading.file).with_name(original.name))):
        raise BadInput(
            f"{path}: named like a sync conflict's copy of {original.name}, which would run the task twice. "
            "Merge or rename it."
        )


def _has_frontmatter(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        return has_frontmatter(file.read(4096))


def _saved_at(app: App, path: Path) -> float | None:
    """Since when the file has been a task as it is. None if a database that is lost may have run it."""
    if activity.is_empty(app.db) and any(app.home.runs.glob("*/*/result.json")):
        return None
    # Unlike the time of modification, this one is not kept by a copy. The settings name the sources.
    files = (path,) if path.parent == app.home.tasks else (path, app.home.config)
    links = filter(Path.is_symlink, path.parents)  # a folder that was linked in brings its files only then
    linked_at = max((link.lstat().st_ctime for link in links), default=0)
    return max(linked_at, *(status.st_ctime for file in files for status in (file.stat(), file.lstat())))


def _is_settled(path: Path) -> bool:
    return abs(time.time() - path.stat().st_ctime) > _SETTLE_SECONDS


def _apply_or_refuse(app: App, reading: _Reading, now: float) -> None:
    try:
        with transaction(app.db):
            _apply(app, reading, now)
    except Exception as error:  # one odd task must not stop the others
        if is_of_the_home(error):
            raise
        fault = file_key(f"{app.home.tasks / reading.file}: could not be scheduled: {error!r}.")
        _apply(app, replace(reading, error=fault, tasks={}), now)


def _apply(app: App, reading: _Reading, now: float) -> None:
    file = file_key(reading.file)
    earlier = task_rows.of_file(app.db, file)
    if reading.error:
        names = [row.name for row in earlier if row.parsed.present] or [reading.name]
    else:
        names = list(reading.tasks)
    version = max((row.parsed.version for row in earlier), default=0)
    if not any(row.parsed.version == version and row.parsed.digest == reading.digest for row in earlier):
        version += 1
    version = max(version, task_rows.last_version(app.db, file) + 1)
    leader = next((row.copy() for row in earlier if row.parsed.present and row.progress.anchor), None)

    for row in earlier:
        if row.name not in names and row.parsed.present:
            row.parsed.present, row.parsed.changed_at = False, now
            if row.parsed.definition:
                task_rows.save(app.db, row)
            else:
                task_rows.delete(app.db, row.name)
    pin = pin_of(app, file) if reading.to_approve else None
    asked = reading.to_approve and digest_of(reading.to_approve.stored)
    for name in names:
        row = task_rows.get(app.db, name) or TaskRow(name, file)
        row.drop_damaged_definition()
        row.file, parsed = file, row.parsed
        if (parsed.present, parsed.version, parsed.error) != (True, version, reading.error):
            parsed.changed_at = now
        parsed.present, parsed.linked = True, (app.home.tasks / reading.file).is_symlink()
        # The rest of a stamp can name a file in each directory, so only the first task keeps it.
        stamp = reading.stamp if name == names[0] else reading.stamp.partition("\n")[0]
        parsed.stamp = stamp if reading.is_settled else ""
        edited_at = reading.saved_at if not earlier or parsed.digest not in (None, reading.digest) else None
        parsed.digest, parsed.version, parsed.error = reading.digest, version, reading.error
        if task := reading.tasks.get(name):
            match = reading.matches_to_approve.get(name)
            is_unapproved = not pin.covers(match) if pin and match else reading.to_approve != pin
            if not is_unapproved or row.progress.rejected != asked:
                row.progress.rejected = None
            if is_unapproved and row.progress.anchor is not None:
                # Its timer stays with what was approved, so that a visit to another branch fires nothing.
                parsed.needs_approval = True
            else:
                is_new, anchor = not parsed.definition, row.progress.anchor
                describe(app, row, task, now, needs_approval=is_unapproved, saved_at=edited_at)
                if is_new and reading.timer:
                    cursors.take_over(row, reading.timer, now)
                elif leader and row.progress.anchor != anchor:
                    cursors.fall_in(app, row, leader, now)
        task_rows.save(app.db, row)
    if reading.intent:
        writing.set_intent(app, file, None)
        if reading.intent.is_by_agent:
            task_rows.mark_by_agent(app.db, file)


def describe(
    app: App, row: TaskRow, task: Task, now: float, *, needs_approval: bool, saved_at: float | None = None
) -> None:
    before, parsed = row.copy(), row.parsed
    parsed.needs_approval = needs_approval
    schedule = parse_schedule(task.schedule_text)
    stored, parsed.definition = parsed.definition, to_json(task)
    before.parsed.definition = stored or parsed.definition  # a damaged one was dropped
    parsed.schedule, parsed.summary, parsed.manual = task.schedule_text, schedule.summary, schedule.is_manual
    events = [
        task.after_plan and f"after {' and '.join(task.after_plan.names)}",
        task.webhook and "from its webhook",
    ]
    parsed.watches = (task.watch.files or task.watch.command or "").strip() if task.watch else None
    events.append(parsed.watches and f"watches {parsed.watches}")
    if schedule.is_manual and (starts := " or ".join(each for each in events if each)):
        parsed.summary = starts[0].upper() + starts[1:]
    parsed.zone = task.timezone or app.settings.zone
    parsed.enabled, parsed.on_host = task.enabled, _is_for_this_machine(task, app.settings.host)
    parsed.max_runs, parsed.delete_when_done = task.max_runs, task.when_done == "delete"
    parsed.engine, parsed.description = task.engine, task.description
    parsed.cwd = task.cwd if isinstance(task.cwd, str) else None
    parsed.follows, parsed.has_webhook = followed_by(row.name, task), bool(task.webhook)
    parsed.continuous = schedule.is_continuous
    row.progress.weigh(task.budget)
    if row.progress.idle_steps and (task.prompt, task.schedule) != (before.task.prompt, before.task.schedule):
        row.progress.idle_steps = 0
    if row.progress.stopped:  # it stays so until its `stop_when` or its schedule changes
        old = before.task
        row.progress.stopped = (task.stop_when, task.schedule) == (old.stop_when, old.schedule)
    # A definition stored by an older version lacks the newer keys, and is still the same task.
    is_edited = not stored or (stored != parsed.definition and to_json(before.task) != parsed.definition)
    is_edited |= parsed.summary != before.parsed.summary  # or that version misread its schedule
    if is_edited or (parsed.zone, row.armed) != (before.parsed.zone, before.armed):
        cursors.retime(app, before, row, now, saved_at)


def _is_for_this_machine(task: Task, host: str) -> bool:
    return _is_for_host(task, host) or _is_for_host(task, lasting_host_name(host))


def _is_for_host(task: Task, host: str) -> bool:
    """`laptop` and `laptop.local` are one machine; two full names must match in full."""
    host = host.lower()
    listed = [name.strip().lower() for entry in task.hosts for name in entry.split(",")]
    return not listed or any(
        name == host.partition(".")[0] or host in (name, name.partition(".")[0]) for name in listed
    )
