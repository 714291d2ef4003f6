"""How far a task's steps have got: for `show`, the task's page, and the one report at the end."""

import shlex

from runbell.app.context import App
from runbell.app.runs import budgets, steps
from runbell.app.runs.reports import Goal, Outcome, StepRecord
from runbell.base.vocabulary import Reason, State, Status
from runbell.engines.events import Usage
from runbell.store import history
from runbell.store.history import Run
from runbell.store.task_rows import MOST_IDLE_STEPS, TaskRow
from runbell.task.engines import SCRIPTS

_MOST_LISTED = 30


def goal_of(app: App, row: TaskRow) -> Goal | None:
    if not steps.has_steps(row):
        return None
    runs = steps.steps_of(app, row)
    good = [run for run in runs if steps.is_good(run)]
    last = next((run for run in good if run.commit_hash and "step" in run.facts), None)
    facts = last.facts if last else {}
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
        branch=last.branch if last else None,
        changes=facts.get("step", {}).get("all_changes"),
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
        waiting = history.first_in_queue(app.db, row.name)
        return Outcome.UNDER_WAY, (waiting and waiting.error and f"It waits: {waiting.error}") or None
    is_last_bad = runs and runs[0].status != Status.CANCELLED and not steps.is_good(runs[0])
    last_error = steps.fault_of(runs[0]) if is_last_bad else None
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
    # A step that was blocked, or at a usage limit, until the end is withdrawn and keeps its error.
    if (last := history.latest(app.db, row.name)) and last.reason == Reason.WITHDRAWN and last.error:
        return Outcome.GIVEN_UP, f"{why} The next step could not start: {last.error}"
    return Outcome.GIVEN_UP if row.task.stop_when or last_error else Outcome.ENDED, why
