"""One task's watch: looking, and recording what was seen together with the runs that it starts."""

import hashlib
import os
import shlex
from collections.abc import Callable

from runbell.app.context import App
from runbell.app.runs import triggers
from runbell.app.runs.announcements import post, recipients
from runbell.app.tasks.index import directory_of
from runbell.app.watches.command import printed_lines
from runbell.app.watches.files import File, Pattern
from runbell.app.watches.own_writes import Writer
from runbell.base.home import short_path
from runbell.base.vocabulary import State, Trigger
from runbell.store import global_pause, history, runs, task_rows, watches
from runbell.store.database import transaction
from runbell.store.history import Input, Run
from runbell.store.task_rows import TaskRow
from runbell.store.watches import Look, Seen
from runbell.timing.durations import parse_duration

SETTLE_SECONDS = 5  # for which a file must have stayed the same
FORGET_AFTER_SECONDS = 90 * 86400
MOST_ECHOES = 10
_LONG_GAP_SECONDS, _AWAIT_NETWORK_SECONDS = 300, 30
_RECORD_SAME_FAILURE_SECONDS = 60


def to_watch(app: App, now: float) -> list[TaskRow]:
    """Nothing is looked at in a pause. The first look after it finds what has appeared."""
    rows = [] if global_pause.current(app.db, now) else task_rows.watching(app.db)
    return [row for row in rows if not triggers.why_closed(app, row, now)]


