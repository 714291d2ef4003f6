"""What every reader of another scheduler's store gives: jobs in Runbell's keys, with what was left behind."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from runbell.base.errors import BadInput
from runbell.task.dialect import Timer
from runbell.task.names import TaskName, check_new_name, normal_name

SESSIONS_ENGINE = "opencode"  # whose named sessions a store may hold
T = TypeVar("T")

ONLY_READS = (
    "Its permissions are not stored with it, so it may only read. "
    "To allow more, set `permissions` to `edit` or `workspace`."
)
_LONGEST_NAME = 48
_PLACEHOLDER = re.compile(
    r"(?i)\{\{\s*(?:date|time|datetime|workspace|file|filepath|task|last_run_at|last_output|input)\s*\}\}"
)
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", list: "a list"}


class Tool(NamedTuple):
    name: str
    title: str
    switch_off: str

    @property
    def warning(self) -> str:
        return f"{self.title} will run these too, until you switch it off: {self.switch_off}"


@dataclass
class Job:
    title: str
    identity: str = ""  # the same at every reading: the tool's id, a colon, and what makes that unique
    keys: dict[str, Any] = field(default_factory=dict)
    prompt: str = ""
    notes: list[str] = field(default_factory=list)
    timer: Timer | None = None
    fault: str | None = None


@dataclass
class Store:
    tool: Tool
    path: Path
    jobs: list[Job]
    notes: list[str] = field(default_factory=list)
    sessions: dict[str, str] = field(default_factory=dict)  # OpenCode's, by `session_name`
    settings: dict[str, Any] = field(default_factory=dict)  # by key in config.toml


class Record:
    """A stored object that remembers which keys were asked for, so that the rest can be reported."""

    def __init__(self, stored: Any, place: str = "") -> None:
        if not isinstance(stored, dict):
            raise BadInput(
                f"{f'`{place[:-1]}`' if place else 'The entry'} is {shown(stored)}, not an object."
            )
        self._stored, self._place = stored, place
        self._unread = dict.fromkeys(stored)
        self._parts: list[Record] = []

    def get(self, key: str, kind: type[T]) -> T | None:
        self.ignore(key)
        if (value := self._stored.get(key)) in (None, ""):
            return None
        if (text := json.dumps(value, ensure_ascii=False, default=str)) != _valid(text):
            raise BadInput(f"`{self._place}{key}` holds a broken character. Remove it there.")
        try:
            return msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError as error:
            wanted = _KINDS.get(kind, f"valid: {str(error).replace('`$.', '`')}")
            raise BadInput(f"`{self._place}{key}` is {shown(value)}, which is not {wanted}.") from None

    def need(self, key: str, kind: type[T]) -> T:
        if (value := self.get(key, kind)) is None:
            raise BadInput(f"It has no `{self._place}{key}`.")
        return value

    def part(self, key: str) -> "Record":
        self.ignore(key)
        self._parts.append(Record(self._stored.get(key) or {}, f"{self._place}{key}."))
        return self._parts[-1]

    def ignore(self, *keys: str) -> None:
        """For bookkeeping, which is no setting."""
        for key in keys or list(self._unread):
            self._unread.pop(key, None)

    def left_behind(self) -> list[str]:
        unread = {key: self._stored[key] for key in self._unread}
        own = [not_carried(self._place + key, value) for key, value in stated(unread).items()]
        return own + [note for part in self._parts for note in part.left_behind()]


def read_jobs(entries: Iterable[Any], path: Path, fill: Callable[[Record, Job], None]) -> list[Job]:
    """An entry that cannot be read becomes a job with a fault, and the rest go on."""
    jobs, seen = [], Counter[str]()
    for number, entry in enumerate(entries, 1):
        facts = entry if isinstance(entry, dict) else {}
        made = (facts[key] for key in ("createdAt", "createdAtMs", "created_at") if facts.get(key))
        identity = f"{facts.get('id', facts.get('name'))}:{next(made, path)}"
        seen[identity] += 1
        title = facts.get("name") or facts.get("description") or facts.get("id") or f"job {number}"
        job = Job(_valid(str(title)), _valid(identity) + "+" * (seen[identity] - 1))
        try:
            record = Record(entry)
            record.ignore("id", "name", "createdAt", "createdAtMs", "created_at")
            record.ignore("updatedAt", "updatedAtMs", "updated_at")
            fill(record, job)
            job.notes += record.left_behind() + placeholder_notes(job.prompt)
        except BadInput as error:
            job.fault = str(error)
        except Exception as error:  # one odd job must not stop the others
            job.fault = f"It could not be read: {error!a}."
        jobs.append(job)
    return jobs


def placeholder_notes(prompt: str) -> list[str]:
    """To most other tools they are plain text, as in a prompt about a template."""
    found = ", ".join(dict.fromkeys(_PLACEHOLDER.findall(prompt)))
    return (
        [f"Runbell fills in {found} before it sends the prompt; see docs/reference/prompts.md."]
        if found
        else []
    )


def not_carried(key: str, value: Any) -> str:
    return f"`{_valid(key)}` ({shown(value)}) does not carry over."


def shown(value: Any) -> str:
    text = _valid(json.dumps(value, ensure_ascii=False, default=str))
    return text if len(text) <= 80 else text[:79] + "…"


def stated(keys: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keys.items() if value not in (None, "", [], {})}


def task_name(title: str) -> str:
    """Other tools take any text as a name."""
    if " " not in title:
        with suppress(BadInput):
            return check_new_name(title)
    # To `\w`, the vowel signs of Hindi or Thai are no part of a word.
    kept = (each if _is_in_a_word(each) else " " for each in normal_name(title).lower())
    slug = "-".join("".join(kept).split())[:_LONGEST_NAME].strip("-")
    return f"task-{slug}".strip("-") if not slug or slug.isdecimal() else slug


def free_name(name: str, taken: Iterable[str]) -> str:
    """Whatever the case, as some file systems ignore it."""
    used = {TaskName.of(each).base.casefold() for each in taken}
    names = (name + (f"-{number}" if number > 1 else "") for number in count(1))
    return next(each for each in names if each.casefold() not in used)


def _is_in_a_word(character: str) -> bool:
    is_sign = unicodedata.category(character) in ("Mn", "Mc") and character not in "\ufe0e\ufe0f"  # of emoji
    return character.isalnum() or character == "_" or is_sign


def _valid(text: str) -> str:
    return text.encode(errors="replace").decode()
