"""Finding a task's `prompt_file` and `attachments`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from runbell.base.errors import BadInput, NotFound
from runbell.base.home import expand_path
from runbell.library.folders import project_folders
from runbell.task.included import as_path, may_hold_secrets


class Found(NamedTuple):
    source: Literal["project", "global"]
    path: Path


def find_included(
    written: str, cwd: Path, global_folders: Sequence[Path], *, is_prompt: bool = False
) -> Found:
    """Raises `NotFound` when it is nowhere, and `BadInput` when it is there but may not be sent."""
    project = project_folders(cwd)
    starts = [cwd, *(folder / ".github" / "prompts" for folder in project if is_prompt)]
    places: list[tuple[Literal["project", "global"], Path, Path]] = [
        ("project", start, project[-1]) for start in starts
    ]
    places += [("global", folder, folder) for folder in global_folders]
    path, fault = expand_path(str(as_path(written))), None
    for source, start, root in places:
        if not os.path.isfile(start / path):
            continue
        real, root = (start / path).resolve(), root.resolve()
        if not real.is_relative_to(root):
            fault = (
                f"{start / path} is outside the project and the prompt folders, or is a link that leads out."
            )
            if not path.is_absolute():
                break
        elif may_hold_secrets(real.relative_to(root)):
            raise BadInput(
                f"{written} leads to {real}, the kind of file that holds secrets. It is never sent."
            )
        else:
            return Found(source, real)
    if fault:
        raise BadInput(f"{fault} Move the file, or add its folder to the `prompt_dirs` setting.")
    searched = ", ".join(str(start) for _, start, _ in places if start.is_dir())
    raise NotFound(f"{written} was not found" + ("." if path.is_absolute() else f" in {searched}."))