class Watch:
    """Make another when the task changes."""

    def __init__(self, app: App, row: TaskRow) -> None:
        assert row.task.watch
        self.row, self.plan = row, row.task.watch
        self.pattern: Pattern | None = None  # set while its files can be read
        self.rest_seconds = self._every = parse_duration(
            self.plan.every
        ).total_seconds()  # until the next look
        self._app, self._cwd = app, directory_of(app, row)
        self._subject = f"{self.plan.files} {self.plan.command} {row.parsed.cwd}"
        self._lines: dict[bytes, str] = {}
        self._files: dict[bytes, File] = {}
        self._error: str | None = None
        self._growing: dict[File, float] = {}  # each since when it has been as it is

    def look(self, is_called_off: Callable[[], bool] = bool) -> None:
        """The slow half, which any thread may do. `record` follows it."""
        self._error = None
        try:
            if not self.row.parsed.cwd:
                self._cwd.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.plan.files:
                pattern = Pattern.of(self.plan.files, self._cwd)
                self._files, self.pattern = {_key(file.path): file for file in pattern.files()}, pattern
            elif command := self.plan.command:
                lines = printed_lines(command, self._app.home, self.row.task, self._cwd, is_called_off)
                self._lines = {_key(line): line for line in lines}
        except Exception as error:  # whatever it is, one watch must not stop the others
            self._error, self.pattern = str(error).encode(errors="replace").decode(), None

    def record(self, now: float) -> None:
        """In one transaction, so that nothing counts as seen without its run, and nothing runs twice."""
        db, self.rest_seconds = self._app.db, self._every
        before = watches.seen(db, self.row.id)  # which nobody else writes
        with transaction(db):
            row = task_rows.get(db, self.row.name)
            if not row or (row.id, row.parsed.definition) != (self.row.id, self.row.parsed.definition):
                return
            if row.state != State.ACTIVE or triggers.why_closed(self._app, row, now):
                return
            self.row, last = row, watches.last_look(db, row.id)
            look = self._fail(last, now) if self._error else self._succeed(last, before, now)
            if (look := look._replace(at=now if self.plan.command else None)) != last:
                watches.save_look(db, row.id, look)
        self._lines, self._files = {}, {}
        if self._growing or (self.plan.files and self._error):  # no event would tell of either
            self.rest_seconds = min(self._every, SETTLE_SECONDS)

    def _fail(self, last: Look, now: float) -> Look:
        if not last.error and last.at and now - last.at > self._every + _LONG_GAP_SECONDS:
            # A machine that has just woken has no network yet, which is no news.
            self.rest_seconds = min(self._every, _AWAIT_NETWORK_SECONDS)
            return last
        if not last.error:
            self._tell("failure", "cannot look at what it watches", str(self._error), now)
        elif last.error == self._error and 0 <= now - (last.failed_at or 0) < _RECORD_SAME_FAILURE_SECONDS:
            return last
        return last._replace(error=self._error, failed_at=now)

    def _succeed(self, last: Look, before: dict[bytes, Seen], now: float) -> Look:
        if last.error:
            self._tell("recovery", "is watching again", "Whatever has appeared meanwhile gets its run.", now)
        is_first, present = last.subject != self._subject, self._files or self._lines
        changes = {key: _absent(each, now) for key, each in before.items() if key not in present}
        changes |= (self._take_files if self.plan.files else self._take_lines)(before, is_first, now)
        changes = {key: each for key, each in changes.items() if each != before.get(key)}
        watches.remember(self._app.db, self.row.id, changes)
        if any(each and each.echoes >= MOST_ECHOES and not each.gone_at for each in changes.values()):
            return last._replace(subject=self._subject, error=self._break_circle(now), failed_at=now)
        return last._replace(subject=self._subject, error=None)

    def _take_lines(self, before: dict[bytes, Seen], is_first: bool, now: float) -> dict[bytes, Seen]:
        taken, has_room = {}, True
        for key, line in self._lines.items():
            if is_first or key in before or (has_room := has_room and self._start_run(line, now)):
                taken[key] = Seen()
        return taken

    def _take_files(self, before: dict[bytes, Seen], is_first: bool, now: float) -> dict[bytes, Seen]:
        row, taken, new = self.row, {}, []
        watched_since = max(row.parsed.changed_at, row.progress.anchor or 0)
        for key, file in self._files.items():
            known = before.get(key)
            if (is_first and file.changed_at < watched_since) or (known and _is_same(known, file)):
                taken[key] = (known or Seen())._replace(stamp=file.stamp, gone_at=None)
            else:
                new.append(file)
        self._growing = {file: min(self._growing.get(file, now), now) for file in new}
        # What changes during a run can be judged only when that has ended.
        running = history.running_of(self._app.db, row.name)
        settled = [
            file
            for file, since in self._growing.items()
            if now - since >= SETTLE_SECONDS
            and not (running and file.changed_at >= (running.started_at or 0))
        ]
        for file in settled:
            del self._growing[file]
        return taken | self._start_runs(settled, before, now) if settled else taken

    def _start_runs(self, files: list[File], before: dict[bytes, Seen], now: float) -> dict[bytes, Seen]:
        db, taken = self._app.db, {}
        ended = history.ended_since(db, self.row.name, files[0].changed_at)
        writers: dict[int, Writer] = {}
        own: dict[int, list[str]] = {}
        for file in files:
            key, echoes = _key(file.path), 0
            at_work = (each for each in ended if _was_going(each, file.changed_at))
            if run := next(at_work, None):
                writer = writers[run.id] = writers.get(run.id) or Writer(self._app, run)
                cause = before.get(_key(writer.input), Seen())
                if _is_renamed(cause, file) or writer.wrote(file.path, is_new=key not in before):
                    own.setdefault(run.id, []).append(short_path(_readable(file.path)))
                    taken[key] = Seen(file.stamp)
                    continue
                echoes = cause.echoes % MOST_ECHOES + 1 if writer.could_write(file.path) else 0
            path = _readable(file.path)
            if not (watches.is_waiting(db, self.row.name, path) or self._start_run(path, now)):
                break
            taken[key] = Seen(file.stamp, None, echoes)
        for run_id, paths in own.items():
            more = f" and {len(paths) - 20:,} more" if paths[20:] else ""
            note = f"`watch` took these for its own writes, and started no run: {', '.join(paths[:20])}{more}"
            runs.add_note(db, writers[run_id].run, note)
        return taken

    def _start_run(self, text: str, now: float) -> bool:
        """False when the queue is full. Without a queue, being skipped is what becomes of an event."""
        given = Input(text, f"the task's `watch` {'of files' if self.plan.files else 'command'}")
        run = triggers.add_run(self._app, self.row, Trigger.WATCH, None, given, now)
        return bool(run) or self.row.task.overlap != "queue"

    def _break_circle(self, now: float) -> str:
        self.row.progress.paused = True
        task_rows.save(self._app.db, self.row)
        why = (
            f"{MOST_ECHOES} runs in a row were each started by a file that appeared during the one before. "
            "If they write those files, have them write where `watch.files` does not match. "
            f"To go on: runbell reset {shlex.quote(self.row.name)}"
        )
        self._tell("pause", "is paused, since it may be starting itself", why, now)
        return why

    def _tell(self, kind: str, title: str, body: str, now: float) -> None:
        name = self.row.name
        post(self._app, recipients(self._app, self.row), name, kind, f"{name} {title}", body, now)


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


def _readable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _was_going(run: Run, moment: float) -> bool:
    return bool(run.started_at and run.finished_at and run.started_at <= moment <= run.finished_at)


def _absent(seen: Seen, now: float) -> Seen | None:
    gone_at = seen.gone_at or now
    return None if now - gone_at > FORGET_AFTER_SECONDS else seen._replace(gone_at=gone_at)


def _is_same(known: Seen, file: File) -> bool:
    """Permissions and tags do not count. One that was away is new if put back, but not if mounted again."""
    was, now = known.stamp.split(), file.stamp.split()
    return was[:1] == now[:1] and not (known.gone_at and was[2:] != now[2:])


def _is_renamed(known: Seen, file: File) -> bool:
    return known.stamp.split()[:2] == file.stamp.split()[:2]
