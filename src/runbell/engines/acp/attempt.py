"""One prompt to an agent, from the greeting to the end of its turn."""

import re
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import msgspec

from runbell.base.vocabulary import Status
from runbell.engines.acp import failures, servers
from runbell.engines.acp.known import Profile
from runbell.engines.acp.messages import (
    Ending,
    Fault,
    Notification,
    PermissionRequest,
    message,
    not_offered,
)
from runbell.engines.acp.opening import Ready, open_session, text_block
from runbell.engines.acp.turn import Endless, Turn
from runbell.engines.events import Event, Session, Verdict
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Command, Halt, Request, Stream
from runbell.engines.shared.asking import START_UP_SECONDS, Peer
from runbell.engines.shared.json_attempt import MAX_LINE_BYTES, JsonAttempt
from runbell.engines.shared.limits import limited
from runbell.engines.shared.verdicts import unreachable

_GREETING_SECONDS = 60
_PARTING_SECONDS = 5
_MOST_STRAY_LINES = 1000
_MOST_NUDGES = 20
# How long it may wait at a usage limit, by whether it has begun to work.
_LIMIT_SECONDS = {False: 20, True: 300}
_SDK_RETRY = re.compile(r"^\[log_\w+.*(?:failed with status (429)|(connection failed))")
_NUDGE = "Nobody cancelled that. It was refused by Runbell: {}. Go on without it, and end with your answer."


