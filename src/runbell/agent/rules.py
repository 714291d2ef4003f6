"""The shared guard, applied to this agent's tools: which are offered, and whether a call may go ahead."""

import os
from pathlib import Path
from typing import Any

from runbell.engines.builtin.toolbox import DESTRUCTIVE, SEARCH, TOOLBOX
from runbell.engines.guard.commands import glob_matches
from runbell.engines.guard.judge import KIND_NAMES, Policy, Refusal, frontmatter_line, is_broad, judge

# A file in Scheduled-Tasks would be a task, with rules of its own.
PROTECTED = (".git", ".obsidian", "Scheduled-Tasks")
PRIVATE_ADDRESSES = "fetch_private"


class Refused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Rules:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.cwd = Path(policy["cwd"])

    @property
    def may_fetch_private(self) -> bool:
        """No glob and no preset grants this."""
        return self._policy["tools"].get(PRIVATE_ADDRESSES) == "allow"

    def allow_with(self, tool: str) -> str:
        return frontmatter_line(self._policy, {"tools": {tool: "allow"}})

    def path(self, written: str) -> Path:
        """As the guard reads it."""
        return self.cwd / os.path.expanduser(written)

    def offers(self, tool: str) -> bool:
        if tool == "run_shell_command":
            return self._stated(tool) != "deny"
        paths = [".", *(path for _, path in self._policy.get("files", ()))]
        return any(not self.refusal(tool, {"path": path}) for path in paths)

    def refusal(self, tool: str, arguments: dict[str, Any]) -> Refusal | None:
        stated, (kind, fields) = self._stated(tool), TOOLBOX.get(tool, ("other", []))
        targets = [str(arguments[field]) for field in fields if arguments.get(field)]
        if tool in DESTRUCTIVE and not stated and not is_broad(self._policy):
            why = f"the {self._policy['preset']} preset does not include it"
            return Refusal(tool, " ".join(targets), why)
        policy = self._policy.copy()
        policy["tools"] = {tool.lower(): stated} if stated else {}
        if kind == "write" and (place := next(filter(self._is_protected, targets), None)):
            return Refusal(tool, place, f"{', '.join(PROTECTED)} may not be changed")
        # The guard takes a `workdir` to be where a command runs, so it sees only what the tool will use.
        refusal = judge(policy, tool, {field: arguments.get(field) for field in fields})
        # Moving a file also changes its folder, which a grant of the one path does not cover.
        return refusal._replace(allow_with=None) if refusal and tool in DESTRUCTIVE else refusal

    def check(self, tool: str, path: Path) -> None:
        """For a place that a call touches without naming it."""
        if refusal := self.refusal(tool, {"path": str(path)}):
            raise Refused(refusal)

    def may_read(self, path: Path) -> bool:
        policy = self._policy.copy()
        policy["tools"] = {}
        return not judge(policy, "read_file", {"path": str(path)})

    def _stated(self, tool: str) -> str | None:
        """To the guard `write_file` names a whole kind of tool. Here it names the one tool."""
        own = SEARCH if tool in SEARCH else (tool.lower(),)
        kinds = [name for name in KIND_NAMES.get(TOOLBOX.get(tool, ("other",))[0], ()) if name not in TOOLBOX]
        for glob, action in reversed(self._policy["tools"].items()):
            # Allowing edits does not allow deleting.
            names = own if tool in DESTRUCTIVE and action == "allow" else (*own, *kinds)
            if any(glob_matches(glob, name) for name in names):
                return action
        return None

    def _is_protected(self, written: str) -> bool:
        path = self.path(written)
        spellings = (os.path.relpath(each, self.cwd) for each in (path, os.path.realpath(path)))
        return any(name.lower() in each.lower().split(os.sep) for each in spellings for name in PROTECTED)
