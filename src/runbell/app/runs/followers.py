"""Starting the tasks whose `after` names one that has just ended."""

from runbell.app.context import App
from runbell.app.runs.triggers import add_run, why_closed
from runbell.app.tasks.chains import cycle_through, leaders_of
from runbell.base.vocabulary import TROUBLE, Reason, Status, Trigger
from runbell.run.spec import Result
from runbell.store import leader_answers, runs, task_rows
from runbell.store.history import Input, Run
from runbell.store.leader_answers import Answer
from runbell.store.task_rows import TaskRow

_STATUSES = {"completed": (Status.COMPLETED,), "failed": TROUBLE, "any": (Status.COMPLETED, *TROUBLE)}


def start_followers(app: App, run: Run, result: Result, now: float) -> None:
    """In the transaction that ends `run`, so that each starts exactly once."""
    text = "\n\n".join(filter(None, (result.output.strip(), result.error)))
    for row, leader in task_rows.followers(app.db, run.task):
        plan = row.task.after_plan
        if not plan or result.status not in _STATUSES["any"]:
            continue
        if row.task.overlap != "queue":  # only a task's latest end counts
            leader_answers.drop(app.db, row.id, leader)
        if result.status in _STATUSES[plan.on] and not why_closed(app, row, now):
            is_second_end = run.status == Status.UNKNOWN and plan.on == "any"  # its worker has returned
            event = run.folder_name + (":late" if is_second_end else "")
            hand_on(app, row, leader, Input(text, f"the answer of the task `{run.task}`"), event, now)


def hand_on(app: App, row: TaskRow, leader: str, given: Input, event: str, now: float) -> None:
    """Give a follower one answer, and start it if that was the last that it waited for."""
    if circle := cycle_through(app, row.name, row.task):
        note = f"`after` goes in a circle: {', '.join(circle)}."
        runs.add_skipped(
            app.db,
            row.name,
            Reason.WITHDRAWN,
            first=now,
            last=now,
            count=1,
            now=now,
            note=note,
            trigger=Trigger.AFTER,
        )
        return
    leaders = leaders_of(row.name, row.task)
    if len(leaders) > 1:
        leader_answers.add(app.db, row.id, Answer(leader, given.text))
        if awaited(app, row):
            return
        kept = leader_answers.of_follower(app.db, row.id)
        sections = [f"## {name}\n\n{each.text}" for name in leaders for each in kept if each.leader == name]
        given = Input("\n\n".join(sections), f"the answers of the tasks `{'`, `'.join(leaders)}`")
    leader_answers.drop(app.db, row.id)
    add_run(app, row, Trigger.AFTER, event, given, now)


def awaited(app: App, row: TaskRow) -> list[str]:
    """The tasks in its `after` from which it has no answer yet."""
    answered = {answer.leader for answer in leader_answers.of_follower(app.db, row.id)}
    return [name for name in leaders_of(row.name, row.task) if name not in answered]
