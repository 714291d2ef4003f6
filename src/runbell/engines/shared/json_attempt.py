"""The attempt of an agent that prints one JSON object a line, and puts its tool calls before the guard."""

import json
import re
import time
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Began, Denial, Denied, Event, Tool, Verdict, excerpt
from runbell.engines.guard.policy import Guard, is_refusal
from runbell.engines.protocol import Attempt, Command, Request, Stream
from runbell.engines.shared import verdicts
from runbell.engines.shared.limits import SHORT_WAIT_SECONDS, limited

# A longer line is dropped, so that an agent cannot fill the supervisor's memory.
MAX_LINE_BYTES = 32 * 1024 * 1024
_WAIT_AFTER_WORK_SECONDS = 300
# An agent that has asked is told to end its turn, which leaves its session whole. One that goes on is ended.
_MOST_CALLS_AFTER_ASKING = 8
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_HALF_CHARACTER = re.compile(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")


class JsonAttempt(Attempt):
    def __init__(self, command: Command, request: Request, guard: Guard) -> None:
        self.command = command
        self.request = request
        self.guard = guard
        self.complaints = ""  # the end of what it printed besides JSON
        self.failure: Verdict | None = None
        self.turns = 0
        self._partial: dict[Stream, bytes] = {"stdout": b"", "stderr": b""}

    def feed(self, stream: Stream, data: bytes) -> Iterable[Event]:
        *lines, rest = (self._partial[stream] + (data or b"\n")).split(b"\n")
        self._partial[stream] = rest if len(rest) < MAX_LINE_BYTES else b""
        for line in (line.decode(errors="replace").strip() for line in lines):
            if stream == "stdout" and (record := as_record(line)) is not None:
                yield from self.read_record(record)
            elif text := without_colour(line):
                self.complaints = f"{self.complaints}\n{text}".strip()[-2000:]
                self.read_text(text)
        yield from self.guard.refusals()
        if len(self.guard.calls_since_asking()) > _MOST_CALLS_AFTER_ASKING:
            self.give_up(Verdict(Status.FAILED, Reason.QUESTION))

    @abstractmethod
    def read_record(self, record: dict[str, Any]) -> Iterable[Event]: ...

    def read_text(self, line: str) -> None:
        """A line of standard error, or one of standard output that is no JSON."""

    def give_up(self, verdict: Verdict) -> None:
        self.guard.close()
        if not self.hopeless:
            self.failure, self.hopeless = verdict, True

    def require_guard(self, title: str) -> None:
        """For an agent that calls the guard only once it has the prompt."""
        if not self.guard.has_answered:
            self.unguarded = True
            self.give_up(verdicts.no_hooks(title))

    def watch_limit(
        self,
        title: str,
        detail: str,
        *,
        tries: int,
        wait: float | None,
        has_worked: bool,
        is_own: bool = False,
    ) -> None:
        """The agent is retrying at a usage limit. Work that has begun is worth a short wait."""
        if (wait or 0) > (_WAIT_AFTER_WORK_SECONDS if has_worked else SHORT_WAIT_SECONDS) or (
            tries > 1 and not has_worked
        ):
            resets_at = time.time() + wait if wait and wait > SHORT_WAIT_SECONDS else None
            self.give_up(limited(f"{title} is at a usage limit: {detail}", resets_at, is_own=is_own))

    def refuse_tools(self) -> None:
        self.guard.close()

    def count_turn(self) -> None:
        """The model has begun a reply that calls tools."""
        self.turns += 1
        if (limit := self.request.task.max_turns) and self.turns > limit:
            error = f"Stopped after {limit} {'turn' if limit == 1 else 'turns'} of tool calls."
            self.give_up(Verdict(Status.FAILED, Reason.TURNS, f"{error} Raise `max_turns` to allow more."))

    def call_began(self, tool: str, arguments: object) -> Began:
        return Began(tool, self.guard.target_of(tool, arguments))

    def call_ended(
        self, tool: str, arguments: object, output: str, *, ok: bool, refused_by_agent: bool = False
    ) -> Iterable[Event]:
        yield from self.guard.refusals()
        if not ok and is_refusal(output):
            return
        target = self.guard.target_of(tool, arguments)
        if refused_by_agent:
            yield Denied(Denial(tool, target))
        else:
            yield Tool(tool, target, ok, excerpt(output))

    def crash(self, title: str, exit_code: int | None) -> Verdict:
        ending = f"exited with code {exit_code}" if exit_code else "stopped before it had answered"
        return Verdict(Status.FAILED, Reason.ERROR, f"{title} {ending}. {self.complaints}".strip())


def without_colour(text: str) -> str:
    return _COLOUR_CODE.sub("", text)


def as_record(line: str) -> dict[str, Any] | None:
    try:
        # An agent that cuts its text between the halves of a character prints one that cannot be stored.
        record = json.loads(_HALF_CHARACTER.sub(lambda match: match[1] or "?", line))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None
