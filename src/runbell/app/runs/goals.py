"""How far a task's steps have got: for `show`, the task's page, and the one report at the end."""

import shlex
from enum import StrEnum, auto

from msgspec import Struct

from runbell.app.context import App
from runbell.app.runs import budgets, steps
from runbell.base.vocabulary import TROUBLE, Reason, State, Status
from runbell.engines.events import Usage
from runbell.store import history
from runbell.store.history import Run
from runbell.store.task_rows import MOST_IDLE_STEPS, TaskRow
from runbell.task.engines import SCRIPTS

_MOST_LISTED = 30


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


def goal_of(app: App, row: TaskRow) -> Goal | None:
    if not steps.has_steps(row):
        return None
    runs = steps.steps_of(app, row)
    good = [run for run in runs if steps.is_good(run)]
    facts = next((run.facts for run in good if "step" in run.facts), {})
    step = facts.get("step", {})
    used = [run.used for run in runs if run.engine not in SCRIPTS and run.status != Status.BLOCKED]
    outcome, why = _verdict(app, row, runs)
    return Goal(
        outcome=outcome,
        why=why,
        step_count=len(runs),
        good_count=len(good),
        steps=[
            StepRecord(run.id, run.status, run.reason, steps.is_good(run), steps.summary_of(app, run))
            for run in reversed(runs[:_MOST_LISTED])
        ],
        branch=step.get("branch"),
        changes=step.get("changes"),
        is_applied="applied" in facts,
        pull_request=facts.get("pull_request"),
        usage=sum(filter(None, used), Usage()) if any(used) else None,
        runs_of_unknown_cost=sum(not each or each.cost_usd is None for each in used),
    )


def _verdict(app: App, row: TaskRow, runs: list[Run]) -> tuple[Outcome, str | None]:
    progress, again = row.progress, f"`runbell reset {shlex.quote(row.name)}` tries again."
    if progress.stopped:
        return Outcome.MET, "`stop_when` succeeded."
    if row.state not in (State.DONE, State.PAUSED) or history.unfinished_of(app.db, row.name):
        return Outcome.UNDER_WAY, None
    last_error = runs[0].error if runs and runs[0].status in TROUBLE else None
    the_last = f"The last: {last_error}" if last_error else ""
    if spent := budgets.spent_total(row):
        return Outcome.GIVEN_UP, spent
    if progress.paused:
        return Outcome.GIVEN_UP, f"{progress.failures} steps in a row failed. {again} {the_last}".strip()
    if progress.idle_steps >= MOST_IDLE_STEPS:
        why = f"{progress.idle_steps} steps in a row changed nothing. {again} {the_last}".strip()
    elif row.used_up:
        why = f"It has had its {row.parsed.max_runs} steps (`max_runs`)."
    else:
        why = "Its time is over (`until`)." if progress.until_at else "Its schedule has no time left."
    return Outcome.GIVEN_UP if row.task.stop_when or last_error else Outcome.ENDED, why


def headline(goal: Goal) -> str:
    return goal.outcome.replace("_", " ")


def report(name: str, goal: Goal) -> list[tuple[str, str]]:
    """Labels and texts, without those that have nothing to say."""
    failed, unlisted = goal.step_count - goal.good_count, goal.step_count - len(goal.steps)
    listing = [
        f"{goal.good_count} good" + (f", {failed} not" if failed else ""),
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
