"""Taking over another scheduler's settings: each once, and never at the cost of what is here already."""

import json
from collections.abc import Iterator
from functools import reduce
from typing import Any

import msgspec

from runbell.app.configuring import change_config
from runbell.app.context import App
from runbell.base.config import Config
from runbell.compat.jobs import Store
from runbell.store import imports, task_rows


def take_settings(app: App, store: Store, *, dry_run: bool) -> Iterator[str]:
    """Says what became of each. A person who changes one back keeps it so."""
    for key, value in store.settings.items():
        identity, current = f"{key}={value}", _value(app.settings.config, key)
        if current == value or imports.name_of(app.db, "setting", identity):
            continue
        written = value if isinstance(value, str) else json.dumps(value)
        if why := _why_not(app, key, current, value):
            yield f"`{key}` stays as it is, since {why}. To change it: `runbell config set {key} {written}`."
            continue
        if not dry_run:
            change_config(app.home, tuple(key.split(".")), value)
            imports.remember(app.db, "setting", identity, f"@{key}")
            app.reload_settings()
        yield f"Runbell's `{key}` {'would be' if dry_run else 'is now'} {written}, as it was there."


def _why_not(app: App, key: str, current: Any, value: Any) -> str | None:
    if current != _value(Config(), key):
        return f"you have chosen {current}"
    if key == "defaults.timezone" and value != app.settings.zone:
        rows = filter(None, (task_rows.get(app.db, name) for name in task_rows.names(app.db)))
        if moved := next((row for row in rows if row.parsed.definition and not row.task.timezone), None):
            return f"that would move the times of tasks such as `{moved.name}`"
    return None


def _value(config: Config, key: str) -> Any:
    return reduce(lambda table, name: (table or {}).get(name), key.split("."), msgspec.to_builtins(config))
