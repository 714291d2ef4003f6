"""Runs that build on each other: what one is told of those before it, and whether it got anywhere."""

from runbell.app.context import App
from runbell.base.vocabulary import TROUBLE, Reason, Status
from runbell.run.inputs.prompt import is_quiet
from runbell.run.spec import Result
from runbell.store import history
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow
from runbell.task.engines import SCRIPTS

_MOST_TOLD = 10
_LONGEST_SUMMARY = 160
_MOST_OF_A_CHECK = 4000


def has_steps(row: TaskRow) -> bool:
    return bool(row.parsed.continuous or (row.parsed.definition and row.task.continues_branch))


def steps_of(app: App, row: TaskRow, limit: int = -1) -> list[Run]:
    """Those that have ended since the task was given its schedule, newest first."""
    return history.steps_since(app.db, row.name, row.progress.anchor or 0, limit)


def is_good(run: Run) -> bool:
    step = run.facts.get("step")
    return bool(step["is_good"]) if step else run.status == Status.COMPLETED


def fault_of(run: Run) -> str | None:
    """Why it is no good step. One that completed may have a caution."""
    return run.error or run.facts.get("caution")


def summary_of(app: App, run: Run) -> str:
    text = fault_of(run) or history.texts(app.db, run.id).output or ""
    line = " ".join(text[: 4 * _LONGEST_SUMMARY].split())
    return line if len(line) <= _LONGEST_SUMMARY else f"{line[: _LONGEST_SUMMARY - 1]}…"


def earlier_steps(app: App, row: TaskRow) -> str:
    good = filter(is_good, reversed(steps_of(app, row, _MOST_TOLD)))
    return "\n".join(f"Run {run.id}: {summary_of(app, run)}" for run in good)


def last_failure(app: App, row: TaskRow) -> str:
    """Of the last step that got to work, unless that was a good one."""
    last = next((run for run in steps_of(app, row, _MOST_TOLD) if run.status != Status.BLOCKED), None)
    if not last or is_good(last):
        return ""
    check = last.facts.get("verify")
    cause = fault_of(last)
    if last.reason == Reason.VERIFY and check:
        cause = f"`{check['command']}` exited with code {check['exit_code']}:\n"
        cause += check["output"][-_MOST_OF_A_CHECK:].strip()
    parts = [
        f"Run {last.id} ended as {last.status}" + (f" ({last.reason})." if last.reason else "."),
        last.commit_hash and f"Its work was left out, and is in commit {last.commit_hash}.",
        cause,
    ]
    return "\n".join(filter(None, parts))


def count_idle(row: TaskRow, run: Run, result: Result, last_answer: str | None) -> None:
    """Changes the row. A failure that did change something is for `pause_after` to count."""
    if result.status in (Status.SKIPPED, Status.CANCELLED) or result.reason == Reason.USAGE_LIMIT:
        return
    step = result.details.step
    is_left_out = step and not step.is_good and result.status != Status.FAILED
    if is_left_out or result.reason == Reason.QUESTION or not _changed_anything(run, result, last_answer):
        row.progress.idle_steps += not result.slept
    elif result.status not in TROUBLE:
        row.progress.idle_steps = 0


def _changed_anything(run: Run, result: Result, last_answer: str | None) -> bool:
    details = result.details
    if details.changes or details.other_branches:
        return True
    if details.origin or details.checkout or result.status in TROUBLE:
        return False
    # Its files were not watched, which leaves only what it says.
    answer = result.output.strip()
    is_repeated = run.engine not in SCRIPTS and answer == (last_answer or "").strip()
    return result.status == Status.DELIVERED or not (is_repeated or is_quiet(answer))
