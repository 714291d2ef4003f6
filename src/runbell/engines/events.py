"""What happens during a run and how it ends, in terms that no agent owns."""

import time
from typing import Literal

import msgspec

from runbell.base.vocabulary import Reason, Setback, Status

_KEPT_AT_EACH_END = 2000


class Usage(msgspec.Struct, frozen=True):
    """`input_tokens` leaves out cached ones; `output_tokens` includes reasoning. Unknown cost is None."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None
    cost_is_estimate: bool = False  # from a price list, and not from the agent

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cached_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            sum(costs) if costs else None,
            self.cost_is_estimate or other.cost_is_estimate,
        )

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(
            max(0, self.input_tokens - other.input_tokens),
            max(0, self.output_tokens - other.output_tokens),
            max(0, self.cached_tokens - other.cached_tokens),
            None if self.cost_usd is None else self.cost_usd - (other.cost_usd or 0),
        )


class Denial(msgspec.Struct, frozen=True):
    tool: str
    target: str
    allow_with: str | None = None  # the frontmatter line that would allow it


class _Event(msgspec.Struct, kw_only=True, tag_field="type", tag=str.lower):
    at: float = msgspec.field(default_factory=time.time)


class Session(_Event):
    """The agent's session, or the model that really answers, became known."""

    session_id: str | None = None
    model: str | None = None
    is_priced: bool = False  # the agent will tell what this model costs


class Message(_Event):
    """One whole message from the agent."""

    text: str


class Output(_Event):
    """A piece of what a script printed."""

    text: str
    stream: Literal["stdout", "stderr"] = "stdout"


class Began(_Event):
    """A tool call has begun. A `Tool` or a `Denied` follows, unless the run is stopped first."""

    name: str
    target: str


class Tool(_Event):
    """A tool call that was let through and has ended. `target` is its command, path or URL."""

    name: str
    target: str
    ok: bool = True
    output: str = ""


def excerpt(output: str) -> str:
    """What the log keeps of a tool's output: the start, and the last lines, which say why it failed."""
    if len(output) <= 2 * _KEPT_AT_EACH_END:
        return output
    last_lines = output[-_KEPT_AT_EACH_END:].partition("\n")[2]
    return f"{output[:_KEPT_AT_EACH_END]}\n[cut]\n{last_lines}"


class Denied(_Event):
    denial: Denial


class Asked(_Event):
    """A command of `ask_commands` was not run, and waits for a person."""

    command: str


class Step(_Event):
    """One reply of the model has ended. `usage` is that reply's alone, where the engine tells."""

    usage: Usage | None = None


class Spent(_Event):
    """Usage that belongs to no `Step`: a subagent's, or a total that is told only at the end."""

    usage: Usage


class Note(_Event):
    """Something the owner of the task should know; kept with the run."""

    text: str


Event = Session | Message | Output | Began | Tool | Denied | Asked | Step | Spent | Note


class Verdict(msgspec.Struct, frozen=True):
    """How an attempt ended. `error` names the cause and the fix."""

    status: Status
    reason: Reason | None = None
    error: str | None = None
    # Why another attempt could succeed. Honoured only when the events show that no work was done.
    retry: Setback | None = None
    resets_at: float | None = None  # of a usage limit, where the agent said when
    is_own_limit: bool = False  # not known to be the account's, so it holds no other task
