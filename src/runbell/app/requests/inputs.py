"""From the keys that a program or a form sends to the changes that they stand for."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from runbell.app.agents.confining import as_it_works_here
from runbell.app.agents.library import prompt_folders
from runbell.app.context import App
from runbell.app.edits import task_edits
from runbell.app.views.forecasts import Forecast, of_schedule, pinned_down
from runbell.app.views.task_views import rows_to_show
from runbell.base.errors import BadInput
from runbell.base.home import expand_path, short_path
from runbell.library.templates import find_template
from runbell.store.task_rows import TaskRow
from runbell.task.edit import parse_key
from runbell.task.problem import KeyPath, Problem
from runbell.task.values import typed_settings

HIDDEN = "[hidden]"  # what agents see of a secret
_PREVIEW_LENGTH = 80
_PREVIEW_MARK = re.compile(r"… \[preview of [\d,]+ characters\]")


def create(
    app: App, name: str, keys: Mapping[str, Any], now: float, template: str | None = None
) -> list[TaskRow]:
    """`keys` may hold the `prompt`."""
    changes, prompt = _changes(app, keys, app.settings.defaults.get("timezone", app.settings.zone), now)
    changes = {key: value for key, value in changes.items() if value is not None}
    if template:
        changes, prompt = from_template(app, template, changes, prompt)
    if not (prompt or "").strip() and ("prompt_file",) not in changes:
        raise Problem("missing. Say what the task should do.", ("prompt",))
    return task_edits.create(app, name, changes, prompt or "", now)


def update(app: App, name: str, keys: Mapping[str, Any], now: float, if_version: int | None) -> list[TaskRow]:
    """None or an empty text removes a key."""
    row = rows_to_show(app, name, now)[0]
    changes, prompt = _changes(
        app, keys, row.parsed.zone if row.parsed.definition else app.settings.zone, now
    )
    if not changes and prompt is None:
        raise BadInput("Nothing to change. Give a key such as `schedule` or `prompt`.")
    if app.client and prompt and row.parsed.definition and _is_cut_from(prompt, row.task.prompt):
        raise _preview_refused()
    return task_edits.update(app, name, changes, prompt, now, if_version=if_version)


def from_template(
    app: App, name: str, changes: dict[KeyPath, Any], prompt: str | None
) -> tuple[dict[KeyPath, Any], str]:
    cwd = changes.get(("cwd",))
    template = find_template(
        name, expand_path(cwd) if isinstance(cwd, str) else Path.cwd(), prompt_folders(app)
    )
    keys = {
        (key,): value
        for key, value in as_it_works_here(app, template.keys).items()
        if not (prompt and key == "prompt_file")
    }
    return keys | changes, prompt or template.prompt


def preview(
    app: App, schedule: str | list[str], zone: str | None, now: float, *, count: int, after: str | None = None
) -> Forecast:
    """Of a schedule as `create` would read it."""
    zone = zone or app.settings.defaults.get("timezone") or app.settings.zone
    text = schedule if isinstance(schedule, str) else "\n".join(schedule)
    return of_schedule(text, zone, now, after=after, count=count)


def preview_of(prompt: str) -> str:
    if len(prompt) <= _PREVIEW_LENGTH:
        return prompt
    return f"{prompt[:_PREVIEW_LENGTH]}… [preview of {len(prompt):,} characters]"


def _changes(
    app: App, keys: Mapping[str, Any], zone: str, now: float
) -> tuple[dict[KeyPath, Any], str | None]:
    changes = {parse_key(name): None if value == "" else value for name, value in keys.items()}
    changes.pop(("prompt",), None)
    if not isinstance(prompt := keys.get("prompt"), str | None):
        raise Problem("must be text.", ("prompt",))
    if prompt and _PREVIEW_MARK.search(prompt):
        raise _preview_refused()
    for key, value in changes.items():
        if app.client and HIDDEN in str(value):
            raise Problem(f"{HIDDEN} stands for a secret, and would replace it. Leave the key out.", key)
        typed_settings({key[0]: None if key[1:] else value})  # names a wrong key before it is written
    with suppress(KeyError):
        changes["schedule",] = pinned_down(changes["schedule",], str(changes.get(("timezone",)) or zone), now)
    if app.client and isinstance(cwd := changes.get(("cwd",)), str):
        changes["cwd",] = short_path(os.path.abspath((app.client.project or Path.cwd()) / expand_path(cwd)))
    return changes, prompt


def _is_cut_from(prompt: str, whole: str) -> bool:
    return len(whole) > _PREVIEW_LENGTH and prompt.rstrip("…. \n") == whole[:_PREVIEW_LENGTH].rstrip("…. \n")


def _preview_refused() -> Problem:
    fix = "Leave `prompt` out to keep it, or read the whole one with `runbell get`."
    return Problem(f"that is the preview from a list, and would cut the prompt short. {fix}", ("prompt",))
