"""Starting the tasks whose `after` names one that has just ended."""

from runbell.app.context import App
from runbell.app.runs.triggers import MAX_INPUT_BYTES, add_run, why_closed
from runbell.app.tasks.chains import cycle_through, leaders_of
from runbell.base.paragraphs import joined_within
from runbell.base.vocabulary import TROUBLE, Reason, Status, Trigger
from runbell.run.spec import Result
from runbell.store import history, leader_answers, runs, task_rows
from runbell.store.history import Input, Run
from runbell.store.leader_answers import Answer
from runbell.store.task_rows import TaskRow

_STATUSES = {"completed": (Status.COMPLETED,), "failed": TROUBLE, "any": (Status.COMPLETED, *TROUBLE)}


def start_followers(app: App, run: Run, result: Result, now: float) -> None:
    """In the transaction that ends `run`, so that each starts exactly once."""
    given = Input(_answer(result.output, result.error), f"the answer of the task `{run.task}`")
    for row, leader in task_rows.followers(app.db, run.task):
        # One that follows all the directories of a task waits for the end of their round.
        if leader == run.task and _takes(app, row, leader, {result.status}, now):
            plan = row.task.after_plan
            is_second_end = run.status == Status.UNKNOWN and plan and plan.on == "any"  # its worker returned
            hand_on(app, row, leader, given, run.folder_name + (":late" if is_second_end else ""), now)


def follow_round(app: App, task: str, ended: list[Run], now: float) -> None:
    """Once for all the directories of `task`, if any of them ended as the follower asks."""
    for row, leader in task_rows.followers(app.db, task):
        if _takes(app, row, leader, {run.status for run in ended}, now):
            given = Input(_every_answer(app, ended), f"the answers of the task `{task}` in each directory")
            hand_on(app, row, leader, given, None, now)


def _takes(app: App, row: TaskRow, leader: str, statuses: set[Status], now: float) -> bool:
    """Whether the follower takes an end like that. Without a queue, it puts aside the one before."""
    plan = row.task.after_plan
    if not plan or statuses.isdisjoint(_STATUSES["any"]):
        return False
    if row.task.overlap != "queue":
        leader_answers.drop(app.db, row.id, leader)
    return not statuses.isdisjoint(_STATUSES[plan.on]) and not why_closed(app, row, now)


def _answer(output: str | None, error: str | None) -> str:
    return "\n\n".join(filter(None, (output and output.strip(), error)))


def _every_answer(app: App, ended: list[Run]) -> str:
    answers = [_answer(history.texts(app.db, run.id).output, run.error) for run in ended]
    sections = [f"## {run.task} ({run.status})\n\n{text}" for run, text in zip(ended, answers, strict=True)]
    return joined_within(sections, MAX_INPUT_BYTES)


def hand_on(app: App, row: TaskRow, leader: str, given: Input, event: str | None, now: float) -> None:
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
