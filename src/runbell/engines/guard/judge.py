"""May this tool call go ahead? `policy.py` builds the policy, which reaches the hook as JSON."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from runbell.engines.guard import consent
from runbell.engines.guard.commands import EXACTLY, EXCEPT, each_denied, glob_matches, tidy
from runbell.engines.guard.paths import at_home, is_through_proc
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
_AGENT_SETTINGS = (
    r"(?i)(^|/)((\.claude|\.gemini|\.qwen|\.github/copilot)/settings[^/]*"
    r"|\.(codex|vibe)/(config\.toml|hooks\.(json|toml))"
    r"|(\.|\.github/)(mcp|lsp)\.json|opencode\.jsonc?|\.opencode/((plugin|tool)s?/.*|package\.json)"
    r"|\.(claude|codex|gemini|github)/(agents|extensions|hooks)/.*|\.claude/(skills|commands)/.*"
    r"|\.env)$"  # Gemini CLI loads it, and a variable such as BASH_ENV names a script
)
_PATCHED_FILE = r"(?m)^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S|.)"
# A file's stream, such as `a::$DATA`, and `a.`, which both mean `a`.
_ANOTHER_NAME = r"(?<=..):|[. ](\\|$)"
# Longer text is not shown whole, and is more than YAML takes as a key.
_LONGEST_GRANT = 1000


class Policy(TypedDict):
    preset: str
    cwd: str
    home: NotRequired[str]  # the agent's, where the judge runs with another
    dirs: list[str]  # where file tools may go
    readable: list[str]  # where they may also read: the engine's skills and its overflow of tool output
    allow_commands: list[str]
    deny_commands: list[str]  # in effect, defaults included
    tools: dict[str, str]  # lower-case glob -> allow or deny; the last match wins
    toolbox: dict[str, tuple[Kind, list[str]]]  # tool -> its kind, and its arguments that name a target
    grants: list[tuple[str, str, bool]]  # (command, write or outside; glob; allowed); the last match wins
    server_tools: list[str]  # globs for the tools of the MCP servers that the task names
    files: NotRequired[list[tuple[str, str]]]  # (read or edit; path): single paths that `tools` allows
    offers_outside_files: NotRequired[bool]  # whether the engine would honour one outside `dirs`
    reads_by_command: bool
    questions: bool
    consent: NotRequired[consent.Consent]  # only with `ask_commands`
    written: dict[str, Any]  # the rules that the task states
    protocol: str  # how the hook answers; see `hook.py`
    journal: str  # refusals are appended here


class Refusal(NamedTuple):
    tool: str
    target: str
    why: str
    allow_with: str | None = None

    @property
    def is_denial(self) -> bool:
        return self.why != consent.WAIT


# Why a call is refused, and the rules to add that might allow just that call.
_Fault = tuple[str, dict[str, Any] | None] | None


def judge(policy: Policy, tool: str, arguments: Any, cwd: str | None = None) -> Refusal | None:
    kind, fields = policy["toolbox"].get(tool, ("other", []))
    targets = list(_targets(arguments, fields))
    if kind == "patch":
        kind, targets = "write", [path for patch in targets for path in re.findall(_PATCHED_FILE, patch)]
    here = os.path.join(policy["cwd"], cwd or "")
    if kind == "command" and isinstance(arguments, dict):
        here = os.path.join(here, arguments.get("workdir") or arguments.get("dir_path") or "")
    if not (fault := _fault(policy, tool, kind, targets, here)):
        return None
    why, grant = fault
    return Refusal(tool, " ".join(targets), why, frontmatter_line(policy, grant) if grant else None)


def _fault(policy: Policy, tool: str, kind: Kind, targets: list[str], cwd: str) -> _Fault:
    if (asking := policy.get("consent")) and consent.has_asked(asking):
        consent.ask(asking)
        return consent.WAIT, None
    stated = _stated(policy, tool.lower(), *KIND_NAMES.get(kind, ()))
    is_served = kind == "other" and any(glob_matches(glob, tool) for glob in policy["server_tools"])
    is_granted = stated == "allow" or is_served
    # Only where the tool is all that was refused, and its name stands for no other.
    is_alone = kind == "other" and not any(tool.lower() in names for names in KIND_NAMES.values())
    whole_tool = (
        {"tools": {tool: "allow"}} if is_alone and re.fullmatch(r"(?a)\w[\w.-]{,200}", tool) else None
    )
    if stated == "deny":
        return "this task denies the tool", whole_tool
    if kind == "never":
        return "the tool is never available in a scheduled run", None
    if kind == "question" and policy["questions"]:
        return "to ask, end your answer with a line that starts with QUESTION:", None
    if kind == "question":
        return "nobody is there to answer", {"questions": True}
    if kind in ("command", "write") and not targets:
        return "its arguments could not be understood", None
    if kind == "command":
        return _command_fault(policy, tool, targets[0].strip(" \n"), cwd, is_granted)
    if kind in ("read", "write"):
        written = [_absolute(policy, path, cwd) for path in targets or ["."]]
        if policy["preset"] != "full" and any(map(is_through_proc, written)):
            return "a path through /proc may lead outside the task's directories", None
        paths = dict.fromkeys(map(os.path.realpath, written))
        faults = [
            fault for path in paths if (fault := _path_fault(policy, path, kind == "write", is_granted))
        ]
        return (faults[0][0], None) if faults[1:] else next(iter(faults), None)
    if kind != "harmless" and not is_granted and not is_broad(policy):
        return f"the {policy['preset']} preset does not include it", whole_tool
    return None


def _stated(policy: Policy, *names: str) -> str | None:
    rules = reversed(policy["tools"].items())
    return next((action for glob, action in rules if any(glob_matches(glob, name) for name in names)), None)


def _command_fault(policy: Policy, tool: str, text: str, cwd: str, is_granted: bool) -> _Fault:
    line, patterns = _as_run(tool, text), policy["deny_commands"]
    # The same text means something else in another place.
    is_here = os.path.realpath(cwd) == os.path.realpath(policy["cwd"])
    while is_here and EXCEPT + text in patterns:
        patterns = patterns[patterns.index(EXCEPT + text) + 1 :]
    denied = list(each_denied(line, patterns))
    if not _is_bash(tool):  # two readings find most commands twice
        denied = list(dict.fromkeys(denied))
    if not denied and (asking := policy.get("consent")):
        shown = text if is_here else f"cd {shlex.quote(os.path.realpath(cwd))} && {text}"
        if any(each_denied(line, asking["patterns"])):
            return _unless_allowed(asking, shown)
    is_allowed = (
        is_granted
        or is_broad(policy)
        or (is_here and EXACTLY + text in map(tidy, policy["allow_commands"]))
        or (line.commands and all(_granted(policy, "command", " ".join(each)) for each in line.commands))
    )
    why = None if is_allowed else _why_not_looking(policy, tool, text, cwd)
    grant = {"allow_commands": [EXACTLY + text]} if why else {}
    if denied:
        why, grant = f"`{denied[0]}` is a denied command", grant | {"deny_commands": [EXCEPT + text]}
    return (why, grant if is_here and can_be_shown(text) and not denied[1:] else None) if why else None


def _is_bash(tool: str) -> bool:
    return sys.platform != "win32" and tool.lower() != "powershell"


def _as_run(tool: str, text: str) -> Line:
    """With the commands that any shell which may get the line would find in it."""
    line = Line("" if tool.lower() == "powershell" else text)
    if not _is_bash(tool):
        from runbell.engines.guard.windows_shells import commands_in

        line.commands += commands_in(text)
    return line


def _unless_allowed(asking: consent.Consent, line: str) -> _Fault:
    if consent.use_up(asking, line):
        return None
    if line in asking["refused"]:
        return "the person has refused that command. Go on without it", None
    if not can_be_shown(line):
        return (
            f"a person must read it first, so give it as one line, up to {_LONGEST_GRANT} characters",
            None,
        )
    consent.ask(asking, line)
    return consent.WAIT, None


def _why_not_looking(policy: Policy, tool: str, text: str, cwd: str) -> str | None:
    # Here, since `hook.py` starts afresh for each call and most calls need neither.
    from runbell.engines.guard.looking import Looking
    from runbell.engines.guard.plain_shell import NotAllowed

    globs = [each for each in map(tidy, policy["allow_commands"]) if not each.startswith(EXACTLY)]
    looking = Looking(
        allow_commands=globs,
        may_reach=lambda path: _may_reach(policy, path, writes=False),
        may_read_files=policy["reads_by_command"] and _stated(policy, *KIND_NAMES["read"]) != "deny",
        bare_repositories=policy["dirs"] if policy["preset"] == "read_only" else [],
        is_bash=_is_bash(tool),
        home=policy.get("home", "~"),
    )
    try:
        looking.check(text, cwd)
    except NotAllowed as error:
        also = f". The task also allows: {', '.join(policy['allow_commands'])}"
        return f"under the {policy['preset']} preset, {error}{also if policy['allow_commands'] else ''}"
    return None


def _path_fault(policy: Policy, path: str, writes: bool, is_granted: bool) -> _Fault:
    if sys.platform == "win32" and policy["preset"] != "full" and re.search(_ANOTHER_NAME, path):
        return "Windows takes that for another file's name. Leave out any `:`, and a last dot or space", None
    is_on_same_drive = os.path.splitdrive(path)[0].lower() == os.path.splitdrive(policy["cwd"])[0].lower()
    relative = os.path.relpath(path, policy["cwd"]) if is_on_same_drive else path
    # A hook or a setting there is a command, which `git status` would then run.
    if writes and not is_broad(policy) and ".git" in relative.lower().split(os.sep):
        return "git's own files may not be changed", None
    if writes and not is_broad(policy) and re.search(_AGENT_SETTINGS, relative.replace(os.sep, "/")):
        return "an agent's own settings may not be changed", None
    is_in_reach = _may_reach(policy, path, writes)
    may_write = is_granted or _granted(policy, "write", relative) or _is_named(policy, path, writes)
    if writes and policy["preset"] == "read_only" and not may_write:
        why = "the read_only preset changes nothing. Put what you would write in your answer"
    elif not is_in_reach:
        why = "it is outside the task's directories"
    else:
        return None
    # Relative where it can be, as each run may have a worktree of its own.
    name = path if relative.split(os.sep)[0] == os.pardir else os.path.join(os.curdir, relative)
    is_one_file = not os.path.isdir(path) and can_be_shown(name)
    can_grant = is_one_file and (is_in_reach or policy.get("offers_outside_files", True))
    return why, {"tools": {f"{'edit' if writes else 'read'} {EXACTLY}{name}": "allow"}} if can_grant else None


def can_be_shown(text: str) -> bool:
    """Whole and on one line, so that a person sees what is granted."""
    return 0 < len(text) <= _LONGEST_GRANT and text.isprintable()


def _may_reach(policy: Policy, path: str, writes: bool) -> bool:
    folders = policy["dirs"] if writes else [*policy["dirs"], *policy["readable"]]
    is_inside = any(path == folder or path.startswith(os.path.join(folder, "")) for folder in folders)
    return (
        is_inside
        or policy["preset"] == "full"
        or _is_named(policy, path, writes)
        or _granted(policy, "outside", os.path.join(path, "") if os.path.isdir(path) else path)
    )


def _is_named(policy: Policy, path: str, writes: bool) -> bool:
    """A file that may be changed may be read, since agents read one before they change it."""
    named = (name for kind, name in policy.get("files", ()) if kind == "edit" or not writes)
    paths = (os.path.realpath(_absolute(policy, name, policy["cwd"])) for name in named)
    return path in paths and not os.path.isdir(path)


def _absolute(policy: Policy, path: str, cwd: str) -> str:
    return os.path.join(cwd, at_home(path, policy.get("home", "~")))


def is_broad(policy: Policy) -> bool:
    return policy["preset"] in ("confined", "workspace", "full")


def _granted(policy: Policy, subject: str, text: str) -> bool:
    matches = [
        allowed for what, glob, allowed in policy["grants"] if what == subject and glob_matches(glob, text)
    ]
    return matches[-1:] == [True]


def _targets(arguments: Any, fields: list[str]) -> Iterator[str]:
    values = [arguments.get(field) for field in fields] if isinstance(arguments, dict) else [arguments]
    for value in values if fields else ():
        for each in value if isinstance(value, list) else [value]:
            target = each.get("path") if isinstance(each, dict) else each
            if isinstance(target, str) and target:
                yield target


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
    # JSON leaves some characters as they are that YAML takes for a line's end, or that a terminal obeys.
    rest = "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in rest)
    return f"permissions: {{preset: {preset}{rest}}}" if rest else f"permissions: {preset}"
