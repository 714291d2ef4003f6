"""The plugin that carries the guard into one run of Copilot CLI."""

import json
import re
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from runbell.base.vocabulary import Reason
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Blocked, Request
from runbell.engines.shared.asking import START_UP_SECONDS
from runbell.library.folders import project_folders

PROOF = "hooks-run"
GATE = "servers-connected"
_SWITCHES_HOOKS_OFF = re.compile(rb'^(?![ \t]*//).*"disableAllHooks"\s*:\s*true', re.M)


def write_plugin(request: Request, guard: Guard) -> Path:
    _check_hooks_are_on(request.cwd)
    proof, gate = request.scratch / PROOF, request.scratch / GATE
    judge = {"bash": guard.shell_line, "powershell": f"& {subprocess.list2cmdline(guard.argv)}"}
    report = {"bash": f": > {shlex.quote(str(proof))}", "powershell": f"New-Item -Force '{proof}' > $null"}
    # Holds the prompt until the attempt has seen that the servers are connected.
    wait = {
        "bash": f"until [ -e {shlex.quote(str(gate))} ]; do sleep 0.05; done",
        "powershell": f"while (!(Test-Path '{gate}')) {{ Start-Sleep -Milliseconds 50 }}",
        "timeoutSec": int(START_UP_SECONDS),
    }
    on_prompt: list[Mapping[str, object]] = [report, wait] if request.servers else [report]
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
