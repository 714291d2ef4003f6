"""Opening the thread of a run, with the guard trusted and the task's servers connected."""

import re
from typing import Any

from runbell.base.vocabulary import Reason
from runbell.engines.codex.app_server import AppServer, Rejected
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Blocked, Halt, Request
from runbell.engines.shared import verdicts
from runbell.engines.shared.hosts import setting, tables
from runbell.engines.shared.servers import configured_names, server_definitions

# `codex exec` reads this by itself. The app server has to be given it.
KEY_VARIABLE = "CODEX_API_KEY"


def open_thread(server: AppServer, request: Request, guard: Guard) -> Any:
    """Codex's answer, with the `account` added."""
    try:
        config = server.config(request.cwd)
    except Rejected as error:
        raise Blocked(Reason.ENGINE, f"Codex cannot read its settings: {error.message}") from None
    return {"account": _sign_in(server, request, config)} | _opened(server, request, guard, config)


def _opened(server: AppServer, request: Request, guard: Guard, config: dict[str, Any]) -> Any:
    task = request.task
    server.check_choices(request, config)
    overrides = _trust(server, request, guard) | _servers(request, list(config.get("mcp_servers") or ()))
    overrides["allow_login_shell"] = False  # a login shell would replace the run's PATH
    if task.effort:
        overrides["model_reasoning_effort"] = task.effort
    overrides |= _own_log_setting(request, config.get("shell_environment_policy") or {})
    if not guard.permits("web_search"):
        overrides["web_search"] = "disabled"
    # The guard decides, as on every engine. Codex's sandbox would also stop what the task allows.
    settings = {"sandbox": "danger-full-access", "approvalPolicy": "never", "config": overrides}
    try:
        if request.session_id:
            resumed = {"threadId": request.session_id, "cwd": str(request.cwd), "excludeTurns": True}
            return server.call("thread/resume", model=task.model, **resumed, **settings)
        # Told a `cwd`, Codex would mark that project as trusted in the user's config.toml.
        return server.call("thread/start", model=task.model, **settings)
    except Rejected as error:
        if failed := re.search(r"MCP servers failed to initialize: ([\w-]+): (.*)", error.message, re.S):
            raise Halt(verdicts.dead_server("Codex", failed[1], failed[2])) from None
        if request.session_id and error.is_unknown_thread:
            raise Halt(verdicts.lost_session("Codex")) from None
        if "active writer" in error.message:
            fix = "Close it there, or use `deliver: queue`."
            raise Blocked(Reason.ENGINE, f"The session is open in another Codex. {fix}") from None
        raise Blocked(Reason.ENGINE, str(error)) from None


def _own_log_setting(request: Request, policy: dict[str, Any]) -> dict[str, Any]:
    """The RUST_LOG that Runbell sets is for Codex, and not for the programs that it runs."""
    if "RUST_LOG" in (policy.get("set") or ()):
        return {}
    if "RUST_LOG" in request.env:
        return {"shell_environment_policy.set.RUST_LOG": request.env["RUST_LOG"]}
    if policy.get("filters"):
        return {"shell_environment_policy.filters.RUST_LOG": "exclude"}
    return {"shell_environment_policy.exclude": [*(policy.get("exclude") or ()), "RUST_LOG"]}


def _sign_in(server: AppServer, request: Request, config: dict[str, Any]) -> str:
    """Returns the account."""
    if key := request.env.get(KEY_VARIABLE):
        server.call("account/login/start", type="apiKey", apiKey=key)
    provider = setting(config, "model_provider")
    if (own := tables(config, "model_providers", provider)) and not own.get("requires_openai_auth"):
        return setting(own, "env_key") or provider  # whatever the state of a login beside it
    try:
        told = server.call("account/read")
    except Rejected as error:
        if "unauthorized" in error.message:
            raise Halt(verdicts.bad_login("Codex", error.message, "codex login", KEY_VARIABLE)) from None
        if error.message.endswith(("discovery failed", "discovery timed out")):  # of the account's workspace
            raise Halt(verdicts.unreachable("Codex", error.message)) from None
        raise
    if not told["requiresOpenaiAuth"]:
        return provider
    if not (account := told["account"]):
        raise Halt(
            verdicts.bad_login("Codex", f"no account, and no {KEY_VARIABLE}", "codex login", KEY_VARIABLE)
        )
    if account["type"] == "chatgpt":
        plan = f"ChatGPT {account['planType']}"
        return f"{account['email']} ({plan})" if account["email"] else plan
    return KEY_VARIABLE if key else str(account["type"])


def _trust(server: AppServer, request: Request, guard: Guard) -> dict[str, Any]:
    """Codex skips a hook that is not trusted, and says nothing."""
    listings = server.call("hooks/list", cwds=[str(request.cwd)])["data"]
    own = [hook for each in listings for hook in each["hooks"] if hook.get("command") == guard.shell_line]
    if any(hook["eventName"] == "preToolUse" for hook in own):
        trusted = {hook["key"]: {"trusted_hash": hook["currentHash"], "enabled": True} for hook in own}
        return {"hooks.state": trusted}
    fix = "Have its administrator allow hooks, or use another engine."
    raise Blocked(Reason.PERMISSIONS, f"Codex did not load Runbell's guard, so no rule would hold. {fix}")


def _servers(request: Request, configured: list[str]) -> dict[str, Any]:
    for name in configured_names(request):
        if name not in configured:
            raise Halt(verdicts.unknown_server("Codex", name, configured))
    servers: dict[str, dict[str, Any]] = {name: {} for name in configured_names(request)}
    if request.task.may_schedule and "runbell" in configured:
        servers["runbell"] = {}  # Codex begins without a server that is still starting, unless it is required
    for name, each in server_definitions(request).items():
        if name in configured:  # Codex would merge the two, and send one's secrets to the other
            raise Blocked(
                Reason.MCP, f"Codex already has an MCP server `{name}`. Give the task's another name."
            )
        servers[name] = {"url": each["url"], "http_headers": each["headers"]} if "url" in each else each
    needed = {"enabled": True, "required": True, "default_tools_approval_mode": "approve"}
    servers = {name: each | needed for name, each in servers.items()}
    if request.task.rules.may_edit:
        return {"mcp_servers": servers}
    off = {name: {"enabled": False} for name in configured}
    return {"mcp_servers": off | servers, "features.apps": False, "features.plugins": False}
