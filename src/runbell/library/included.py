"""Finding a task's `prompt_file` and `attachments`."""

import os
from collections.abc import Iterator, Sequence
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
    """Raises `NotFound` when it is nowhere, and `BadInput` when it is there but may not be sent.

    The first of the `global_folders` is the home's own.
    """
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
        if not real.is_relative_to(root) and start in global_folders and ".." not in path.parts:
            root = _root_of_linked(start, path, global_folders) or root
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


def _root_of_linked(folder: Path, path: Path, global_folders: Sequence[Path]) -> Path | None:
    """For a link that leads out of a prompt folder, and may be followed: a folder that holds its file."""
    real, own = (folder / path).resolve(), global_folders[0]
    if inside := [root for each in global_folders if real.is_relative_to(root := each.resolve())]:
        return inside[0]
    is_own = folder == own and not own.is_symlink() and (folder / path).is_relative_to(own)
    if not is_own or real.is_relative_to(own.parent):  # the rest of the home holds keys
        return None
    links = _links_on_the_way(folder / path)
    return Path(real.anchor) if all(_is_the_users(link, own) for link in links) else None


def _links_on_the_way(path: Path) -> Iterator[Path]:
    for step in (path, *path.parents):
        if step.is_symlink():
            yield (link := step.parent.resolve() / step.name)
            yield from _links_on_the_way(link.parent / link.readlink())


def _is_the_users(link: Path, own: Path) -> bool:
    """Anywhere else, a pull or a run could have put it there. Nothing can write to Nix's store."""
    if link.is_relative_to(own):
        return not any((each / ".git").exists() for each in link.parents if own in each.parents)
    return Path.home().resolve().is_relative_to(link.parent) or link.is_relative_to("/nix/store")
