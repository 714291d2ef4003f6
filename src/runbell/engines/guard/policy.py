"""An attempt's side of the guard: the policy for its hook, and the refusals that come back."""

import json
import shlex
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec.structs import asdict

from runbell.engines.events import Asked, Denial, Denied
from runbell.engines.guard import hook
from runbell.engines.guard.commands import denied_patterns, tidy
from runbell.engines.guard.consent import Consent
from runbell.engines.guard.judge import Kind, Policy, can_be_shown, judge
from runbell.engines.guard.windows_shells import for_powershell
from runbell.engines.protocol import Request

Toolbox = Mapping[str, tuple[Kind, list[str]]]


class Guard:
    """`argv` is the hook to give the agent. `allow_tools` are globs; the task's `tools` overrule them.

    `server_tools` is the glob for an MCP server's tools, with `{}` for its name.
    `reads_by_command` counts only on Windows; elsewhere every agent may read through commands.
    `reaches_single_files` is false for an agent that can be let out of its directory only by whole folders.
    `proxied_web_tools` fetch from inside the run. The provider runs the others, where no confinement holds.
    `judges_itself` is for an agent that calls `judge` in its own process.
    """

    def __init__(
        self,
        request: Request,
        toolbox: Toolbox,
        *,
        readable: Iterable[Path] = (),
        allow_tools: Iterable[str] = (),
        grants: Iterable[tuple[str, str, bool]] = (),
        server_tools: str = "{}_*",
        reads_by_command: bool = False,
        reaches_single_files: bool = True,
        protocol: Literal["plain", "claude", "copilot"] = "plain",
        proxied_web_tools: Collection[str] = (),
        judges_itself: bool = False,
    ) -> None:
        # Where the supervisor judges, the rules and what was refused or asked are out of the run's reach.
        self._is_judged_here = bool(request.private) and sys.platform == "linux" and not judges_itself
        folder = request.private if request.private and self._is_judged_here else request.scratch
        self._request = request
        rules = request.task.rules
        stated: dict[str, str] = {}
        for name, action in rules.tools.items():
            stated.pop(name.lower(), None)  # the last match wins, in whichever case it is written
            stated[name.lower()] = action
        usual = {glob.lower(): "allow" for glob in allow_tools}
        if rules.is_confined:
            web = (name for name, (kind, _) in toolbox.items() if kind == "network")
            usual |= {name.lower(): "deny" for name in web if name not in proxied_web_tools}
        own = request.task.opencode_permission
        # OpenCode would not apply such a rule to `cat`.
        limits_reading = isinstance(own, dict) and own.get("read", "allow") != "allow"
        self._toolbox = toolbox
        self._journal = folder / "refusals.jsonl"
        self._journal.touch()
        self._read_to = 0
        self.policy = Policy(
            preset=rules.preset,
            cwd=str(request.cwd),
            dirs=[str(folder) for folder in (request.cwd, *request.allow_dirs)],
            readable=[str(folder.resolve()) for folder in (*readable, *request.readable)],
            allow_commands=list(rules.allow_commands),
            deny_commands=denied_patterns(rules.deny_commands),
            tools={glob: action for glob, action in usual.items() if glob not in stated} | stated,
            toolbox=dict(toolbox),
            grants=list(grants),
            # Some agents turn a `-` in the name into `_`.
            server_tools=[server_tools.format(name.replace("-", "?")) for name in request.servers],
            files=rules.single_files + ([("edit", str(request.memory_file))] if request.memory_file else []),
            offers_outside_files=reaches_single_files and not rules.is_enclosed,
            reads_by_command=(reads_by_command or sys.platform != "win32") and not limits_reading,
            questions=rules.questions,
            written={key: value for key, value in asdict(rules).items() if value},
            protocol=protocol,
            journal=str(self._journal),
        )
        self._asked, self._has_told = folder / "asked", False
        if rules.ask_commands:
            self.policy["consent"] = Consent(
                patterns=list(map(tidy, rules.ask_commands)),
                allowed=list(request.allowed_commands),
                refused=list(request.refused_commands),
                asked=str(self._asked),
            )
        if self._is_judged_here:
            self.policy["home"] = str(request.user_home)
        self.path = folder / "policy.json"
        self.path.write_text(json.dumps(self.policy), encoding="utf-8")

    @cached_property
    def argv(self) -> list[str]:
        if not self._is_judged_here:
            return [sys.executable, "-I", "-S", hook.__file__, str(self.path)]
        from runbell.engines.guard.answering import answer_calls

        return answer_calls(self.path, self._request.scratch, is_enclosed=bool(self._request.wrapper))

    @property
    def shell_line(self) -> str:
        """For the system's shell. Agents let a call through when its hook fails in any way but exit 2."""
        return self.powershell_line if sys.platform == "win32" else f"{shlex.join(self.argv)} || exit 2"

    @property
    def powershell_line(self) -> str:
        """Left to itself, PowerShell exits with 1 for any failure."""
        return f"& {' '.join(map(for_powershell, self.argv))}; if ($LASTEXITCODE -ne 0) {{ exit 2 }}"

    @property
    def has_answered(self) -> bool:
        """Whether the agent has reached the guard, by the line that its tool calls take, as it started."""
        return self.path.with_name(hook.PROOF).exists()

    def permits(self, tool: str) -> bool:
        """For a tool that the provider runs, where no hook sees it."""
        return not judge(self.policy, tool, {})

    def close(self) -> None:
        """Refuse every call from now on."""
        self.path.unlink(missing_ok=True)

    def calls_since_asking(self) -> list[str]:
        """The command that waits for a person, then one entry for each later call."""
        if "consent" not in self.policy or not self._asked.is_file():
            return []
        return self._asked.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]

    def refusals(self) -> Iterator[Denied | Asked]:
        """Those since the last call. They include subagents', which most agents do not print."""
        if not self._has_told and (command := next(filter(can_be_shown, self.calls_since_asking()), None)):
            self._has_told = True
            yield Asked(command)
        with self._journal.open("rb") as journal:
            journal.seek(self._read_to)
            for line in (line for line in journal if line.endswith(b"\n")):
                self._read_to += len(line)
                refusal = json.loads(line)
                yield Denied(Denial(refusal["tool"], refusal["target"], refusal["allow_with"]))

    def target_of(self, tool: str, arguments: object) -> str:
        """The command, path or URL of a call, for showing."""
        fields = self._toolbox.get(tool, ("other", []))[1]
        if not isinstance(arguments, dict):
            return str(arguments or "")[:2000]
        named = next((str(arguments[field]) for field in fields if arguments.get(field)), None)
        return (named or json.dumps(arguments, ensure_ascii=False))[:2000]


def is_refusal(tool_error: str) -> bool:
    """Whether an agent's report of a failed call is the guard's doing, and so is in `refusals` already."""
    return hook.REFUSED in tool_error
