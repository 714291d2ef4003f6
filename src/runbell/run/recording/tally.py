"""What an attempt's events add up to, and whether they bear out the engine's verdict."""

import re

from runbell.base.vocabulary import Reason, Setback, Status
from runbell.engines import events
from runbell.engines.events import Verdict
from runbell.engines.shared.verdicts import EMPTY
from runbell.run.inputs.prompt import QUESTION_MARK
from runbell.run.spec import Result

MAX_LISTED = 200
_QUESTION = re.compile(rf"^[ \t>*_#-]*{QUESTION_MARK}[*_]*(.+)", re.M | re.S)


class Tally:
    def __init__(self) -> None:
        self.session_id: str | None = None
        self.model: str | None = None
        self.usage: events.Usage | None = None
        self.denials: list[events.Denial] = []
        self.notes: list[str] = []
        self.asks: list[str] = []
        self.tool_calls = 0
        self.worked = False
        self.is_priced = False

    def add(self, event: events.Event) -> None:
        self.worked |= not isinstance(event, events.Session | events.Note | events.Spent | events.Began)
        match event:
            case events.Session():
                if self.model and event.model and event.model != self.model:
                    self.add(events.Note(f"The agent went on with {event.model} in place of {self.model}."))
                self.session_id = event.session_id or self.session_id
                self.model = event.model or self.model
                self.is_priced |= event.is_priced
            case events.Step(usage=events.Usage() as usage) | events.Spent(usage=usage):
                self.usage = self.usage + usage if self.usage else usage
            case events.Tool():
                self.tool_calls += 1
            case events.Denied() if len(self.denials) < MAX_LISTED and event.denial not in self.denials:
                self.denials.append(event.denial)
            case events.Asked():
                self.asks = [event.command]
            case events.Note() if len(self.notes) < MAX_LISTED:
                self.notes.append(event.text)

    def second_opinion(self, verdict: Verdict, output: str, *, may_ask: bool = False) -> Verdict:
        """Agents exit 0 after saying nothing, and after being refused everything."""
        if self.asks:
            return Verdict(Status.FAILED, Reason.QUESTION, f"The agent asks to run: {self.asks[0]}")
        if verdict.status != Status.COMPLETED:
            return verdict
        if may_ask and (asked := _QUESTION.search(output)):
            return Verdict(Status.FAILED, Reason.QUESTION, f"The agent asks: {asked[1].strip()[:2000]}")
        if self.denials and not self.tool_calls:
            refused = ", ".join(dict.fromkeys(denial.tool for denial in self.denials))
            return Verdict(Status.FAILED, Reason.DENIED, f"Every tool call was refused ({refused}).")
        if not output.strip():
            return EMPTY
        return verdict

    def result(self, verdict: Verdict, *, finished_at: float) -> Result:
        return Result(
            status=verdict.status,
            reason=verdict.reason,
            error=verdict.error,
            retry=None if self.worked else verdict.retry,
            worked=self.worked,
            resets_at=verdict.resets_at,
            is_own_limit=verdict.is_own_limit,
            was_full=verdict.retry == Setback.SESSION_FULL,
            finished_at=finished_at,
            model=self.model,
            session_id=self.session_id,
            usage=self.usage,
            denials=self.denials,
            notes=self.notes,
        )
