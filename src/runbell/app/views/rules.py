"""What a task may do, in words."""

import os
import shlex
from collections.abc import Iterator

import msgspec

from runbell.base.home import expand_path
from runbell.engines.acp.rules import describe_limits
from runbell.engines.guard.describe import describe_rules, describe_sandbox
from runbell.notify.addresses import service_of
from runbell.task.engines import EDITORS, SCRIPTS, is_guarded, speaks_acp
from runbell.task.hosts import host_of_url
from runbell.task.model import Task
from runbell.task.servers import for_sign_in, named_servers

_PRESETS = {
    "full": "The agent may run any command, and change any file that you can (`full`).",
    "workspace": "The agent may run any command (`workspace`).",
    "confined": "The agent may run any command, confined to its directory (`confined`).",
    "edit": "The agent may change files in its directory (`edit`).",
    "read_only": "The agent may read its directory (`read_only`).",
}


def rules_in_effect(task: Task) -> list[str]:
    return [*_outside_the_agent(task), *agents_rules(task)]


def powers_of(task: Task) -> list[str]:
    """For a person who is asked to approve it: the most powerful first."""
    outside, rules = list(_outside_the_agent(task)), task.rules
    preset = [_PRESETS[rules.preset]] if _has_own_rules(task) else []
    if rules.may_run_any_command:
        return [*outside, *preset, *_reach(task)]
    return [*outside, *_exceptions(task), *_reach(task), *preset]


def agents_rules(task: Task) -> list[str]:
    if not _has_own_rules(task):
        return describe_sandbox(task.rules)
    rules = describe_rules(task.rules)
    rules += [describe_limits(name, task.rules) for name in _engines(task) if name and speaks_acp(name)]
    if servers := ", ".join(named_servers(task.mcp)):
        rules.append(f"MCP servers: {servers}" + ("" if task.rules.may_run_any_command else ", and no other"))
    if task.opencode_permission:
        rules.append(f"Then OpenCode's own rules: {_as_json(task.opencode_permission)}")
    return rules


def _has_own_rules(task: Task) -> bool:
    return any(is_guarded(name) or speaks_acp(name) for name in _engines(task)) and task.deliver != "queue"


def _engines(task: Task) -> list[str | None]:
    return list(dict.fromkeys((task.engine, *(each.engine or task.engine for each in task.fallbacks))))


def _outside_the_agent(task: Task) -> Iterator[str]:
    """What no preset holds."""
    limits = "limited only by the sandbox" if task.rules.sandbox else "without limits"
    script = "A script runs in the sandbox." if task.rules.sandbox else "A script can do whatever you can."
    running, script = ("confined", "A script runs confined.") if task.rules.is_confined else (limits, script)
    if task.engine in SCRIPTS:
        yield script
    if task.engine in EDITORS or any(each.engine in EDITORS for each in task.fallbacks):
        yield "Chat's own approval settings apply."
    if task.deliver == "queue":
        yield "A queued prompt runs under its session's own settings."
    servers = named_servers(task.mcp).items()
    commands = {
        "`only_if`": task.only_if != "changed" and task.only_if,
        "`stop_when`": task.stop_when,
        "`worktree.setup`": task.worktree_plan and task.worktree_plan.setup,
        "`verify`": task.verify_plan and task.verify_plan.command,
        **{f"The MCP server `{name}`": server and shlex.join(server.argv) for name, server in servers},
    }
    yield from (f"{what} runs {running}: {command}" for what, command in commands.items() if command)
    if task.watch and task.watch.command:
        yield f"`watch` runs without limits, every {task.watch.every}: {task.watch.command}"
    if (output := task.output_plan) and (os.path.isabs(expand_path(output.path)) or ".." in output.path):
        yield f"It writes its answer outside its directory: {output.path}"
    if task.env:
        yield f"`env` sets {', '.join(task.env)}. A variable can make any program run, {limits}."


def _exceptions(task: Task) -> Iterator[str]:
    """What goes past a preset that runs no commands."""
    rules = task.rules
    if tools := [name for name, action in rules.tools.items() if action == "allow"]:
        yield f"The agent may use these tools and files, whatever the preset says: {', '.join(tools)}"
    if "allow" in _as_json(task.opencode_permission):
        yield f"OpenCode's own rules allow more than the preset: {_as_json(task.opencode_permission)}"
    if rules.allow_commands:
        yield f"The agent may run these commands: {', '.join(rules.allow_commands)}"


def _reach(task: Task) -> Iterator[str]:
    """What touches more than its own directory."""
    rules, plan, told = task.rules, task.worktree_plan, task.notify_plan
    output = task.output_plan
    lifted = [each.strip().removeprefix("!") for each in rules.deny_commands if each.strip().startswith("!")]
    addresses = (server.url or "" for server in for_sign_in(task.mcp).values())
    facts = {
        "The agent may run these, which are usually denied": ", ".join(lifted),
        "The agent may run these, each time that you allow it": ", ".join(rules.ask_commands),
        "The agent may use every tool of these MCP servers": ", ".join(named_servers(task.mcp)),
        "It uses any sign-in of yours to": not task.worker and ", ".join(map(_host, addresses)),
        "It may create, change and start other tasks": task.may_schedule and "`may_schedule`",
        "It pushes, and opens pull requests": plan and plan.pr and "`worktree.pr`",
        "The agent may also reach": ", ".join(rules.allow_dirs),
        "It may connect to": ", ".join(rules.allow_hosts),
        "It copies these untracked files to the agent": plan and ", ".join(plan.copy),
        "It runs on another machine": task.worker and " ".join(filter(None, (task.worker, task.repo))),
        "It continues a session, and sees all that was said there": task.session_id or task.session_name,
        "It uses a custom agent": task.agent,
        f"It {'adds' if output and output.append else 'writes'} its answer to": output and output.path,
        "It sends results or errors to": ", ".join(map(service_of, filter(None, (*told.to, told.ping)))),
        "Whoever can write these files can start it": task.watch and task.watch.files,
        "Whoever has its secret can start it": task.webhook and "`webhook`",
    }
    return (f"{what}: {value}" for what, value in facts.items() if value)


def _host(url: str) -> str:
    """The rest may be a secret."""
    return host.name if (host := host_of_url(url)) else url


def _as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
