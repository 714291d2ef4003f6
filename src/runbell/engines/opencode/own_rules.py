"""`opencode_permission`. OpenCode itself enforces its denies; its allows must also get past the guard."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from runbell.base.home import expand_path
from runbell.engines.guard.commands import glob_matches
from runbell.engines.protocol import Request
from runbell.task.model import Task

Rules = list[tuple[str, dict[str, str]]]

# OpenCode would ask before reading these, and nobody is there to say no.
_SECRET_FILES = ("read", {"*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"})
_GUARD_SUBJECTS = {"bash": "command", "edit": "write", "external_directory": "outside"}
# Text that stands for itself alone, both in a pattern and in a shell.
_LITERAL = re.compile(r"[\w ./=:@,+%-]+")


def own_rules(task: Task) -> Rules:
    """In order, each as patterns, with `ask` as the refusal that it amounts to."""
    rules = [_SECRET_FILES]
    for name, rule in _as_table(task.opencode_permission or {}).items():
        patterns = _as_table(rule).items()
        rules.append((name, {glob: "allow" if action == "allow" else "deny" for glob, action in patterns}))
    return rules


def _as_table(stated: Any) -> dict[str, Any]:
    return {"*": stated} if isinstance(stated, str) else dict(stated)


def line_allowing(request: Request, tool: str, arguments: Any, worktree: str) -> str | None:
    """The task's whole `opencode_permission`, with this one command or file allowed too."""
    name = "edit" if tool == "write" else tool
    if arguments and name == "bash":
        literal = arguments["command"].strip()
    elif arguments and name in ("read", "edit"):
        path = os.path.normpath(request.cwd / arguments["filePath"])
        # Further out, the refusal may be `external_directory`'s, which knows only whole folders.
        literal = os.path.relpath(path, worktree) if path.startswith(os.path.join(request.cwd, "")) else ""
    else:
        return None
    rules = _as_table(request.task.opencode_permission or {})
    is_overruled = name in rules and [each for each in rules if glob_matches(each, name)][-1] != name
    if is_overruled or not _LITERAL.fullmatch(literal):
        return None
    others = {glob: action for glob, action in _as_table(rules.get(name, {})).items() if glob != literal}
    rules[name] = others | {literal: "allow"}
    return f"opencode_permission: {json.dumps(rules, ensure_ascii=False)}"


def grants(rules: Rules) -> Iterator[tuple[str, str, bool]]:
    for name, patterns in rules:
        for subject in (subject for key, subject in _GUARD_SUBJECTS.items() if glob_matches(name, key)):
            for glob, action in patterns.items():
                yield subject, str(expand_path(glob)) if glob[:1] in "~$" else glob, action == "allow"


def allowed_tools(rules: Rules) -> list[str]:
    """Commands and edits are left to `grants`, which knows their patterns."""
    return [name for name, patterns in rules if name not in _GUARD_SUBJECTS and "allow" in patterns.values()]
