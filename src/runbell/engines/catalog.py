"""What an engine offers to choose from, and whether a task's choice is among it."""

import re
from dataclasses import dataclass, field

from runbell.engines.events import Verdict
from runbell.engines.shared.verdicts import unknown_choice

ANY_NAME = ".*"


@dataclass(frozen=True)
class Catalog:
    models: dict[str, list[str]] = field(default_factory=dict)  # each with its efforts
    agents: list[str] = field(default_factory=list)
    default_model: str | None = None
    # Matches the names that only the provider can judge, as when it is one of the user's own.
    unlisted: str | None = None
    # Takes the place of a model's own efforts when the model is not known.
    efforts: list[str] | None = None

    def leaves_open(self, model: str | None) -> bool:
        return bool(
            model and model not in self.models and self.unlisted and re.fullmatch(self.unlisted, model)
        )

    def refusal(self, title: str, model: str | None, effort: str | None, agent: str | None) -> Verdict | None:
        if model and model not in self.models and not self.leaves_open(model):
            return unknown_choice(title, "model", model, list(self.models))
        any_models = list(dict.fromkeys(each for efforts in self.models.values() for each in efforts))
        efforts = self.models.get(model or self.default_model or "", self.efforts or any_models)
        if effort and effort not in efforts:
            return unknown_choice(title, "effort", effort, efforts)
        if agent and agent not in self.agents:
            return unknown_choice(title, "agent", agent, self.agents)
        return None
