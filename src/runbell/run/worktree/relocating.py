"""Pointing what leads into the person's checkout at the worktree, so that a check tests the run's code."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from runbell.run.worktree.state import Checkout

# Where installers write absolute paths: a virtualenv's commands and editable installs, and pnpm's commands.
_LAUNCHERS = ("bin/*", "Scripts/*")
_EDITABLES = tuple(
    f"{folder}/site-packages/{name}"
    for folder in ("lib/*", "Lib")
    for name in ("*.pth", "*.egg-link", "_*editable*.py")
)
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH")
_LARGEST_SCRIPT = 1024**2


def relocate_copies(checkout: Checkout) -> None:
    """Only paths that the worktree has too. Others, such as ignored data, still lead to the checkout."""
    copied = {Path(checkout.path, name) for name in checkout.copied}
    venvs = [file.parent for file in copied if file.name == "pyvenv.cfg"]
    scripts = {file for venv in venvs for each in (*_LAUNCHERS, *_EDITABLES) for file in venv.glob(each)}
    for file in copied:
        if file.is_symlink():
            if (target := _moved(os.readlink(file), checkout)) and target != file and os.path.lexists(target):
                file.unlink()
                file.symlink_to(target)
        elif (file in scripts or file.parent.name == ".bin") and file.stat().st_size < _LARGEST_SCRIPT:
            _rewrite(file, checkout)


def search_paths(env: Mapping[str, str], checkout: Checkout) -> dict[str, str]:
    """Variables that put the worktree before the checkout, as where the person's virtualenv is active."""
    folders = {name: list(filter(None, env.get(name, "").split(os.pathsep))) for name in _SEARCH_PATHS}
    first = {name: [_moved(each, checkout) for each in folders[name]] for name in _SEARCH_PATHS}
    first["PYTHONPATH"] += [each for folder in folders["PATH"] for each in _editables(folder, checkout)]
    changed = {
        name: os.pathsep.join(dict.fromkeys((*map(str, moved), *folders[name])))
        for name in _SEARCH_PATHS
        if (moved := list(filter(None, first[name])))
    }
    venv = _moved(env.get("VIRTUAL_ENV", ""), checkout)
    return changed | ({"VIRTUAL_ENV": str(venv)} if venv and venv.is_dir() else {})


def _editables(on_path: str, checkout: Checkout) -> Iterator[Path]:
    """The worktree's counterparts of what that folder's Python imports from the checkout."""
    prefix = Path(on_path).parent
    for file in (file for pattern in _EDITABLES for file in prefix.glob(pattern) if prefix.is_absolute()):
        with suppress(OSError):
            for path in _paths_in(checkout).findall(os.fsdecode(file.read_bytes())):
                if moved := _moved(path, checkout):
                    # A finder names each package, where the other files name the folder that holds them.
                    yield moved.parent if file.suffix == ".py" and moved != Path(checkout.path) else moved


def _rewrite(file: Path, checkout: Checkout) -> None:
    def moved(found: re.Match[str]) -> str:
        rest = found[0].removeprefix(checkout.repository)  # which arguments may follow
        is_there = any(os.path.lexists(checkout.path + each) for each in (rest, rest.partition(" ")[0]))
        return checkout.path + rest if is_there else found[0]

    text = os.fsdecode(file.read_bytes())
    if "\0" not in text and (new := _paths_in(checkout).sub(moved, text)) != text:
        mode = file.stat().st_mode
        file.unlink()  # it may be read-only
        file.write_bytes(os.fsencode(new))
        file.chmod(mode)


def _paths_in(checkout: Checkout) -> re.Pattern[str]:
    return re.compile(rf"""{re.escape(checkout.repository)}(?:[/\\][^'"\r\n:;]*|(?=['"\r\n:;]|\Z))""")


def _moved(path: str, checkout: Checkout) -> Path | None:
    if not Path(path).is_relative_to(checkout.repository) or Path(path).is_relative_to(checkout.path):
        return None
    return checkout.path / Path(path).relative_to(checkout.repository)
