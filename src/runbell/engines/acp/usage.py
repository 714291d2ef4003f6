"""What a run has used. The protocol has a place only for a session's cost, so agents differ on tokens."""

from collections.abc import Iterator

import msgspec

from runbell.engines.acp.messages import Tokens, Update
from runbell.engines.events import Spent, Step, Usage


class Counter:
    """Give it a loaded session's history too, and drop what that yields: totals count on from there."""

    def __init__(self, *, is_new_session: bool) -> None:
        self.is_live = False
        self._tokens = Usage() if is_new_session else None
        self._cost = 0.0 if is_new_session else None

    def read(self, update: Update) -> Iterator[Step | Spent]:
        meta, used = update.meta or {}, Usage()
        if update.session_update == "agent_message_chunk" and "usage" in meta:  # Qwen Code's, for one reply
            used = _usage(msgspec.convert(meta["usage"], Tokens))
        elif update.session_update == "usage_update" and "promptTokens" in meta:  # Vibe's, for the session
            told = [meta.get(name) for name in ("promptTokens", "completionTokens", "cachedTokens")]
            total = _usage(Tokens(*msgspec.convert(told, list[int | None])))
            used, self._tokens = total - (self._tokens or total), total
        if used.tokens:
            self.is_live = True
            yield Step(used)
        if update.cost and update.cost.currency == "USD":
            before, self._cost = self._cost, update.cost.amount
            if before is not None and self._cost > before:  # an agent that knows no price says 0
                yield Spent(Usage(cost_usd=self._cost - before))

    def at_the_end(self, tokens: Tokens | None) -> Iterator[Spent]:
        if tokens and not self.is_live and (used := _usage(tokens)).tokens:
            yield Spent(used)


def _usage(tokens: Tokens) -> Usage:
    cached = tokens.cached_read_tokens or 0
    return Usage(max(0, (tokens.input_tokens or 0) - cached), tokens.output_tokens or 0, cached)
