"""What an engine must have of the person's files and variables when it is confined. It gets nothing else."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Needs:
    variables: Sequence[str] = ()  # patterns for whole names
    folders: Sequence[Path] = ()  # it writes there. They are empty for each run, but for the following
    # As `folders`, but the task's own, and kept from run to run. With these, no session is carried back.
    kept: Sequence[Path] = ()
    settings: Sequence[Path] = ()  # read-only
    copies: Mapping[Path, bytes] = field(default_factory=dict)  # what it does to these is dropped
    logins: Mapping[Path, Sequence[str]] = field(default_factory=dict)  # JSON, and the fields that it renews
    # By folder, globs for the files of the session `{id}`. They are carried in before it starts, and back.
    sessions: Mapping[Path, Sequence[str]] = field(default_factory=dict)
    unpacked: Mapping[Path, str] = field(default_factory=dict)  # its code, and where in the cache: read-only
    env: Mapping[str, str] = field(default_factory=dict)


def within(folder: Path, names: str) -> list[Path]:
    return [folder / name for name in names.split()]


def text_of(files: Iterable[Path]) -> str:
    return "\n".join(file.read_text("utf-8", "replace") for file in files if file.is_file())


def variables_in(text: str) -> list[str]:
    """Those that settings name as `$NAME`, `${NAME}` or `{env:NAME}`."""
    return re.findall(r"(?:\$\{?|\{env:)([A-Za-z_]\w*)", text)
