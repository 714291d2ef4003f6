"""Reading what became of a prompt that was handed to a window."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from runbell.base.vocabulary import Reason, Setback, Status
from runbell.engines.events import Event, Message, Note, Session, Step, Tool, Verdict
from runbell.engines.protocol import Attempt, Command, Stream
from runbell.engines.shared.verdicts import lost_session
from runbell.engines.vscode.mailbox import Outcome, Silence

TITLE = "VS Code Chat"
NO_WINDOW = Verdict(
    Status.BLOCKED,
    Reason.ENGINE,
    "No VS Code window is connected. Install the Runbell extension, then open and trust the task's folder.",
    retry=Setback.NO_EDITOR,
)
_CLOSED = "The VS Code window closed before Chat had answered. Look in Chat's history: it is not sent again."


class ChatAttempt(Attempt):
    def __init__(self, command: Command) -> None:
        self.command = command
        self._printed = {"stdout": b"", "stderr": b""}
        self._reply: Outcome | Silence | None = None

    def feed(self, stream: Stream, data: bytes) -> Iterable[Event]:
        self._printed[stream] += data
        return ()

    def closing_events(self) -> Iterable[Event]:
        with suppress(msgspec.DecodeError):
            self._reply = msgspec.json.decode(self._printed["stdout"], type=Outcome | Silence)
        if not isinstance(outcome := self._reply, Outcome):
            return
        self.output = outcome.answer
        yield Session(outcome.session_id, outcome.model)
        yield from (Tool(name, "") for name in outcome.tools)
        if outcome.answer:
            yield Message(outcome.answer)
        if outcome.may_have_worked:
            yield Step()
        if outcome.status == "delivered" and outcome.message:
            yield Note(outcome.message)

    def verdict(self, exit_code: int | None) -> Verdict:
        match reply := self._reply:
            case Silence():
                return Verdict(Status.UNKNOWN, None, _CLOSED) if reply.was_taken else NO_WINDOW
            case Outcome():
                if reply.status == "session_lost":
                    return lost_session(TITLE)
                error = None if reply.status == "delivered" else reply.message
                return Verdict(Status(reply.status), Reason(reply.reason) if reply.reason else None, error)
        if exit_code and exit_code < 0:  # a timeout or a cancel has a verdict of its own
            return Verdict(Status.FAILED, Reason.ERROR, "The wait for Chat was ended by a signal.")
        complaints = self._printed["stderr"].decode(errors="replace")[-2000:]
        return Verdict(
            Status.UNKNOWN, None, f"The wait for Chat broke off. Look in Chat's history. {complaints}"
        )
