"""Copilot Scheduler's settings that are no part of a task: each becomes one of Runbell's, or is named."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from runbell.base.errors import BadInput
from runbell.compat import files
from runbell.compat.jobs import Record, not_carried
from runbell.timing.zones import find_zone

PREFIX = "copilotScheduler."
_OF_EACH_TASK = ("enabled", "timezone", "promptFileFallback", "maxDailyExecutions")
_OF_NEW_TASKS = {
    "jitterSeconds": "jitter",
    "chatSession": "session_name",
    "autoModeDefault": "auto_mode",
    "missedRunPolicy": "missed",
    "manualRunNextRunPolicy": "manual_run",
}
# Each with the setting of Runbell's extension, and the values that are spelt otherwise there.
_IN_THE_EXTENSION: dict[str, tuple[str, dict[Any, str]]] = {
    "notificationMode": ("notifications", {"silentToast": "toast", "silentStatus": "statusBar"}),
    "showNotifications": ("notifications", {False: "off", True: "sound"}),
    "defaultScope": ("defaultScope", {}),
    "lmTools.confirmationMode": ("confirmChatTools", {}),
    "logLevel": ("logLevel", {}),
}
_INSTEAD = {
    "maxConcurrentAutomaticRuns": "Chat is sent one prompt at a time.",
    "globalPromptsPath": "For its prompts and attachments, add it to the `prompt_dirs` setting.",
    "globalAgentsPath": "For Chat to find those agents, add it to VS Code's `chat.agentFilesLocations`.",
    "executionHistoryLimit": "The `keep_runs` setting says how many runs are kept.",
}


def settings_in(file: Path) -> dict[str, Any]:
    stored = files.read_settings(file) if os.path.exists(file) else {}
    return {key.removeprefix(PREFIX): value for key, value in stored.items() if key.startswith(PREFIX)}


def overall_limit(settings: Record) -> int:
    return 24 if (most := settings.get("maxDailyExecutions", int)) is None else most


def as_runbells(users: dict[str, Any], workspaces: list[dict[str, Any]]) -> dict[str, Any]:
    """By key in config.toml. That is for all workspaces, so a restriction in one holds everywhere."""
    carried: dict[str, Any] = {}
    if any(
        Record(each, PREFIX).get("lmTools.enableWriteTools", bool) is False for each in (users, *workspaces)
    ):
        carried["mcp.write_tools"] = False
    if users.get("language") in ("en", "ja"):
        carried["language"] = users["language"]
    if zone := Record(users, PREFIX).get("timezone", str):
        with suppress(BadInput):  # each task says what is wrong with it
            carried["defaults.timezone"] = find_zone(zone).key
    return carried


def notes_on(settings: dict[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        if key in (*_OF_EACH_TASK, "lmTools.enableWriteTools") or value in (None, "", []):
            continue
        if key in _OF_NEW_TASKS:
            yield f"New tasks do not follow `{PREFIX}{key}`. Set `{_OF_NEW_TASKS[key]}` in [defaults]."
        elif key in _IN_THE_EXTENSION and isinstance(value, str | bool):
            name, spellings = _IN_THE_EXTENSION[key]
            ours = json.dumps(spellings.get(value, value))
            yield f"For `{PREFIX}{key}`, set `runbell.{name}` to {ours} in VS Code."
        elif key == "language":
            yield f"`{PREFIX}{key}` is for the dashboard only. The extension follows VS Code's language."
        else:
            yield f"{not_carried(PREFIX + key, value)} {_INSTEAD.get(key, '')}".strip()
