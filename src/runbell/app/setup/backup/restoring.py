"""Putting a backup into a home. All of it is unpacked and checked aside before anything there changes."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.setup.backup import archive
from runbell.app.setup.backup.archive import NEEDS_WEBHOOK_SECRET, Manifest
from runbell.app.tasks import cursors, index
from runbell.base.errors import RunbellError
from runbell.base.files import numbered, sync_file, sync_folder, write_atomically
from runbell.base.home import Home, short_path
from runbell.base.vocabulary import Reason, State, Status
from runbell.run.folder import RunFolder
from runbell.run.spec import Result
from runbell.store import copies, database, history, runs, task_rows
from runbell.store.database import Database, integrity_faults, open_database, transaction
from runbell.task.names import is_task_file

_DRAFT_PREFIX = ".restore-"
_WHY_NOT_RUN = "The home was restored from a backup, and this may have run after that was made."
_WHY_UNKNOWN = "It was running when the backup was made from which this home was restored."


class Restored(NamedTuple):
    manifest: Manifest
    tasks: int
    runs: int
    damaged_database: Path | None  # where it was put; the home's own files were then kept
    goals: list[str]  # those that will go on, though they may have ended since

    @property
    def left_out(self) -> list[str]:
        """Of a home that kept its files, only what the database held."""
        lines = self.manifest.left_out
        return [each for each in lines if not self.damaged_database or each.endswith(NEEDS_WEBHOOK_SECRET)]


def restore(home: Home, file: Path, now: float) -> Restored:
    with tempfile.TemporaryDirectory(prefix="runbell-restore-") as folder:
        manifest = archive.unpack(file, unpacked := Home(folder))
        files = {home.root / name: (unpacked.root / name).read_bytes() for name in manifest.files}
        _make_ready(unpacked, file, now)
        home.create()
        with _at_rest(home):
            set_aside = _begin(home, files)
            _put_database(home, unpacked.database, set_aside)
            for path in () if set_aside else files:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, files[path])
            app = App(home, is_restoring=True)
            with closing(app.db):
                index.refresh(app, now)
                _owe_nothing(app, now)  # again, for files that the backup did not know as they are here
                rows, count = task_rows.listing(app.db), history.count(app.db, history.Filter())
            home.restore.unlink()
            sync_folder(home.root)
    goals = [row.name for row in rows if row.parsed.continuous and row.state == State.ACTIVE]
    return Restored(manifest, len(rows), count, set_aside, goals)


def _begin(home: Home, files: dict[Path, bytes]) -> Path | None:
    """Closes the home to all but another `restore`. Returns where its database goes, if that is damaged."""
    if home.restore.exists():
        for draft in home.root.glob(f"{_DRAFT_PREFIX}*"):
            shutil.rmtree(draft)
        with suppress(ValueError):
            name = msgspec.json.decode(home.restore.read_bytes(), type=str | None)
            return home.root / name if name else None
    aside = None
    if _has_damaged_database(home):
        aside = next(each for each in numbered(home.root / "runbell-damaged.db") if not each.exists())
    else:
        _check_vacant(home, files)
    write_atomically(home.restore, msgspec.json.encode(aside and aside.name))
    sync_folder(home.root)
    return aside


def _make_ready(unpacked: Home, file: Path, now: float) -> None:
    """In today's format, and with nothing left to start or to wait for."""
    try:
        with closing(open_database(unpacked.database, migrate=True)) as db:
            if faults := integrity_faults(db):
                raise archive.damaged(file, faults[0])
    except database.TooNew:
        raise archive.newer(file) from None
    except (database.Damaged, sqlite3.DatabaseError):
        raise archive.damaged(file, "its database cannot be read") from None
    app = App(unpacked)
    with closing(app.db), transaction(app.db):
        _owe_nothing(app, now)
        copies.forget_stamps(app.db)


def _end_runs(db: Database, now: float) -> None:
    """Not as `results.finish` would: no follower may start, and nobody is to be told again."""
    for run in history.page(db, history.Filter(status=Status.PENDING), -1):
        runs.skip(db, run, Reason.WITHDRAWN, now=now, note=_WHY_NOT_RUN)
    unknown = Result(status=Status.UNKNOWN, error=_WHY_UNKNOWN, finished_at=now)
    for run in history.running(db):
        runs.finish(db, run, replace(unknown, started_at=run.started_at), unread=True)


def _owe_nothing(app: App, now: float) -> None:
    with transaction(app.db):
        _end_runs(app.db, now)
        for row in task_rows.owed(app.db, now):
            cursors.write_off(app, row, now, _WHY_NOT_RUN)
            cursors.skip_ahead(row, now)
            task_rows.save(app.db, row)


@contextmanager
def _at_rest(home: Home) -> Iterator[None]:
    """With no daemon and no run, and none able to start."""
    try:
        held = FileLock(home.daemon_lock).acquire(timeout=1)
    except Timeout:
        raise _in_use(home, "its daemon is running; `runbell stop` ends it") from None
    with held:
        for folder in map(RunFolder, home.runs.glob("*/[0-9]*")):
            if not folder.result.exists() and _is_locked(folder.lock):
                raise _in_use(home, f"run {folder.path.parent.name.partition('-')[0]} is still going")
        yield


def _has_damaged_database(home: Home) -> bool:
    try:
        if home.database.exists():
            with closing(open_database(home.database)) as db:
                database.verify(db, home.database)
                return bool(integrity_faults(db))
    except (database.TooNew, database.NeedsMigration):
        raise _in_use(home, "another version of Runbell has a history in it") from None
    except database.Damaged:
        return True
    except sqlite3.Error as error:
        if not database.is_damage(error):
            raise
        return True
    return False


def _check_vacant(home: Home, files: dict[Path, bytes]) -> None:
    if any(is_task_file(file.name) for file in home.tasks.glob("*")):
        raise _in_use(home, "it has tasks")
    if home.database.exists():
        with closing(open_database(home.database)) as db:
            if history.recent(db, None, 1) or copies.every_task(db):
                raise _in_use(home, "it has a history")
    for path, data in files.items():
        if path.exists() and path.read_bytes() != data:
            raise _in_use(home, f"it has its own {path.relative_to(home.root)}")


def _is_locked(lock: Path) -> bool:
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def _in_use(home: Home, why: str) -> RunbellError:
    return RunbellError(
        f"The home {short_path(home.root)} is in use ({why}), so nothing was restored. "
        "Move that folder aside, or name a new one with --home."
    )


def _put_database(home: Home, new: Path, aside: Path | None) -> None:
    """The old one's write-ahead log goes with it: SQLite would play that over the new one."""
    with tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=home.root) as folder:
        with new.open("rb") as source, (draft := Path(folder, "new.db")).open("wb") as copy:
            shutil.copyfileobj(source, copy)
            copy.flush()
            sync_file(copy.fileno())
        if aside and not aside.exists():
            os.link(home.database, aside)
        keep_old = aside and aside.samefile(home.database)  # or an earlier try has replaced it
        for ending in ("-wal", "-shm"):
            if (old := Path(f"{home.database}{ending}")).exists():
                old.replace(f"{aside if keep_old else Path(folder, 'old.db')}{ending}")
        draft.replace(home.database)
    sync_folder(home.root)
