"""May this tool call go ahead? `policy.py` builds the policy, which reaches the hook as JSON."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypedDict

from runbell.engines.guard.commands import find_denied, git_history_paths, glob_matches
from runbell.engines.guard.reading import READERS, paths_read
from runbell.engines.guard.shell_words import Line

# `harmless` tools touch nothing themselves, such as a to-do list or a subagent whose own calls are judged.
# A tool that an engine does not list is `other`: it could do anything, so it needs `workspace`.
Kind = Literal["command", "read", "write", "patch", "network", "question", "harmless", "never", "other"]

# What `permissions.tools` may call a whole kind of tool, on any engine.
KIND_NAMES: dict[str, tuple[str, ...]] = {
    "command": ("shell", "bash", "run_shell_command", "exec_command"),
    "read": ("read", "view", "read_file"),
    "write": ("edit", "write", "write_file", "apply_patch"),
    "network": ("web", "webfetch", "web_fetch"),
}
# These name commands that the next run would start, as hooks, plugins or MCP servers.
_AGENT_SETTINGS = re.compile(
    r"(^|/)((\.claude|\.gemini|\.github/copilot)/settings[^/]*|\.codex/(config\.toml|hooks\.json)"
    r"|(\.|\.github/)mcp\.json|opencode\.jsonc?|(\.github/hooks|\.opencode/(plugin|tool)s?)/.*)$",
    re.I,
)
_PATCHED_FILE = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+?)\s*$", re.M)


class Policy(TypedDict):
    preset: str
    cwd: str
    dirs: list[str]  # where file tools may go
    readable: list[str]  # where they may also read: the engine's skills and its overflow of tool output
    allow_commands: list[str]
    deny_commands: list[str]  # in effect, defaults included
    tools: dict[str, str]  # lower-case glob -> allow or deny; the last match wins
    toolbox: dict[str, tuple[Kind, list[str]]]  # tool -> its kind, and its arguments that name a target
    grants: list[tuple[str, str, bool]]  # (command, write or outside; glob; allowed); the last match wins
    server_tools: list[str]  # globs for the tools of the MCP servers that the task names
    reads_by_command: bool
    questions: bool
    written: dict[str, Any]  # the rules that the task states
    protocol: str  # how the hook answers; see `hook.py`
    journal: str  # refusals are appended here


class Refusal(NamedTuple):
    tool: str
    target: str
    why: str
    allow_with: str | None = None


def judge(policy: Policy, tool: str, arguments: Any, cwd: str | None = None) -> Refusal | None:
    kind, fields = policy["toolbox"].get(tool, ("other", []))
    targets = list(_targets(arguments, fields))
    if kind == "patch":
        kind, targets = "write", [path for patch in targets for path in _PATCHED_FILE.findall(patch)]
    target = " ".join(targets)
    stated = _stated(policy, tool.lower(), *KIND_NAMES.get(kind, ()))
    is_served = kind == "other" and any(glob_matches(glob, tool) for glob in policy["server_tools"])
    is_granted = stated == "allow" or is_served

    def refuse(why: str, allow_with: dict[str, Any] | None = None) -> Refusal:
        return Refusal(tool, target, why, frontmatter_line(policy, allow_with) if allow_with else None)

    if stated == "deny":
        return refuse("this task denies the tool", {"tools": {tool: "allow"}})
    if kind == "never":
        return refuse("the tool is never available in a scheduled run")
    if kind == "question" and policy["questions"]:
        return refuse("to ask, end your answer with a line that starts with QUESTION:")
    if kind == "question":
        return refuse("nobody is there to answer", {"questions": True})
    if kind in ("command", "write") and not targets:
        return refuse("its arguments could not be understood")
    here = os.path.join(policy["cwd"], cwd or "")
    if kind == "command":
        workdir = (
            arguments.get("workdir") or arguments.get("dir_path") if isinstance(arguments, dict) else None
        )
        fault = _command_fault(policy, targets[0], os.path.join(here, workdir or ""), is_granted)
    elif kind in ("read", "write"):
        faults = (_path_fault(policy, path, here, kind == "write", is_granted) for path in targets or ["."])
        fault = next(filter(None, faults), None)
    elif kind != "harmless" and not is_granted and not is_broad(policy):
        fault = f"the {policy['preset']} preset does not include it", {"tools": {tool: "allow"}}
    else:
        fault = None
    return refuse(*fault) if fault else None


def _stated(policy: Policy, *names: str) -> str | None:
    rules = reversed(policy["tools"].items())
    return next((action for glob, action in rules if any(glob_matches(glob, name) for name in names)), None)


_Fault = tuple[str, dict[str, Any] | None] | None


def _command_fault(policy: Policy, text: str, cwd: str, is_granted: bool) -> _Fault:
    line = Line(text)
    if pattern := find_denied(line, policy["deny_commands"]):
        return f"`{pattern}` is a denied command", {"deny_commands": [f"!{pattern}"]}
    spoken = [" ".join(words) for words in line.commands]
    if (
        is_granted
        or is_broad(policy)
        or (spoken and all(_granted(policy, "command", each) for each in spoken))
    ):
        return None
    if not line.is_plain or not spoken:
        why = "only one plain command may run, with no pipe, chain, redirect, variable or substitution"
        return why, {"preset": "workspace"}
    allowed = (" ".join(pattern.split()) for pattern in policy["allow_commands"])
    if any(glob_matches(pattern, each) for pattern in allowed for each in (spoken[0], text.strip())):
        return None
    may_read = policy["reads_by_command"] and _stated(policy, *KIND_NAMES["read"]) != "deny"
    if paths := git_history_paths(line) or (paths_read(line) if may_read else None):
        return next(filter(None, (_path_fault(policy, path, cwd, False, False) for path in paths)), None)
    advice = f"; to read, use plain {', '.join(READERS)}, with wildcards quoted" * may_read
    why = f"the {policy['preset']} preset does not allow this command{advice}"
    return why, {"allow_commands": [spoken[0]]}


def _path_fault(policy: Policy, written: str, cwd: str, writes: bool, is_granted: bool) -> _Fault:
    path = _resolve(written, cwd)
    relative = os.path.relpath(path, policy["cwd"])
    if (
        writes
        and policy["preset"] == "read_only"
        and not is_granted
        and not _granted(policy, "write", relative)
    ):
        return "the read_only preset changes nothing", {"preset": "edit"}
    # A hook or a setting there is a command, which `git status` would then run.
    if writes and not is_broad(policy) and ".git" in relative.lower().split(os.sep):
        return "git's own files may not be changed", {"preset": "workspace"}
    if writes and not is_broad(policy) and _AGENT_SETTINGS.search(relative.replace(os.sep, "/")):
        return "an agent's own settings may not be changed", {"preset": "workspace"}
    if _may_reach(policy, path, writes):
        return None
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    return "it is outside the task's directories", {"allow_dirs": [folder]}


def _may_reach(policy: Policy, path: str, writes: bool) -> bool:
    folders = policy["dirs"] if writes else [*policy["dirs"], *policy["readable"]]
    is_inside = any(path == folder or path.startswith(os.path.join(folder, "")) for folder in folders)
    return (
        is_inside
        or policy["preset"] == "full"
        or _granted(policy, "outside", path + os.sep * os.path.isdir(path))
    )


def _resolve(path: str, cwd: str) -> str:
    return os.path.realpath(os.path.join(cwd, os.path.expanduser(path)))


def is_broad(policy: Policy) -> bool:
    return policy["preset"] in ("workspace", "full")


def _granted(policy: Policy, subject: str, text: str) -> bool:
    matches = [
        allowed for what, glob, allowed in policy["grants"] if what == subject and glob_matches(glob, text)
    ]
    return matches[-1:] == [True]


def _targets(arguments: Any, fields: list[str]) -> Iterator[str]:
    values = [arguments.get(field) for field in fields] if isinstance(arguments, dict) else [arguments]
    for value in values if fields else ():
        yield from (
            each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str) and each
        )


def frontmatter_line(policy: Policy, change: dict[str, Any]) -> str:
    """The task's whole `permissions` with the change, so that pasting it drops no other rule."""
    rules: dict[str, Any] = {"preset": policy["preset"], **policy["written"]}
    for key, value in change.items():
        if isinstance(value, list):
            value = [*rules.get(key, ()), *value]
        elif isinstance(value, dict):  # the last match wins
            value = {name: each for name, each in rules.get(key, {}).items() if name not in value} | value
        rules[key] = value
    preset = rules.pop("preset")
    rest = "".join(f", {key}: {json.dumps(value, ensure_ascii=False)}" for key, value in rules.items())
    return f"permissions: {{preset: {preset}{rest}}}" if rest else f"permissions: {preset}"
