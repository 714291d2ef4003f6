"""What approving a repository's task covers: its file, its `prompt_file`, and where its globs lead."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from runbell.app.context import App
from runbell.app.tasks.sources import Source, source_of
from runbell.base.errors import BadInput
from runbell.base.home import expand_path
from runbell.library.included import find_included
from runbell.store import approvals
from runbell.store.task_rows import TaskRow
from runbell.task.directories import globs_in
from runbell.task.file import fan_out, read_task_text
from runbell.task.included import as_path
from runbell.task.model import Task


class Shown(NamedTuple):
    text: str
    prompt_files: dict[str, str]  # by path; a `cwd` list may lead to several
    outside: tuple[str, ...] = ()  # what its globs match outside the repository

    @property
    def stored(self) -> str:
        # Without `outside`, as pins were before it, so that they still hold.
        return msgspec.json.encode(self if self.outside else self[:2]).decode()

    def covers(self, part: "Shown") -> bool:
        return (
            self.text == part.text
            and part.prompt_files.items() <= self.prompt_files.items()
            and set(part.outside) <= set(self.outside)
        )

    @classmethod
    def restored(cls, stored: str) -> "Shown":
        return msgspec.json.decode(stored, type=cls)


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def shown_of(app: App, text: str, task: Task, source: Source | None = None) -> tuple[Shown, list[Path]]:
    """And the paths at which a change would alter it. `source` is needed to tell what is `outside`."""
    directories = [_directory(app, each) for each in fan_out("", task).values()]
    outside = _outside(source, directories) if globs_in(task.cwd) else ()
    files, watched = _prompt_files(app, task, directories)
    return Shown(text, files, outside), watched


def shown_of_match(app: App, text: str, task: Task, source: Source) -> Shown:
    """For the task of one directory of a glob. Those come and go, and a new one holds up no other."""
    directories = [_directory(app, task)]
    return Shown(text, _prompt_files(app, task, directories)[0], _outside(source, directories))


def _directory(app: App, task: Task) -> Path:
    return expand_path(task.cwd) if isinstance(task.cwd, str) else app.home.work_folders


def _outside(source: Source | None, directories: list[Path]) -> tuple[str, ...]:
    if not source or not source.needs_approval:
        return ()
    repository = os.path.realpath(source.folder.parent.parent)
    real = (Path(os.path.realpath(each)) for each in directories if os.path.isdir(each))
    return tuple(str(each) for each in real if not each.is_relative_to(repository))


def _prompt_files(app: App, task: Task, directories: list[Path]) -> tuple[dict[str, str], list[Path]]:
    if not task.prompt_file:
        return {}, []
    from runbell.app.agents.library import prompt_folders  # slow to load

    files, watched = {}, []
    for cwd in directories:
        watched += [start / as_path(task.prompt_file) for start in (cwd, cwd / ".github" / "prompts")]
        with suppress(BadInput):  # its runs are blocked, or use the body
            path = find_included(task.prompt_file, cwd, prompt_folders(app), is_prompt=True).path
            watched.append(path)
            files[str(path)] = read_task_text(path)
    return files, watched


def pin_of(app: App, file: str) -> Shown | None:
    return Shown.restored(pinned) if (pinned := approvals.pinned(app.db, file)) else None


def approved_prompts(app: App, row: TaskRow) -> tuple[str, ...] | None:
    """The hashes that a run's `prompt_file` may have, or None if any will do."""
    source = source_of(app, row.file)
    if not source or not source.needs_approval:
        return None
    texts = pin.prompt_files.values() if (pin := pin_of(app, row.file)) else ()
    return tuple(map(digest_of, texts))
