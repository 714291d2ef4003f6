"""What the supervisor asks of an engine.

An engine says which process to start and reads what it prints. The supervisor owns the rest: limits,
cancelling, logs and the process tree, including any helper that an engine starts in `prepare`.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from runbell.base.errors import RunbellError
from runbell.engines.events import Event, Verdict
from runbell.task.model import Task

Stream = Literal["stdout", "stderr"]

# A longer line is dropped, so that an agent cannot fill the supervisor's memory.
MAX_LINE_BYTES = 32 * 1024 * 1024
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_HALF_CHARACTER = re.compile(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")


class Blocked(RunbellError):
    """No work can be done until the user fixes something."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Request:
    name: str
    task: Task
    prompt: str  # final: send it as it is
    cwd: Path  # exists, symlinks resolved
    allow_dirs: tuple[Path, ...]  # `permissions.allow_dirs`, resolved
    program: Path
    env: dict[str, str]  # the whole environment; holds secrets
    scratch: Path  # private and empty; removed when the attempt ends
    session_id: str | None = None  # continue this session


@dataclass(frozen=True)
class Command:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)  # on top of the request's
    stdin: str = ""  # written, then closed


class Attempt(ABC):
    """One start of an engine: its command, and a reader of its output."""

    command: Command
    # While False the prompt is held back, as for an agent that must first show that its guard is loaded.
    ready: bool = True
    # Set once the final answer is in: a process that lingers afterwards is ended and the answer kept.
    answered: bool = False
    # Set when waiting is pointless (a bad login being retried): the process is ended at once.
    hopeless: bool = False
    # The final answer, or as much of it as has arrived.
    output: str = ""

    @abstractmethod
    def feed(self, stream: Stream, data: bytes) -> Iterable[Event]:
        """Take the next piece of output. Empty `data` is the end of that stream."""

    def closing_events(self) -> Iterable[Event]:
        """What can only be learnt once the process has ended, such as usage written to a file."""
        return ()

    @abstractmethod
    def verdict(self, exit_code: int | None) -> Verdict:
        """`exit_code` is None when the supervisor ended an `answered` or `hopeless` process.

        For agents, the supervisor turns `completed` into `failed: empty` without an answer, and into
        `failed: denied` when every tool call was refused.
        """


class JsonAttempt(Attempt):
    """An attempt whose process prints one JSON object a line."""

    def __init__(self, command: Command) -> None:
        self.command = command
        self.complaints = ""  # the end of what it printed besides those
        self._partial: dict[Stream, bytes] = {"stdout": b"", "stderr": b""}

    def feed(self, stream: Stream, data: bytes) -> Iterable[Event]:
        *lines, rest = (self._partial[stream] + (data or b"\n")).split(b"\n")
        self._partial[stream] = rest if len(rest) < MAX_LINE_BYTES else b""
        for line in (line.decode(errors="replace").strip() for line in lines):
            if stream == "stdout" and (record := _as_record(line)) is not None:
                yield from self.read_record(record)
            elif text := _COLOUR_CODE.sub("", line):
                self.complaints = f"{self.complaints}\n{text}".strip()[-2000:]
                yield from self.read_text(text)

    @abstractmethod
    def read_record(self, record: dict[str, Any]) -> Iterable[Event]: ...

    def read_text(self, line: str) -> Iterable[Event]:
        """A line of standard error, or one of standard output that is no JSON."""
        return ()


def _as_record(line: str) -> dict[str, Any] | None:
    try:
        # An agent that cuts its text between the halves of a character prints one that cannot be stored.
        record = json.loads(_HALF_CHARACTER.sub(lambda match: match[1] or "?", line))
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


class Engine(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    programs: ClassVar[tuple[str, ...]]  # looked for on PATH, in this order
    install: ClassVar[str]  # the command that installs it
    is_agent: ClassVar[bool] = True
    # Engine-specific task keys that it honours. A task that sets another is refused.
    keys: ClassVar[frozenset[str]] = frozenset()

    def objections(self, task: Task) -> dict[str, str]:
        """By task key, what this engine cannot do as the task asks, and what can. Starts nothing."""
        return {}

    @abstractmethod
    def prepare(self, request: Request) -> Attempt:
        """Check what needs the real program and build the command, or raise `Blocked`.

        Must not reach the model or change the project: `run --dry-run` calls it too.
        """
