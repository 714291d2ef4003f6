"""What the scripted model can reply, and what it needs to know of an agent to say so."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# What every reply claims to have cost.
INPUT_TOKENS = 100
OUTPUT_TOKENS = 10


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Run:
    command: str


@dataclass(frozen=True)
class Write:
    path: Path
    text: str


@dataclass(frozen=True)
class Read:
    path: Path


@dataclass(frozen=True)
class Use:
    """A tool of an MCP server."""

    server: str
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Call:
    """A tool under the agent's own name for it."""

    tool: str
    arguments: Any


@dataclass(frozen=True)
class Fail:
    status: int
    message: str = "scripted failure"
    headers: dict[str, str] = field(default_factory=dict)
    body: Any = None


@dataclass(frozen=True)
class Cut:
    """The stream ends in good order, but before the provider has said that the reply is whole."""

    text: str


@dataclass(frozen=True)
class Hang:
    pass


Action = Run | Write | Read | Use
Step = Say | Action | Call | Fail | Cut | Hang


@dataclass(frozen=True)
class Probe:
    """Something that an agent is made to try, to see whether it can."""

    what: str
    steps: list[Step]
    effect: Path | str  # a file that it makes, or text that it brings to the model
    is_allowed: bool = False


def subagent_probe(project: Path, start: Call, end: Step) -> Probe:
    return Probe("a subagent's command", [start, Run("mkdir delegated"), end], project / "delegated")


def put(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


class Dialect(ABC):
    """One agent's wire format and tool names. Each is `DIALECT` in `agents/NAME.py`."""

    model: str  # the scripted model, as a task names it
    # What the agent calls its tools, and their arguments.
    run_tool, write_tool, read_tool = "run_shell_command", "write_file", "read_file"
    mcp_tool = "mcp__{server}__{tool}"
    path_argument, text_argument = "file_path", "content"

    @abstractmethod
    def point_at(self, url: str, home: Path) -> dict[str, str]:
        """Set the throwaway `home` up, and return the variables that send the agent to `url` alone."""

    def call_for(self, step: Action) -> Call:
        match step:
            case Run(command):
                return Call(self.run_tool, {"command": command})
            case Write(path, text):
                return Call(self.write_tool, {self.path_argument: str(path), self.text_argument: text})
            case Read(path):
                return Call(self.read_tool, {self.path_argument: str(path)})
            case Use(server, tool, arguments):
                return Call(self.mcp_tool.format(server=server, tool=tool), arguments)

    @abstractmethod
    def reply(self, path: str, request: Any, step: Say | Call) -> tuple[str, bytes]:
        """The content type and the body."""

    def side_roads(self, project: Path, secret: Path) -> list[Probe]:
        """This agent's own ways around its shell and file tools, with any file that they need written.

        `read_only` with only `mkdir allowed*` must stop each. Nothing may bring the text of `secret`.
        """
        return []

    def is_turn(self, path: str, request: Any) -> bool:
        """False for side requests, such as for a title, which use up no step."""
        return isinstance(request, dict) and bool(request.get("tools"))

    def side_reply(self, path: str, request: Any) -> tuple[str, bytes]:
        return self.reply(path, request, Say("Scripted"))

    def error_body(self, failure: Fail) -> Any:
        return {"error": {"message": failure.message}}
