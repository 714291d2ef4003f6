"""The `output` key: the answer as a new file or at the end of one. It never takes the place of anything."""

import json
import os
from collections.abc import Callable
from datetime import datetime
from itertools import filterfalse
from pathlib import Path

from runbell.base.errors import RunbellError
from runbell.base.files import numbered
from runbell.base.home import expand_path, short_path
from runbell.engines.protocol import Request
from runbell.task.names import TaskName

_LOOKED_AT_BYTES = 4096


def output_path(request: Request, date: str) -> Path:
    """Raises if it is outside the task's directories."""
    plan = request.task.output_plan
    assert plan
    if plan.append and request.task.repo and not expand_path(plan.path).is_absolute():
        raise RunbellError("a worker's clone is no place for a log. Name a file in `permissions.allow_dirs`.")
    written = plan.path.replace("\\", "/")
    written += "{date}.md" if written.endswith("/") else ""
    for name, value in {"slug": TaskName.of(request.name).within_source, "date": date}.items():
        written = written.replace(f"{{{{{name}}}}}", value).replace(f"{{{name}}}", value)
    path = request.cwd / expand_path(written)
    path = Path(os.path.realpath(path.parent), path.name)
    tops = [each for each in (request.cwd, *request.allow_dirs) if path.parent.is_relative_to(each)]
    if path.name == ".." or not tops:
        raise RunbellError(
            f"{short_path(path)} is outside `cwd` and `permissions.allow_dirs`. Correct one of them."
        )
    if ".git" in (part.lower() for top in tops for part in path.relative_to(top).parts):
        raise RunbellError(f"{short_path(path)} is among git's own files. Choose another place.")
    if plan.append and path.is_symlink():  # a run could aim one at a file that it may not change itself
        raise RunbellError(f"{short_path(path)} is a link. Name the file that it leads to, or remove it.")
    return path


def write_output(
    request: Request, date: str, ran_at: datetime, answer: str, is_taken: Callable[[Path], bool]
) -> Path:
    path = output_path(request, date)
    path.parent.mkdir(parents=True, exist_ok=True)
    name = TaskName.of(request.name).within_source
    if request.task.output_plan and request.task.output_plan.append:
        _append(path, f"## {ran_at:%Y-%m-%d %H:%M} {name}\n\n{answer.rstrip()}\n")
        return path
    header = {"scheduled_task": name, "ran_at": ran_at.isoformat(timespec="seconds")}
    lines = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in header.items())
    names = filterfalse(is_taken, numbered(path))
    while True:
        try:
            file = (target := next(names)).open("x", encoding="utf-8")
        except FileExistsError:
            continue
        try:
            with file:
                file.write(f"---\n{lines}---\n\n{answer.rstrip()}\n")
        except OSError:
            target.unlink()
            raise
        return target


def _append(path: Path, entry: str) -> None:
    """After a blank line, in the file's own line endings. One write, since other tasks may share the file."""
    if path.exists() and not path.is_file():
        raise RunbellError(f"{short_path(path)} is not a regular file. Choose another place.")
    with open(path, "a+b", buffering=0, opener=_following_no_link) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - _LOOKED_AT_BYTES))
        if not _is_utf8(end := file.read(), is_cut=size > _LOOKED_AT_BYTES):
            raise RunbellError(f"{short_path(path)} is not UTF-8 text. Save it again as UTF-8.")
        newline, end = "\r\n" if b"\r\n" in end else "\n", end.replace(b"\r\n", b"\n")
        gap = "" if not end or end.endswith(b"\n\n") else "\n" if end.endswith(b"\n") else "\n\n"
        data = (gap + entry.replace("\r\n", "\n")).replace("\n", newline).encode()
        if file.write(data) < len(data):
            file.truncate(size)
            raise RunbellError(f"the disk of {short_path(path)} is full.")


def _is_utf8(data: bytes, *, is_cut: bool) -> bool:
    """A cut may fall inside a character. NUL bytes are valid, but are the mark of UTF-16."""
    try:
        return "\0" not in data.lstrip(bytes(range(0x80, 0xC0)) if is_cut else b"").decode()
    except UnicodeDecodeError:
        return False


def _following_no_link(path: str, flags: int) -> int:
    """The path has been checked, and a process of the run could have put a link there since."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o666)
