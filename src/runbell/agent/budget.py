"""The soft limit on batches of tool calls: a warning, one extension, then the end."""

from dataclasses import dataclass

from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Verdict

_WARN_AT = 3


@dataclass
class Budget:
    cap: int
    used: int = 0

    @property
    def extension(self) -> int:
        return (self.cap + 1) // 2

    @property
    def is_spent(self) -> bool:
        return self.used >= self.cap + self.extension

    def spend(self) -> str | None:
        """Count a batch. Returns what the model should be told of the rest."""
        self.used += 1
        if self.is_spent:
            return "No turns of tool calls remain. Give your final answer now, without calling a tool."
        if self.used == self.cap:
            return f"You are out of turns, and get {self.extension} more, once. Finish the task and answer."
        left = self.cap - self.used + (self.extension if self.used > self.cap else 0)
        return f"Turns of tool calls that remain: {left}. Wrap up and answer." if left <= _WARN_AT else None

    def failure(self) -> Verdict:
        error = (
            f"The agent used up its turns of tool calls (cap {self.cap}, ran {self.used}) without answering."
        )
        return Verdict(Status.FAILED, Reason.TURNS, f"{error} Raise `max_turns` to allow more.")
