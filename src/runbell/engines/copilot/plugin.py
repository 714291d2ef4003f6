"""The plugin that carries the guard into one run of Copilot CLI."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from runbell.base.vocabulary import Reason
from runbell.engines.guard.policy import Guard
from runbell.engines.guard.windows_shells import for_powershell
from runbell.engines.protocol import Blocked, Request
from runbell.engines.shared.asking import START_UP_SECONDS
from runbell.library.folders import project_folders

GATE = "servers-connected"
_SWITCHES_HOOKS_OFF = re.compile(rb'^(?![ \t]*//).*"disableAllHooks"\s*:\s*true', re.M)


def write_plugin(request: Request, guard: Guard) -> Path:
    _check_hooks_are_on(request.cwd)
    gate = request.scratch / GATE
    judge = {"bash": guard.shell_line, "powershell": guard.powershell_line}
    # Holds the prompt until the attempt has seen that the servers are connected.
    wait = {
        "bash": f"until [ -e {shlex.quote(str(gate))} ]; do sleep 0.05; done",
        "powershell": f"while (![IO.File]::Exists({for_powershell(str(gate))})) {{ Start-Sleep -m 50 }}",
        "timeoutSec": int(START_UP_SECONDS),
    }
    on_prompt: list[Mapping[str, object]] = [judge, wait] if request.servers else [judge]
    commands: dict[str, list[Mapping[str, object]]] = {
        "preToolUse": [judge],
        "userPromptSubmitted": on_prompt,
    }
    hooks = {event: [{"type": "command", **each} for each in listed] for event, listed in commands.items()}
    plugin = request.scratch / "plugin"
    plugin.mkdir()
    manifest = {"name": "runbell-guard", "version": "1.0.0", "description": "Runbell", "hooks": "hooks.json"}
    (plugin / "plugin.json").write_text(json.dumps(manifest), encoding="utf-8")
    (plugin / "hooks.json").write_text(json.dumps({"version": 1, "hooks": hooks}), encoding="utf-8")
    return plugin


def _check_hooks_are_on(cwd: Path) -> None:
    """A project's settings can switch off even a plugin's hooks."""
    for folder in project_folders(cwd):
        for file in (*folder.glob(".github/copilot/settings*.json"), *folder.glob(".claude/settings*.json")):
            if _SWITCHES_HOOKS_OFF.search(file.read_bytes()):
                fix = "Remove `disableAllHooks` from it, or use another engine."
                raise Blocked(Reason.PERMISSIONS, f"{file} switches hooks off, so no rule would hold. {fix}")
