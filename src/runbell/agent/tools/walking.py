"""The files that the agent sees when it looks through a folder."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from runbell.agent.rules import Rules
from runbell.task.included import may_hold_secrets

_PASSED_OVER = (".git", ".obsidian", ".trash", ".venv", ".DS_Store", "node_modules", "__pycache__")


def visible_files(rules: Rules, top: Path) -> Iterator[Path]:
    """Without tools' own folders, files of secrets, and whatever a link would bring in from outside."""

    def is_visible(path: Path) -> bool:
        if path.name in _PASSED_OVER or may_hold_secrets(Path(path.name)):
            return False
        return not path.is_symlink() or rules.may_read(path)

    if top.is_file():
        yield top
    seen = {os.path.realpath(top)}
    for folder, folders, names in os.walk(top, followlinks=True):
        entered = []
        for name in sorted(folders):
            real = os.path.realpath(path := Path(folder, name))
            is_repeat = real in seen or (path.is_symlink() and Path(real).is_relative_to(top.resolve()))
            if not is_repeat and is_visible(path):
                seen.add(real)
                entered.append(name)
        folders[:] = entered
        yield from filter(is_visible, (Path(folder, name) for name in sorted(names)))


def folded(text: str) -> str:
    """macOS stores an accented letter as two characters."""
    return unicodedata.normalize("NFC", text).casefold()
