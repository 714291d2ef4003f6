"""A goal's progress as a record, and in words."""

import shlex
from enum import StrEnum, auto

from msgspec import Struct

from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Usage


class Outcome(StrEnum):
    UNDER_WAY = auto()
    MET = auto()
    GIVEN_UP = auto()
    ENDED = auto()  # nothing went wrong, and it has no `stop_when` to say whether the goal is met


class StepRecord(Struct, frozen=True):
    id: int
    status: Status
    reason: Reason | None
    is_good: bool
    summary: str


class Goal(Struct, frozen=True, kw_only=True):
    outcome: Outcome
    why: str | None
    step_count: int
    good_count: int
    steps: list[StepRecord]  # the latest, oldest first
    branch: str | None
    changes: str | None  # of the whole branch, as of its last good step
    is_applied: bool
    pull_request: str | None
    usage: Usage | None
    runs_of_unknown_cost: int


def headline(goal: Goal) -> str:
    return goal.outcome.replace("_", " ")


def report(name: str, goal: Goal) -> list[tuple[str, str]]:
    """Labels and texts, without those that have nothing to say."""
    failed, unlisted = goal.step_count - goal.good_count, goal.step_count - len(goal.steps)
    listing = [
        f"{goal.good_count} good" + (f", {failed} not good" if failed else ""),
        *([f"({unlisted} earlier)"] if unlisted else []),
        *(
            f"{each.id} {each.status}{f' ({each.reason})' if each.reason else ''}: {each.summary}".rstrip(
                ": "
            )
            for each in goal.steps
        ),
    ]
    typed = shlex.quote(name)
    then = (
        "It has been applied."
        if goal.is_applied
        else f"`runbell diff {typed}`, then `runbell apply {typed}`."
    )
    parts = {
        "Goal": " ".join(filter(None, (f"{headline(goal).capitalize()}.", goal.why))),
        "Steps": "\n".join(listing),
        "Diff": goal.changes and f"{goal.changes} on {goal.branch}\n{goal.pull_request or then}",
        "Cost": goal.usage and cost_of(goal.usage, goal.runs_of_unknown_cost),
    }
    return [(label, text) for label, text in parts.items() if text]


def cost_of(usage: Usage, unknown: int) -> str:
    if usage.cost_usd is None:
        return f"{usage.tokens:,} tokens; cost unknown"
    cost = f"{'about ' if usage.cost_is_estimate else ''}${usage.cost_usd:.4f}"
    return f"{usage.tokens:,} tokens; {cost}" + (f", and {unknown} of unknown cost" if unknown else "")