class AcpAttempt(JsonAttempt):
    """All of it happens as output is fed, so that a program which says nonsense can never hold it up."""

    ready = False

    def __init__(self, command: Command, request: Request, guard: Guard, profile: Profile) -> None:
        super().__init__(command, request, guard)
        self._profile, self._title = profile, profile.title
        self._servers = servers.described(request)
        self._opening = open_session(profile, request, self._servers)
        self._session: Ready | None = None
        self._turn = Turn(request, guard, self.count_turn)
        self._asked_id, self._asked = 0, ""
        self._timer: threading.Timer | None = None
        self._stream: Stream = "stdout"
        self._stray_bytes = self._stray_lines = self._retries = self._nudges = 0
        self._is_over = False

    def before_start(self) -> None:
        for server in self._servers:
            servers.check_connects(self._title, self.request, server)

    def after_start(self, child: subprocess.Popen[bytes]) -> Iterable[Event]:
        self._peer = Peer(child, self._title)
        self._ask(*next(self._opening))
        self._after(_GREETING_SECONDS, lambda: self._break_off(f"it gave no answer in {_GREETING_SECONDS} s"))
        return ()

    def send_prompt(self, stdin: IO[bytes]) -> None:
        assert self._session
        self._prompt(self._session.prompt)

    def feed(self, stream: Stream, data: bytes) -> Iterable[Event]:
        if self.hopeless or self._is_over:
            return
        self._stream = stream
        if stream == "stdout":
            self._stray_bytes += len(data)
            self._stray_lines += data.count(b"\n")
            self.answered |= not data  # nothing more can come, so it may not linger
        yield from super().feed(stream, data)
        if self._stray_bytes > MAX_LINE_BYTES or self._stray_lines > _MOST_STRAY_LINES:
            self._break_off("it goes on printing what is no message")

    def read_text(self, line: str) -> None:
        if self._stream == "stdout" and line.startswith("{") and '"jsonrpc"' in line:
            self._break_off("a message was cut short, or is no JSON")
        elif retry := _SDK_RETRY.search(line):
            self._watch_retries("rate_limited" if retry[1] else "connection", retry[2] or "HTTP 429")

    def read_record(self, record: dict[str, Any]) -> Iterable[Event]:
        if self.hopeless or self._is_over or record.get("jsonrpc") != "2.0":
            return
        self._stray_bytes = self._stray_lines = 0
        try:
            if "method" in record:
                yield from self._serve(record)
            elif record.get("id") == self._asked_id or "error" in record:
                yield from self._take_reply(record)
        except (msgspec.ValidationError, Endless) as error:
            self._break_off(str(error))
        except Halt as halt:
            self.give_up(halt.verdict)

    def closing_events(self) -> Iterable[Event]:
        self._after(None)
        yield from self._turn.end_message()
        self.output = self._turn.answer

    def verdict(self, exit_code: int | None) -> Verdict:
        if self.failure or self._is_over:
            return self.failure or Verdict(Status.COMPLETED)
        if self._asked != "initialize":
            return self.crash(self._title, exit_code)
        ending = "closed its output" if exit_code is None else f"exited with code {exit_code}"
        return failures.ended_at_once(self._profile, ending, self.complaints)

    def _ask(self, method: str, params: dict[str, Any]) -> None:
        self._asked_id, self._asked = self._asked_id + 1, method
        self._peer.send(message(id=self._asked_id, method=method, params=params))

    def _prompt(self, blocks: list[dict[str, Any]]) -> None:
        assert self._session
        self._turn.has_begun = True
        self._ask("session/prompt", {"sessionId": self._session.session_id, "prompt": blocks})

    def _take_reply(self, reply: dict[str, Any]) -> Iterator[Event]:
        if reply.get("error") is not None:
            raise Halt(
                failures.verdict_of(self._profile, self._asked, msgspec.convert(reply["error"], Fault))
            )
        if self._asked == "session/prompt":
            yield from self._end_turn(msgspec.convert(reply.get("result"), Ending))
        elif not self._session:
            try:
                self._ask(*self._opening.send(reply.get("result")))
                self._after(
                    START_UP_SECONDS, lambda: self.give_up(failures.stalled(self._title, self._asked))
                )
            except StopIteration as done:
                self._after(None)
                self._session = session = done.value
                self._turn.session_id, self.ready = session.session_id, True
                yield Session(session.session_id, session.model)

    def _end_turn(self, ending: Ending) -> Iterator[Event]:
        yield from self._turn.end(ending)
        if (why := self._turn.take_last_refusal()) and self._nudges < _MOST_NUDGES:
            # Some agents end their turn at a refusal, to hear what the person wants instead.
            self._nudges += 1
            self._prompt([text_block(_NUDGE.format(why))])
            return
        if error := self._turn.take_error():
            self.failure = failures.verdict_of(self._profile, self._asked, Fault(message=error))
        elif ending.stop_reason != "end_turn":
            self.failure = failures.stopped(self._title, ending.stop_reason)
        self._is_over = True
        self._peer.hang_up()
        self._after(_PARTING_SECONDS, lambda: setattr(self, "hopeless", True))

    def _serve(self, record: dict[str, Any]) -> Iterator[Event]:
        method, params = record["method"], record.get("params")
        if method == "session/update":
            told = msgspec.convert(params, Notification)
            if self._retries and told.update.session_update.startswith(("agent_", "tool_")):
                self._retries = 0
                self._after(None)
            yield from self._turn.read(told)
        elif method == "session/request_permission":
            outcome, events = self._turn.decide(msgspec.convert(params, PermissionRequest))
            self._peer.send(message(id=record.get("id"), result={"outcome": outcome}))
            yield from events
        elif "id" in record:
            self._peer.send(not_offered(record))
        elif method == "_session/retrying" and isinstance(params, dict):  # Vibe's own
            self._watch_retries(params.get("category"), str(params.get("detail")))

    def _watch_retries(self, category: object, detail: str) -> None:
        """No agent tells how long it will wait, and that can be hours."""
        self._retries += 1
        has_worked = self._turn.has_worked
        if category == "rate_limited":
            verdict = limited(f"{self._title} is at a usage limit: {detail}")
            if self._retries > 1 and not has_worked:
                self.give_up(verdict)
            elif self._retries == 1:
                self._after(_LIMIT_SECONDS[has_worked], lambda: self.give_up(verdict))
        elif category == "connection" and self._retries > 1 and not has_worked:
            self.give_up(unreachable(self._title, detail))

    def _break_off(self, sign: str) -> None:
        if self._asked == "initialize":
            self.give_up(failures.no_protocol(self._title, sign, self.complaints))
        else:
            self.give_up(failures.broken(self._title, sign))

    def _after(self, seconds: float | None, action: Callable[[], None] = lambda: None) -> None:
        """In place of whatever was to happen before."""
        if self._timer:
            self._timer.cancel()
        if seconds:
            self._timer = threading.Timer(seconds, action)
            self._timer.daemon = True
            self._timer.start()
