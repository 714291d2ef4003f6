"""Removing what Runbell keeps for a home, and telling what it leaves."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from runbell.app.context import App
from runbell.app.runs.changes import details_of
from runbell.app.service.record import installed_service, record_path
from runbell.app.setup.daemon_service import is_default_home
from runbell.base.clock import awake_seconds
from runbell.base.errors import BadInput, RunbellError
from runbell.base.files import once_let_go, remove_tree
from runbell.base.home import Home
from runbell.base.vocabulary import Status
from runbell.run.folder import RunFolder
from runbell.run.recovery import recover
from runbell.store import history
from runbell.task.names import is_task_file, may_be_a_note

_CANCEL_TIMEOUT_SECONDS = 45
_RUN_FOLDER = re.compile(r"\d+-[0-9a-f]{8}")
_BESIDE_OWN_FILES = (
    "runbell.db-wal",
    "runbell.db-shm",
    "runbell.db[.-]*.bak",
    "runbell-damaged*.db*",
    "daemon.log.1",
)


class Branch(NamedTuple):
    name: str
    task: str
    directory: str | None


def kept_branches(home: Home) -> list[Branch]:
    if not home.database.exists():
        return []
    with closing(App(home).db) as db:
        runs = ((run, details_of(run).origin) for run in history.recent(db, None, -1) if run.branch)
        kept = {
            Branch(str(run.branch), run.task, origin.repository if origin else None) for run, origin in runs
        }
        return sorted(kept, key=str)


def check_is_home(home: Home) -> None:
    """A mistyped --home may name a project that has a `tasks` folder and a `config.toml` of its own."""
    is_used = home.database.exists() or home.daemon_lock.exists()
    if home.root.exists() and not is_used and not is_default_home(home):
        raise BadInput(f"{home.root} has no {home.database.name}, so nothing was removed. Check --home.")


def work_folders(home: Home) -> list[Path]:
    """This shell's and the service's, which differ if XDG_DATA_HOME does."""
    service = installed_service(home)
    folders = {home.work_folders, Path(service.work_folders) if service else home.work_folders}
    return sorted(each for each in folders if each.name == home.fingerprint and os.path.lexists(each))


def end_runs(home: Home) -> int:
    """Cancel the runs in flight, and count them. By their folders, since the database may be damaged."""
    runs = (*_run_folders(home), *home.root.glob("cluster/worker/runs/*/*"))
    attempts = (RunFolder(path) for run in runs for path in run.glob("[0-9]*"))
    going = [folder for folder in attempts if not folder.result.exists() and not folder.fence()]
    for folder in going:
        folder.request_cancel()
    deadline = awake_seconds() + _CANCEL_TIMEOUT_SECONDS
    for folder in going:
        while not recover(folder, f"{folder.path.parent.name}/{folder.path.name}"):
            if awake_seconds() > deadline:
                raise RunbellError(
                    f"The run in {folder.path} has not stopped, so its home is kept. Try again."
                )
            time.sleep(0.05)
    return sum(result.status == Status.CANCELLED for folder in going if (result := folder.read_result()))


def purge(home: Home, work: Iterable[Path]) -> list[Path]:
    """Returns what is left in the home. Of a link, only the link is removed."""
    for folder in work:
        remove_tree(folder)
        with suppress(OSError):
            folder.parent.rmdir()
    if not home.runs.is_symlink():
        for folder in _run_folders(home):
            remove_tree(folder)
    for folder in filter(Path.exists, (home.root / "cluster", home.root / "editors", home.oauth)):
        remove_tree(folder)
    for file in list(_own_files(home)):
        if file.is_symlink() or not file.is_dir():
            with suppress(FileNotFoundError):
                once_let_go(os.unlink, file)  # the daemon's children may still be leaving
    for folder in (home.tasks, home.prompts, *home.memory.glob("*/"), home.memory, home.runs, home.root):
        with suppress(OSError):
            folder.rmdir()
    return sorted(home.root.glob("*"))


def _run_folders(home: Home) -> list[Path]:
    return [folder for folder in home.runs.glob("*") if _RUN_FOLDER.fullmatch(folder.name)]


def _own_files(home: Home) -> Iterator[Path]:
    if not home.tasks.is_symlink():
        yield from (
            file for file in home.tasks.glob("*") if is_task_file(file.name) and not may_be_a_note(file.name)
        )
    if not home.prompts.is_symlink():
        yield from home.prompts.glob("*.md")
    if not home.memory.is_symlink():
        yield from home.memory.rglob("*.md")
    yield record_path(home)
    for pattern in _BESIDE_OWN_FILES:
        yield from home.root.glob(pattern)
    yield from (path for path in vars(home).values() if isinstance(path, Path) and path.parent == home.root)
