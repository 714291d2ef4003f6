"""Reading such a file."""

from pathlib import Path
from typing import Any

from runbell.task.file import faults_in, read_task_text
from runbell.task.frontmatter import split_markdown


def read_markdown(path: Path) -> tuple[dict[str, Any], str]:
    with faults_in(path):
        return split_markdown(read_task_text(path))
