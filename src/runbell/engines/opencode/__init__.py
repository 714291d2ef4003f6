"""OpenCode, through `opencode run`.

Its permission settings lose to a project's own, and do not reach subagents. So each run loads a plugin
that puts every tool call before the guard, and the prompt is held back until that plugin reports in.
"""

import json
from pathlib import Path
from typing import Any

from runbell.engines.guard.policy import Guard, Toolbox
from runbell.engines.opencode.attempt import OpenCodeAttempt
from runbell.engines.opencode.own_rules import allowed_tools, grants, own_rules
from runbell.engines.protocol import Attempt, Blocked, Command, Engine, Request
from runbell.task.model import Task

_TOOLBOX: Toolbox = {
    "bash": ("command", ["command"]),
    "read": ("read", ["filePath"]),
    "lsp": ("read", ["filePath"]),
    "glob": ("read", ["path"]),
    "grep": ("read", ["path"]),
    "list": ("read", ["path"]),
    "write": ("write", ["filePath"]),
    "edit": ("write", ["filePath"]),
    "apply_patch": ("patch", ["patchText"]),
    "webfetch": ("network", ["url"]),
    "websearch": ("network", ["query"]),
    "question": ("question", []),
    "skill": ("harmless", ["name"]),
    "task": ("harmless", ["description"]),
    "todowrite": ("harmless", []),
    "invalid": ("harmless", ["tool"]),
}


class OpenCode(Engine):
    name = "opencode"
    title = "OpenCode"
    programs = ("opencode",)
    install = "npm install -g opencode-ai"
    keys = frozenset({"model", "effort", "agent", "session_name", "opencode_permission"})

    def objections(self, task: Task) -> dict[str, str]:
        model, _, variant = (task.model or "a/b").partition("#")
        if not all(model.partition("/")):
            return {"model": "OpenCode names a model as provider/model. `opencode models` lists them."}
        if variant and task.effort and variant != task.effort:
            return {"effort": f"`model` already asks for `{variant}`. Keep one of the two."}
        return {}

    def prepare(self, request: Request) -> Attempt:
        task, rules = request.task, own_rules(request.task)
        model, _, variant = (task.model or "").partition("#")
        effort = task.effort or variant
        guard = Guard(
            request,
            _TOOLBOX,
            readable=_own_folders(request),
            allow_tools=allowed_tools(rules),
            grants=grants(rules),
        )
        # With `--auto` the guard decides what the user's settings would ask about. Their denies hold.
        argv = [str(request.program), "run", "--format=json", "--auto", f"--dir={request.cwd}"]
        chosen = {"model": model, "variant": effort, "agent": task.agent, "session": request.session_id}
        argv += [f"--{flag}={value}" for flag, value in chosen.items() if value]
        if not request.session_id:
            argv.append(f"--title=Runbell: {request.name}")
        env = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(_inline_config(request)),
            "OPENCODE_PURE": "0",
            # Loading any plugin waits for a package install, which offline would retry for over a minute.
            "npm_config_fetch_retries": "0",
        }
        plan = {
            "guard": guard.argv,
            "directory": str(request.cwd),
            "agent": task.agent,
            "effort": effort,
            "rules": rules,
            "restore": {name: request.env.get(name) for name in env},
        }
        env["RUNBELL_OPENCODE_PLAN"] = json.dumps(plan)
        return OpenCodeAttempt(Command(argv, env, request.prompt), guard)


def _inline_config(request: Request) -> dict[str, Any]:
    try:
        config = dict(json.loads(request.env.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    except (ValueError, TypeError):
        raise Blocked(
            "engine", "OPENCODE_CONFIG_CONTENT is not a plain JSON object. Correct or unset it."
        ) from None
    return config | {"plugin": [*config.get("plugin", ()), Path(__file__).with_name("plugin.js").as_uri()]}


def _own_folders(request: Request) -> list[Path]:
    home = Path(request.env.get("HOME") or Path.home())
    data = Path(request.env.get("XDG_DATA_HOME") or home / ".local" / "share", "opencode")
    config = Path(request.env.get("XDG_CONFIG_HOME") or home / ".config", "opencode")
    return [
        data / "tool-output",
        config / "skill",
        *(each / "skills" for each in (config, home / ".agents", home / ".claude")),
    ]
