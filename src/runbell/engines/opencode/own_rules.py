"""`opencode_permission`. OpenCode itself enforces its denies; its allows must also get past the guard."""

from collections.abc import Iterator

from runbell.base.home import expand_path
from runbell.engines.guard.commands import glob_matches
from runbell.task.model import Task

Rules = list[tuple[str, dict[str, str]]]

# OpenCode would ask before reading these, and nobody is there to say no.
_SECRET_FILES = ("read", {"*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"})
_GUARD_SUBJECTS = {"bash": "command", "edit": "write", "external_directory": "outside"}


def own_rules(task: Task) -> Rules:
    """In order, each as patterns, with `ask` as the refusal that it amounts to."""
    stated = task.opencode_permission or {}
    rules = [_SECRET_FILES]
    for name, rule in ({"*": stated} if isinstance(stated, str) else stated).items():
        patterns = {"*": rule} if isinstance(rule, str) else rule
        rules.append(
            (name, {glob: "allow" if action == "allow" else "deny" for glob, action in patterns.items()})
        )
    return rules


def grants(rules: Rules) -> Iterator[tuple[str, str, bool]]:
    for name, patterns in rules:
        for subject in (subject for key, subject in _GUARD_SUBJECTS.items() if glob_matches(name, key)):
            for glob, action in patterns.items():
                yield subject, str(expand_path(glob)) if glob[:1] in "~$" else glob, action == "allow"


def allowed_tools(rules: Rules) -> list[str]:
    """Commands and edits are left to `grants`, which knows their patterns."""
    return [name for name, patterns in rules if name not in _GUARD_SUBJECTS and "allow" in patterns.values()]
