"""What an attempt has cost so far, and whether that is past its budget."""

from runbell.base.home import Home
from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Usage, Verdict
from runbell.engines.shared.prices import Rates, rates_of
from runbell.run.folder import RunFolder
from runbell.run.recording.tally import Tally
from runbell.run.spec import RunSpec
from runbell.task.parts import Budget


def unmeasurable(model: str) -> str:
    return (
        f"no price is known for {model}, so a cap in dollars cannot hold. Cap tokens, or use another model."
    )


class Meter:
    def __init__(self, spec: RunSpec, tally: Tally, folder: RunFolder | None = None) -> None:
        self._tally, self._prices = tally, Home(spec.home).prices
        self._budget = spec.task.budget or Budget()
        self._needs_price = self._budget.is_in_dollars or spec.has_overall_usd_cap
        self._allowances, self._folder, self._calls_seen = spec.allowances, folder, 0
        self._rates: dict[str, Rates | None] = {}

    @property
    def usage(self) -> Usage | None:
        """With the agent's own cost, or else an estimate, or else none."""
        used = self._tally.usage
        rates = used and used.cost_usd is None and self._rates_of(self._tally.model)
        return rates.priced(used) if used and rates else used

    def objection(self, model: str | None) -> Verdict | None:
        if not self._needs_price or not model or self._tally.is_priced or self._rates_of(model):
            return None
        return Verdict(
            Status.FAILED if self._tally.worked else Status.BLOCKED,
            Reason.BUDGET,
            f"`budget`: {unmeasurable(model)}",
        )

    def overspent(self) -> Verdict | None:
        budget = self._budget
        if (budget.tokens or budget.usd) and (used := self.usage):
            if budget.tokens and used.tokens > budget.tokens:
                return _stopped(f"{used.tokens:,} tokens", f"{budget.tokens:,}", "tokens")
            if budget.usd and (used.cost_usd or 0) > budget.usd:
                return _stopped(f"${used.cost_usd:.4f}", f"${budget.usd:g}", "usd")
        if used_up := self._shared_budget_used_up():
            return Verdict(Status.FAILED, Reason.BUDGET, f"Stopped before it was done. {used_up}")
        return self.objection(self._tally.model)

    def _shared_budget_used_up(self) -> str | None:
        """Only at a tool call, which means more replies to pay for: an answer is not thrown away."""
        if self._calls_seen == self._tally.tool_calls:
            return None
        self._calls_seen = self._tally.tool_calls
        if self._folder and self._folder.out_of_budget.exists():
            return self._folder.out_of_budget.read_text()
        used = (self._allowances and self.usage) or Usage()
        spent = {"usd": used.cost_usd or 0, "tokens": used.tokens}
        return next((each.used_up for each in self._allowances if spent[each.unit] >= each.left), None)

    def _rates_of(self, model: str | None) -> Rates | None:
        if model and model not in self._rates:
            self._rates[model] = rates_of(model, self._prices)
        return self._rates.get(model or "")


def _stopped(used: str, cap: str, key: str) -> Verdict:
    return Verdict(
        Status.FAILED,
        Reason.BUDGET,
        f"Stopped at {used}, past its budget of {cap}. Raise `budget.{key}` to allow more.",
    )
