"""A home for one run of Gemini CLI: the user's settings with the run's added, and links to all the rest."""

import json
import uuid
from pathlib import Path
from typing import Any

import json5

from runbell.base.files import link
from runbell.base.vocabulary import Reason
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Blocked, Halt, Request, Site
from runbell.engines.shared.servers import configured_names, server_definitions, shield_dollars
from runbell.engines.shared.verdicts import unknown_server

# Leaving plan mode switches approvals, and entering it waits for a person.
PLAN_TOOLS = ("enter_plan_mode", "exit_plan_mode")
_SWITCHES = "mcp-server-enablement.json"
# Gemini 2.5 takes a budget of tokens in place of a level.
_THINKING_BUDGETS = {"minimal": 512, "low": 2048, "medium": 8192, "high": 24576}


def own_folder(site: Site) -> Path:
    return site.folder("GEMINI_CLI_HOME", ".") / ".gemini"


def build(request: Request, guard: Guard) -> dict[str, str]:
    """Returns the variables that make Gemini CLI use it."""
    real, home = own_folder(request), request.scratch / "home"
    folder = home / ".gemini"
    folder.mkdir(parents=True)
    for name in ("tmp", "history"):  # or sessions would go with the overlay
        (real / name).mkdir(parents=True, exist_ok=True)
    for entry in real.iterdir():
        if entry.name not in ("settings.json", _SWITCHES):
            link(folder / entry.name, entry)
    for name in (".agents", ".env"):
        link(home / name, real.parent / name)

    settings, project = _read(real / "settings.json"), _read(request.cwd / ".gemini" / "settings.json")
    if project.get("hooksConfig", {}).get("enabled", True) is not True and request.cwd != real.parent:
        fix = "Remove `hooksConfig.enabled` from its .gemini/settings.json, or use another engine."
        raise Blocked(
            Reason.PERMISSIONS, f"The project switches Gemini's hooks off, so no rule would hold. {fix}"
        )
    _add_guard(settings, guard)
    servers = server_definitions(request)
    env = shield_dollars(servers, r"\$")  # it expands them twice
    _add_servers(settings, project, request, servers)
    _add_effort(settings, request)
    # Its file tools refuse any other folder, whatever the guard says.
    places = [Path(request.cwd.anchor)] if request.task.rules.preset == "full" else request.allow_dirs
    skills = [folder for folder in request.readable if (folder / "SKILL.md").is_file()]
    _extend(
        settings, "context", "includeDirectories", [str(each) for each in (*places, *skills) if each.is_dir()]
    )
    if request.task.rules.preset == "full":
        settings["context"]["includeDirectoryTree"] = False
    (folder / "settings.json").write_text(json.dumps(settings), encoding="utf-8")
    named = [name.lower() for name in request.servers]
    switches = {name: each for name, each in _read(real / _SWITCHES).items() if name.lower() not in named}
    (folder / _SWITCHES).write_text(json.dumps(switches), encoding="utf-8")
    return env | {"GEMINI_CLI_HOME": str(home)}


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json5.loads(path.read_text("utf-8-sig").strip() or "{}")) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise Blocked(Reason.ENGINE, f"{path} is not a JSON object ({error}). Correct it.") from None


def _extend(settings: dict[str, Any], table: str, key: str, items: list[Any]) -> None:
    settings.setdefault(table, {})[key] = [*settings.get(table, {}).get(key, ()), *items]


def _add_guard(settings: dict[str, Any], guard: Guard) -> None:
    if settings.get("hooksConfig", {}).get("enabled") is False:
        settings["hooks"] = {}  # the user's own stay off
    settings.setdefault("hooksConfig", {})["enabled"] = True
    # Settings switch a hook off by its name, so it has one that none can know.
    judge = {"type": "command", "name": f"runbell-{uuid.uuid4().hex}", "command": guard.shell_line}
    _extend(settings, "hooks", "BeforeTool", [{"matcher": ".*", "hooks": [judge]}])
    _extend(settings, "hooks", "SessionStart", [{"hooks": [judge]}])  # to show that the guard answers
    _extend(settings, "tools", "exclude", list(PLAN_TOOLS))


def _add_servers(
    settings: dict[str, Any], project: dict[str, Any], request: Request, own: dict[str, Any]
) -> None:
    configured = settings.get("mcpServers", {}) | project.get("mcpServers", {})
    has_extensions = any(own_folder(request).glob("extensions/*/gemini-extension.json"))
    for name in configured_names(request):
        if name not in configured and not has_extensions:
            raise Halt(unknown_server("Gemini CLI", name, list(configured)))
    for name, definition in own.items():
        if name in project.get("mcpServers", {}):
            raise Blocked(
                Reason.MCP, f"The project has an MCP server `{name}` too. Give the task's another name."
            )
        settings.setdefault("mcpServers", {})[name] = definition
    rules = settings.setdefault("mcp", {})
    off = [*rules.get("excluded", ()), *(() if request.task.rules.may_edit else configured)]
    rules["excluded"] = [name for name in off if name not in request.servers]
    if rules.get("allowed"):
        rules["allowed"] += request.servers


def _add_effort(settings: dict[str, Any], request: Request) -> None:
    model, effort = request.task.model or "", request.task.effort
    if effort:
        thinking: dict[str, Any] = {"thinkingLevel": effort.upper()}
        if model.startswith("gemini-2"):
            thinking = {"thinkingBudget": _THINKING_BUDGETS[effort]}
        config = {"generateContentConfig": {"thinkingConfig": thinking}}
        _extend(
            settings, "modelConfigs", "customOverrides", [{"match": {"model": model}, "modelConfig": config}]
        )
