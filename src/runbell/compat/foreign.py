"""What the folders of Markdown tasks that other tools own have in common."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from runbell.base.errors import BadInput
from runbell.compat.jobs import Job, Store, Tool, not_carried, placeholder_notes, stated
from runbell.task.dialect import Dialect
from runbell.task.file import faults_in, read_task_text
from runbell.task.frontmatter import canonical, has_frontmatter, parse_document
from runbell.task.names import is_task_file, name_of
from runbell.task.problem import KeyPath, Problem
from runbell.task.validate import build_task
from runbell.task.values import key_facts, typed_settings

MOVE_IT = "`runbell move NAME /` makes the task Runbell's own."


class ForeignDialect(Dialect):
    """A file holds its tool's keys and may add Runbell's harmless ones, which that tool ignores.

    It may add no other, since these folders need no approval.
    """

    is_foreign = True
    tool: ClassVar[Tool]
    # The tool's keys, each with the key of Runbell's that it decides.
    keys: ClassVar[dict[str, str]]
    schedules: ClassVar[str]  # a pattern for those that the tool reads

    def __init__(self, folder: Path, *, is_trusted: bool = False) -> None:
        super().__init__(folder)
        self.is_trusted = is_trusted  # to start the programs that its settings name

    def meaning(self, own: dict[str, Any]) -> dict[str, Any]:
        """Of the tool's keys, in Runbell's."""
        raise NotImplementedError

    def spelling(self, key: str, value: Any) -> dict[str, Any]:
        """The reverse, for one of Runbell's keys. None removes a key."""
        raise NotImplementedError

    @property
    def fixed(self) -> dict[str, Any]:
        """What holds for every task of the folder."""
        raise NotImplementedError

    def takeover(self) -> Store:
        """What goes with the folder as a whole, and no job. Raises if any of that is damaged."""
        return Store(self.tool, self.folder, [])

    def read(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        own, added, _ = self._sorted(settings)
        for key in (key for key, value in added.items() if not self._may_add(key, value)):
            raise self._no_such_key(key)
        return stated(self.fixed | self.meaning(own)) | added

    def write(self, changes: Mapping[KeyPath, Any]) -> dict[KeyPath, Any]:
        written: dict[str, Any] = {}
        for (key, *deeper), value in changes.items():
            if deeper:
                raise Problem(f"in a file of {self.tool.title}, set it as a whole.", (key,))
            typed = typed_settings({key: value}).get(key)
            if key in self.keys.values():
                written |= self.spelling(key, typed)
            elif typed is None or typed == self.fixed.get(key):
                written[key] = None
            elif self._may_add(key, typed):
                written[key] = typed
            else:
                raise self._no_such_key(key)
        return {(key,): value for key, value in written.items()}

    def check_edited(self, settings: Mapping[str, Any]) -> None:
        written = self.own_keys(settings).get("schedule")
        if written and not (isinstance(written, str) and re.fullmatch(self.schedules, written.strip())):
            spelt = self.spelling("schedule", written)["schedule"]
            raise Problem(f'{self.tool.title} cannot read that. Write "{spelt}".', ("schedule",))

    def notes(self, settings: Mapping[str, Any]) -> list[str]:
        return [not_carried(key, value) for key, value in stated(self._sorted(settings)[2]).items()]

    def own_keys(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return self._sorted(settings)[0]

    def store(self) -> Store:
        """With a job for each task file."""
        store = self.takeover()
        store.jobs = list(filter(None, map(self._job, task_files(self.folder))))
        return store

    def _job(self, file: Path) -> Job | None:
        job = Job(file.stem, f"{file.stem}:{os.path.realpath(self.folder)}")
        try:
            name_of(file.name)
            text = read_task_text(file)
            if file.name.lower().startswith("readme.") and not has_frontmatter(text):
                return None
            with faults_in(file):
                document = parse_document(text)
            with faults_in(file, document):
                keys = self.read(document.settings)
                build_task(keys, document.body, {})
            job.keys, job.prompt, job.timer = typed_settings(keys), document.body, self.timer(file.stem)
            job.notes = self.notes(document.settings) + placeholder_notes(job.prompt)
        except BadInput as error:
            job.fault = str(error)
        return job

    def _sorted(self, settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """Into the tool's keys, Runbell's, and those that neither knows."""
        spelt = {_letters(key): key for key in self.keys}
        own, added, unknown = {}, {}, {}
        for written, value in settings.items():
            if key := spelt.get(_letters(written)):
                own[key] = settings.get(key, value)
            elif canonical(written) in key_facts() and canonical(written) != "prompt":
                added[canonical(written)] = value
            else:
                unknown[written] = value
        return own, stated(added), unknown

    def _may_add(self, key: str, value: Any) -> bool:
        return bool(key_facts()[key]["harmless"] or value == self.fixed.get(key))

    def _no_such_key(self, key: str) -> Problem:
        return Problem(f"a file of {self.tool.title} cannot hold this. Without it, {MOVE_IT}", (key,))


def task_files(folder: Path) -> list[Path]:
    try:
        return sorted(file for file in folder.iterdir() if is_task_file(file.name) and not file.is_dir())
    except FileNotFoundError:
        return []
    except OSError as error:
        raise BadInput(f"{folder} cannot be read: {error.strerror}.") from None


def _letters(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()
