"""Reading a task file, with every fault placed at its file and line."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from runbell.base.errors import BadInput
from runbell.base.files import read_text
from runbell.task.dialect import Dialect
from runbell.task.directories import labelled
from runbell.task.frontmatter import Document, parse_document
from runbell.task.model import Task
from runbell.task.names import TaskName
from runbell.task.overrides import overridden
from runbell.task.problem import Problem
from runbell.task.validate import build_task

MAX_TASK_BYTES = 1024**2


def read_task_text(path: Path) -> str:
    return read_text(path, limit=MAX_TASK_BYTES)


@contextmanager
def faults_in(path: Path, document: Document | None = None) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        line = problem.line or (document.line_of(problem.key) if document else None)
        raise BadInput(f"{path}:{line or 1}: {problem}") from None


def parse_task(
    text: str,
    path: Path,
    defaults: Mapping[str, Any],
    vet: Callable[[Task], None] | None = None,
    dialect: Dialect | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Task:
    """`vet` may raise a `Problem` of its own."""
    with faults_in(path):
        document = parse_document(text)
    with faults_in(path, document):
        settings = dialect.read(document.settings) if dialect else document.settings
        if overrides:
            settings = overridden(settings, overrides, defaults)
        task = build_task(settings, document.body, defaults)
        if vet:
            vet(task)
    return task


def fan_out(name: str, task: Task) -> dict[str, Task]:
    """The tasks that one file makes, by name. Each has at most one `cwd`."""
    tasks = {
        str(TaskName.of(name)._replace(directory=label)): replace(
            task, cwd=directory, session_name=task.session_name and f"{task.session_name}@{label}"
        )
        for label, directory in labelled(task.cwd).items()
    }
    # A glob that matches nothing is one task, whose runs are blocked and say why.
    return tasks or {name: replace(task, cwd=task.cwd[0]) if isinstance(task.cwd, tuple) else task}
