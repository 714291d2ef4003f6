"""The directories that `cwd` stands for: a path, a glob, or a list of either."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from runbell.base.errors import BadInput
from runbell.base.home import expand_path, how_to_start_a_path, short_path
from runbell.task.names import normal_name
from runbell.task.problem import Problem

MOST_DIRECTORIES = 1000
_WILDCARD = re.compile(r"[*?]|\[.+\]")
_UNFIT_FOR_A_NAME = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # control characters, or not UTF-8


class Glob(NamedTuple):
    base: Path
    steps: tuple[str, ...]  # from the first that has a wildcard

    @classmethod
    def of(cls, written: str) -> "Glob | None":
        """None for a plain path. What exists is taken as it is spelt, so `app [old]` needs no escapes."""
        parts = expand_path(written).parts if _WILDCARD.search(written) else ()
        for number, part in enumerate(parts):
            if _WILDCARD.search(part) and not os.path.lexists(Path(*parts[: number + 1])):
                return cls(Path(*parts[:number]), parts[number:])
        return None

    def search(self) -> tuple[list[Path], list[str]]:
        """The directories that match, and why any was left out."""
        found, left_out, real_base = [self.base], [], os.path.realpath(self.base)
        for step in self.steps:
            parents, found = found, []
            for path in (path for parent in parents for path in _directories_in(parent, step)):
                if _UNFIT_FOR_A_NAME.search(path.name):
                    left_out.append(f"{str(path)!a} is left out: its name cannot be a task's. Rename it.")
                # Whoever can write in the base must not be able to point the task anywhere else.
                elif path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(real_base):
                    left_out.append(
                        f"{short_path(path)} is left out: it is a link out of {short_path(self.base)}. "
                        "To include it, list it in `cwd`."
                    )
                else:
                    found.append(path)
                    _check_count(len(found))
        return sorted(found, key=str), left_out


def _directories_in(parent: Path, step: str) -> Iterator[Path]:
    if os.path.isdir(parent / step):
        yield parent / step
    elif _WILDCARD.search(step):
        with suppress(OSError), os.scandir(parent) as entries:
            for entry in entries:
                is_hidden = entry.name.startswith(".") and not step.startswith(".")
                is_match = not is_hidden and fnmatch(normal_name(entry.name), normal_name(step))
                if is_match and os.path.isdir(entry):
                    yield parent / entry.name


def as_list(cwd: str | tuple[str, ...] | list[str] | None) -> list[str]:
    return [cwd] if isinstance(cwd, str) else list(cwd or ())


def globs_in(cwd: str | tuple[str, ...] | None) -> dict[str, Glob]:
    return {written: glob for written in as_list(cwd) if (glob := Glob.of(written))}


def labelled(cwd: str | tuple[str, ...] | None) -> dict[str, str]:
    """Each directory by the label in its task's name. Empty for a plain path, or if nothing matches.

    Labels come from what is written, so that a directory keeps its own as others come and go.
    """
    globs = globs_in(cwd)
    if not globs and not isinstance(cwd, tuple):
        return {}
    shapes = {written: _shape(written, globs.get(written)) for written in as_list(cwd)}
    endings = Counter(shape[start:] for shape in set(shapes.values()) for start in range(len(shape)))
    directories: dict[str, str] = {}
    seen = set()
    for written in sorted(shapes, key=globs.__contains__):  # a plain path has first choice of a label
        shape, glob = shapes[written], globs.get(written)
        depth = len(glob.steps) if glob else 1
        while depth < len(shape) and endings[shape[-depth:]] > 1:
            depth += 1
        found = [short_path(path) for path in glob.search()[0]] if glob else [written]
        # With brackets alone, it is more likely a directory that is away than a glob.
        if not found and isinstance(cwd, tuple) and not re.search("[*?]", written):
            found = [written]
        for directory in found:
            if (path := expand_path(directory)) not in seen:
                seen.add(path)
                label = "-".join(_parts(path)[-depth:])
                label = normal_name(label) if glob else label
                while label in directories:
                    label += "+"
                directories[label] = directory
        _check_count(len(directories))
    return directories


def _parts(path: Path) -> tuple[str, ...]:
    return path.parts[1:] or ("root",)


def _shape(written: str, glob: Glob | None) -> tuple[str, ...]:
    if not glob:
        return _parts(expand_path(written))
    return (*glob.base.parts[1:], *("*" if _WILDCARD.search(step) else step for step in glob.steps))


def remarks_on(cwd: str | tuple[str, ...] | None) -> Iterator[str]:
    for written, glob in globs_in(cwd).items():
        found, left_out = glob.search()
        yield from left_out
        if not found:
            yield f"No directory matches {written} yet."


def check_directories(cwd: str | list[str]) -> None:
    _check_count(len(as_list(cwd)), key=())
    seen = set()
    for folder in as_list(cwd):
        if not (path := expand_path(folder)).is_absolute():
            raise BadInput(
                f"{folder!r} is relative, and a daemon has no current directory. {how_to_start_a_path()}"
            )
        if path in seen:
            raise BadInput(f"{folder} is listed twice. Keep one.")
        seen.add(path)
        steps = glob.steps if (glob := Glob.of(folder)) else ()
        if any("**" in step for step in steps):
            raise BadInput(f"in {folder}, `**` has no end. Write a `*` for each level, as in ~/src/*/*.")
        if ".." in steps:
            raise BadInput(f"in {folder}, `..` follows a wildcard. Name the directories themselves.")


def _check_count(count: int, key: tuple[str, ...] = ("cwd",)) -> None:
    if count > MOST_DIRECTORIES:
        raise Problem(f"more than the limit of {MOST_DIRECTORIES:,} directories. Narrow it.", key)
