"""Task names, and which files in the tasks folder are meant as tasks."""

import re
import sys
import unicodedata
from typing import NamedTuple

from runbell.base.errors import BadInput

MAX_NAME_BYTES = 200
_MEANT_AS_A_TASK = re.compile(r"(?is)[^.#~].*\.(md|markdown|md\.txt)")
_SYNC_CONFLICT = re.compile(r"\.sync-conflict-\d|\bconflicted copy\b")

_WINDOWS_DEVICE = r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\..*)?"


class TaskName(NamedTuple):
    """`SOURCE/STEM@DIRECTORY`. The home's tasks have no source, and only a `cwd` list gives a directory."""

    source: str
    stem: str
    directory: str = ""

    @classmethod
    def of(cls, text: str) -> "TaskName":
        base, _, directory = text.partition("@")
        source, _, stem = base.rpartition("/")
        return cls(source, stem, directory)

    @property
    def base(self) -> str:
        """The name that stands for its file, and for all the tasks of that file."""
        return f"{self.source}/{self.stem}" if self.source else self.stem

    @property
    def within_source(self) -> str:
        return str(self._replace(source=""))

    def __str__(self) -> str:
        return f"{self.base}@{self.directory}" if self.directory else self.base


def is_task_file(filename: str) -> bool:
    """False for editors' backups, locks and swap files."""
    return bool(_MEANT_AS_A_TASK.fullmatch(filename))


def may_be_a_note(filename: str) -> bool:
    """Such a file is meant as a task only if it has frontmatter. Notepad adds `.txt` unasked."""
    if is_task_file(filename):
        return filename.lower().startswith("readme.")
    return filename.lower().endswith(".txt") and filename[0] not in ".#~"


def normal_name(name: str) -> str:
    """macOS stores accents apart from their letters, and keyboards type them joined."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def name_of(filename: str) -> str:
    """The task's name, or `BadInput` for a file that must be renamed before it runs."""
    name = filename.removesuffix(".md")
    if name == filename:
        raise BadInput("a task's file name must end in `.md`, in lower case. Rename it.")
    if _SYNC_CONFLICT.search(name):
        raise BadInput("a sync conflict's copy, which would run the task twice. Merge or rename it.")
    if "@" in name:
        raise BadInput("`@` is kept for the tasks that a `cwd` list makes. Rename the file.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise BadInput("its name holds a control character or is not UTF-8. Rename the file.")
    return normal_name(name)


def check_new_name(name: str) -> str:
    """Stricter than `name_of`: the file must be able to exist, inside the tasks folder."""
    if not name or name != name.strip() or name[0] in ".-#~" or re.search(r'[/\\<>:"|?*@]', name):
        fault = 'may not be empty, start with one of . - # ~ or hold one of / \\ < > : " | ? * @'
    elif not name.isprintable() or _SYNC_CONFLICT.search(name):
        fault = "may not hold control characters or look like a sync conflict"
    elif sys.platform == "win32" and re.fullmatch(_WINDOWS_DEVICE, name):
        fault = "may not be one that Windows keeps for a device"
    elif name.isdecimal():
        fault = "may not be a number, which would be taken for a run's id"
    elif name.lower().endswith(".md"):
        fault = "is given without `.md`"
    elif len(name.encode()) > MAX_NAME_BYTES:
        fault = f"may be at most {MAX_NAME_BYTES} bytes long"
    else:
        return normal_name(name)
    raise BadInput(f"{name[:60]!r} cannot be used: a task's name {fault}. Try one like `daily-report`.")
