"""What an agent says and does after its prompt, as events."""

from collections.abc import Callable, Iterator
from io import StringIO

from runbell.engines.acp import calls
from runbell.engines.acp.failures import is_error
from runbell.engines.acp.messages import Ending, Notification, Opened, PermissionRequest, Update
from runbell.engines.acp.opening import Offer
from runbell.engines.acp.usage import Counter
from runbell.engines.events import Began, Denial, Denied, Event, Message, Session, Tool, excerpt
from runbell.engines.guard.judge import Refusal, judge
from runbell.engines.guard.policy import Guard
from runbell.engines.protocol import Request

_LONGEST_MESSAGE = 10_000_000
_MOST_OPEN_CALLS = 1000
_KEPT_OF_A_CALL = 4000
_ENDS = ("completed", "failed")


class Endless(Exception):
    """The agent is past a limit that no real turn comes near."""


class Turn:
    def __init__(self, request: Request, guard: Guard, count_turn: Callable[[], None]) -> None:
        self.session_id = ""
        self.has_begun = False  # until then, updates are a loaded session's history
        self.has_worked = False
        self.answer = ""
        self._rules, self._guard, self._count_turn = request.task.rules, guard, count_turn
        self._usage = Counter(is_new_session=not request.session_id)
        self._text = StringIO()
        self._message_id: str | None = None
        self._open: dict[str, Update] = {}
        self._shown: set[str] = set()  # the open calls whose beginning has been told
        self._ended: set[str] = set()
        self._refused: dict[str, Update] = {}
        self._is_counted = False
        self._last_refusal: str | None = None  # its reason, while nothing has followed it

    def read(self, notification: Notification) -> Iterator[Event]:
        update = notification.update
        used = list(self._usage.read(update))
        if not self.has_begun:
            return
        self.has_worked |= bool(used)
        yield from used
        is_main = notification.session_id == self.session_id and "parentToolCallId" not in (update.meta or {})
        match update.session_update:
            case "agent_message_chunk" if is_main and (text := calls.text_of(update.content)):
                if update.message_id != self._message_id:
                    yield from self.end_message()
                self._message_id, self._last_refusal = update.message_id, None
                self._text.write(text)
                if self._text.tell() > _LONGEST_MESSAGE:
                    self._text.truncate(_KEPT_OF_A_CALL)
                    raise Endless(f"one message went on past {_LONGEST_MESSAGE:,} characters")
            case "tool_call" | "tool_call_update" if not self._is_late(update):
                yield from self.end_message()
                call = self._follow(update)
                # One that is pending may not say yet what it is about.
                if call.status not in (None, "pending") or call.raw_input or call.locations:
                    yield from self._beginning(call)
                if call.status in _ENDS:
                    self._close(call)
                    yield self._as_event(call)
            case "config_option_update" if is_main:
                yield Session(model=Offer.of(Opened(config_options=update.config_options)).current)

    def decide(self, asked: PermissionRequest) -> tuple[dict[str, str], list[Event]]:
        """Never `allow_always`, which the agent would save in the user's settings."""
        call = self._follow(asked.tool_call)
        offered = {each.kind: each.option_id for each in reversed(asked.options)}
        if not self._guard.path.exists():  # it is being stopped
            return {"outcome": "cancelled"}, []
        tool, arguments = calls.for_the_guard(call)
        began = self._beginning(call)
        refusal = judge(self._guard.policy, tool, arguments)
        if not refusal and "allow_once" in offered:
            return {"outcome": "selected", "optionId": offered["allow_once"]}, began
        refusal = refusal or Refusal(tool, self._target(call), "it could not be allowed just once")
        self._close(call)
        self._refused[call.tool_call_id] = call
        self._last_refusal = refusal.why
        # Under `read_only` the operating system would still refuse what the line allows.
        denied = Denied(
            Denial(tool, self._target(call), refusal.allow_with if self._rules.may_edit else None)
        )
        if "reject_once" in offered:
            return {"outcome": "selected", "optionId": offered["reject_once"]}, [*began, denied]
        return {"outcome": "cancelled"}, [*began, denied]

    def end(self, ending: Ending) -> Iterator[Event]:
        used = list(self._usage.at_the_end(ending.usage))
        self.has_worked |= bool(used)
        yield from used

    def end_message(self) -> Iterator[Message]:
        text, self._text = self._text.getvalue(), StringIO()
        if text.strip():
            self.answer = text
            yield Message(text)

    def take_last_refusal(self) -> str | None:
        why, self._last_refusal = self._last_refusal, None
        return why

    def take_error(self) -> str | None:
        """Text in which the agent reports a fault. One that tells each reply's usage sends a real error."""
        text = self._text.getvalue()
        if self._usage.is_live or not is_error(text, has_worked=self.has_worked):
            return None
        self._text = StringIO()
        return text.strip()

    def _is_late(self, update: Update) -> bool:
        """About a call that is over, and not a new one with the same id."""
        is_refused = update.tool_call_id in self._refused and update.status in _ENDS
        return update.tool_call_id in self._ended and (is_refused or update.session_update != "tool_call")

    def _follow(self, update: Update) -> Update:
        if (call_id := update.tool_call_id) not in self._open:
            if len(self._open) >= _MOST_OPEN_CALLS:
                raise Endless(f"it began {_MOST_OPEN_CALLS:,} tool calls and ended none")
            self.has_worked, self._last_refusal = True, None
            self._ended.discard(call_id)
            self._open[call_id] = self._refused.pop(call_id, update)
            if not self._is_counted:  # the protocol marks no replies, so calls that begin together are one
                self._is_counted = True
                self._count_turn()
        self._open[call_id] = calls.merged(self._open[call_id], update)
        return self._open[call_id]

    def _beginning(self, call: Update) -> list[Event]:
        """Told once for each call."""
        if call.tool_call_id in self._shown:
            return []
        self._shown.add(call.tool_call_id)
        return [Began(calls.for_the_guard(call)[0], self._target(call))]

    def _close(self, call: Update) -> None:
        self._shown.discard(call.tool_call_id)
        del self._open[call.tool_call_id]
        self._ended.add(call.tool_call_id)
        self._is_counted = False

    def _as_event(self, call: Update) -> Tool:
        tool, output = calls.for_the_guard(call)[0], excerpt(calls.output_of(call))
        return Tool(tool, self._target(call), call.status == "completed", output)

    def _target(self, call: Update) -> str:
        tool, arguments = calls.for_the_guard(call)
        return self._guard.target_of(
            tool, " ".join(arguments["paths"]) if tool in ("read", "edit") else arguments
        )
