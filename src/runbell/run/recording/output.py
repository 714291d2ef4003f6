"""The `output` key: the answer as a file, which never takes the place of another."""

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


def output_path(request: Request, date: str) -> Path:
    """Raises if it is outside the task's directories."""
    written = (request.task.output or "").replace("\\", "/")
    written += "{date}.md" if written.endswith("/") else ""
    for name, value in {"slug": TaskName.of(request.name).within_source, "date": date}.items():
        written = written.replace(f"{{{{{name}}}}}", value).replace(f"{{{name}}}", value)
    path = request.cwd / expand_path(written)
    path = Path(os.path.realpath(path.parent), path.name)
    if path.name == ".." or not any(
        path.parent.is_relative_to(each) for each in (request.cwd, *request.allow_dirs)
    ):
        raise RunbellError(
            f"{short_path(path)} is outside `cwd` and `permissions.allow_dirs`. Correct one of them."
        )
    if ".git" in (part.lower() for part in path.parts[len(request.cwd.parts) :]):
        raise RunbellError(f"{short_path(path)} is among git's own files. Choose another place.")
    return path


def write_output(
    request: Request, date: str, ran_at: datetime, answer: str, is_taken: Callable[[Path], bool]
) -> Path:
    path = output_path(request, date)
    header = {
        "scheduled_task": TaskName.of(request.name).within_source,
        "ran_at": ran_at.isoformat(timespec="seconds"),
    }
    lines = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in header.items())
    path.parent.mkdir(parents=True, exist_ok=True)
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
