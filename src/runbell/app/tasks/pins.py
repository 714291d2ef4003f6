"""What approving a repository's task covers: its file, and its `prompt_file`."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from runbell.app.context import App
from runbell.app.tasks.sources import source_of
from runbell.base.errors import BadInput
from runbell.base.home import expand_path
from runbell.library.included import find_included
from runbell.store import approvals
from runbell.store.task_rows import TaskRow
from runbell.task.file import fan_out, read_task_text
from runbell.task.included import as_path
from runbell.task.model import Task


class Shown(NamedTuple):
    text: str
    prompt_files: dict[str, str]  # by path; a `cwd` list may lead to several

    @property
    def stored(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def restored(cls, stored: str) -> "Shown":
        return msgspec.json.decode(stored, type=cls)


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def shown_of(app: App, text: str, task: Task) -> tuple[Shown, list[Path]]:
    """And the paths at which a change would alter it."""
    if not task.prompt_file:
        return Shown(text, {}), []
    from runbell.app.agents.library import prompt_folders  # slow to load

    files, watched = {}, []
    for each in fan_out("", task).values():
        cwd = expand_path(each.cwd) if isinstance(each.cwd, str) else app.home.work_folders
        watched += [start / as_path(task.prompt_file) for start in (cwd, cwd / ".github" / "prompts")]
        with suppress(BadInput):  # its runs are blocked, or use the body
            path = find_included(task.prompt_file, cwd, prompt_folders(app), is_prompt=True).path
            watched.append(path)
            files[str(path)] = read_task_text(path)
    return Shown(text, files), watched


def approved_prompts(app: App, row: TaskRow) -> tuple[str, ...] | None:
    """The hashes that a run's `prompt_file` may have, or None if any will do."""
    source = source_of(app, row.file)
    if not source or not source.needs_approval:
        return None
    pinned = approvals.pinned(app.db, row.file)
    texts = Shown.restored(pinned).prompt_files.values() if pinned else ()
    return tuple(map(digest_of, texts))
