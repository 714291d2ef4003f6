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


class Dialect(ABC):
    """One agent's wire format and tool names. Each is `DIALECT` in `agents/NAME.py`."""

    model: str  # the scripted model, as a task names it

    @abstractmethod
    def point_at(self, url: str, home: Path) -> dict[str, str]:
        """Set the throwaway `home` up, and return the variables that send the agent to `url` alone."""

    @abstractmethod
    def call_for(self, step: Action) -> Call: ...

    @abstractmethod
    def reply(self, path: str, request: Any, step: Say | Call) -> tuple[str, bytes]:
        """The content type and the body."""

    def is_turn(self, path: str, request: Any) -> bool:
        """False for side requests, such as for a title, which use up no step."""
        return isinstance(request, dict) and bool(request.get("tools"))

    def side_reply(self, path: str, request: Any) -> tuple[str, bytes]:
        return self.reply(path, request, Say("Scripted"))

    def error_body(self, failure: Fail) -> Any:
        return {"error": {"message": failure.message}}
