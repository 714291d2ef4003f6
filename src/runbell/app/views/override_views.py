"""Saying what a person has overridden of a shared task, and how."""

import shlex
from collections.abc import Collection

from runbell.app.context import App
from runbell.task.names import TaskName


def overridden(app: App, name: str) -> dict[str, str]:
    """By key, the command that takes it back. The values are left out: an address can be a secret."""
    base = TaskName.of(name).base
    return {
        key: shlex.join(["runbell", "config", "unset", f"overrides.{base}.{key}"])
        for key in app.settings.config.overrides.get(base, ())
    }


def remarks_on_editing(app: App, name: str, keys: Collection[str]) -> list[str]:
    """For a person who has just changed these keys in the task's file."""
    from runbell.task.overrides import KEYS

    own, task = overridden(app, name), TaskName.of(name)
    return [
        f"The file has changed, but your own `{key}` still holds here. To take it back: {own[key]}"
        if key in own
        else f"Everyone who shares the file gets that `{key}`. For you alone, undo it and use: "
        + shlex.join(["runbell", "config", "set", f"overrides.{task.base}.{key}", "VALUE"])
        for key in KEYS
        if key in keys and (key in own or task.source)
    ]
