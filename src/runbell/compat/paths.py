"""Paths as another tool stored them, perhaps on another system or inside a container."""

import os
from collections.abc import Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from runbell.base.errors import BadInput
from runbell.base.home import expand_path, short_path


def local_path(written: str) -> str:
    """Another system's path becomes one that does not exist here, so that its job is kept and blocked."""
    if (path := expand_path(written)).is_absolute():
        return short_path(path)
    is_foreign = any(kind(written).is_absolute() for kind in (PurePosixPath, PureWindowsPath))
    return os.path.abspath("/" + written.replace("\\", "/").lstrip("/")) if is_foreign else written


def read_mapping(written: str) -> tuple[str, str]:
    old, _, new = (each.strip() for each in written.partition("="))
    if not new or not expand_path(local_path(old)).is_absolute():
        raise BadInput(f"--map takes THERE=HERE, as in /workspace/repos=~/repos, and not {written}.")
    if not os.path.isdir(here := os.path.abspath(expand_path(new))):
        raise BadInput(f"--map: {here} is not a folder. Name the one that {old} stands for.")
    return local_path(old), here


def mapped(value: Any, folders: Mapping[str, str]) -> Any:
    """Every path in `value` that is in one of `folders`, moved to where that is here. The deepest wins."""
    if isinstance(value, dict):
        return {key: mapped(each, folders) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [mapped(each, folders) for each in value]
    for old in sorted(map(expand_path, folders), reverse=True) if isinstance(value, str) else ():
        if (path := expand_path(local_path(value))).is_relative_to(old):
            return str(expand_path(folders[short_path(old)]) / path.relative_to(old))
    return value
