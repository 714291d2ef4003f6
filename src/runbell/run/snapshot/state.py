"""What is known of a snapshot. It is kept in the attempt's folder, and so is pruned with the logs."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from runbell.base.files import write_atomically
from runbell.run.folder import RunFolder, decoding
from runbell.run.repository import Head, Repository

NO_SNAPSHOT = "It has no snapshot, so it cannot be undone: "
BEYOND_UNDO = "Undo "  # begins each note on what it does not take back


class Entry(NamedTuple):
    """As in git's index."""

    mode: str
    blob: str
    stage: str = "0"


Entries = dict[str, tuple[Entry, ...]]  # by path; a file in conflict has several


class Side(msgspec.Struct):
    """A checkout at one moment, as far as it differs from the other side of a change."""

    head: Head
    files: Entries = {}
    staged: Entries = {}
    permissions: dict[str, int] = {}  # of which git knows only one bit
    tree: str = ""  # of `files`


class Change(msgspec.Struct):
    """What a run did, or an undo."""

    before: Side
    after: Side
    left_at: str | None  # where it left the branch that it began on


class Snapshot(msgspec.Struct):
    repository: Repository
    settings: dict[str, str]  # those of the person's that say which files count
    head: Head
    copied: dict[str, int] = {}  # the files that git had no copy of, with their permissions
    left_alone: list[str] = []  # what was ignored, and other repositories; a folder ends in a slash
    change: Change | None = None
    undone_by: Change | None = None
    redone_by: Change | None = None
    begun: Change | None = None  # an undo or redo that may have been carried out, but is not recorded
    summary: str = ""
    notes: list[str] = []

    def save(self, folder: RunFolder) -> None:
        write_json(folder_of(folder) / "state.json", self)


def folder_of(folder: RunFolder) -> Path:
    return folder.path / "snapshot"


def load(folder: RunFolder) -> Snapshot | None:
    with suppress(FileNotFoundError), decoding(file := folder_of(folder) / "state.json"):
        return msgspec.convert(json.loads(file.read_bytes()), Snapshot)
    return None


def write_json(path: Path, value: msgspec.Struct) -> None:
    # Through `json`, which can spell a file name that is not UTF-8.
    write_atomically(path, json.dumps(value, default=msgspec.structs.asdict).encode())
