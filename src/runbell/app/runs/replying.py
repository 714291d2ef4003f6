"""What a reply takes over from earlier turns: the engine, the branch, and the session or its record."""

from pathlib import PurePath

from msgspec.structs import replace

from runbell.app.context import App
from runbell.app.runs.changes import details_of
from runbell.app.runs.runner import marker_of
from runbell.base.vocabulary import Setback, Status
from runbell.run.inputs.prompt import fenced
from runbell.run.spec import EarlierWork, Reply
from runbell.store import attempts, conversations, history, sessions, task_rows
from runbell.store.conversations import Said
from runbell.store.database import to_json
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow
from runbell.task.engines import EDITORS, SCRIPTS
from runbell.task.model import Task

_MOST_TURNS_RETOLD, _LONGEST_RETOLD = 10, 20_000
_RETELLING = (
    "You are going on with a conversation whose session is no longer there. Its record follows, and then the "
    "person's reply. Any changes that were made are in the files already: do not do that work again."
)


def why_no_reply(app: App, run: Run) -> str | None:
    task = task_rows.task_of(app.db, run.task)
    if run.finished_at is None:
        return f"Run {run.id} has not ended. Reply once it has, or stop it with `runbell cancel {run.id}`."
    if not run.engine or run.status == Status.SKIPPED:
        return f"Run {run.id} never started, so there is nothing to reply to. `runbell run` starts its task."
    if run.engine in SCRIPTS:
        return f"Run {run.id} was a script, and only an agent can be replied to."
    if run.engine in EDITORS or "message_id" in run.facts:
        return f"Run {run.id} went into a session of your own. Go on there, or see `runbell open {run.id}`."
    if not task:
        return f"The task `{run.task}` is gone, and with it the permissions that a reply would have."
    return None if _can_converse(task) else f"`{run.task}` is no longer run by an agent that takes replies."


def _can_converse(task: Task) -> bool:
    return task.engine not in (*SCRIPTS, *EDITORS) and task.deliver == "run"


def row_of(app: App, run: Run) -> TaskRow | None:
    """The run's task. For a reply it is as the conversation needs it, and must not be saved."""
    row = task_rows.get(app.db, run.task)
    if not (row and row.parsed.definition and (earlier := _earlier(app, run))):
        return row
    task = _task_after(app, row.task, run, earlier[-1])
    return replace(row, parsed=replace(row.parsed, definition=to_json(task), engine=task.engine))


def reply_of(app: App, run: Run, task: Task) -> Reply | None:
    if not (said := conversations.said_in(app.db, run)):
        return None
    earlier = _earlier(app, run)
    last = earlier[-1] if earlier else run
    told = [_message(said, last.facts.get("asks", ()))]
    if not task.session_id:
        told = [_RETELLING, *_record(app, earlier, task), f"<reply>\n{told[0]}\n</reply>"]
    return Reply("\n\n".join(told), last.facts.get("cwd"), said.allowed, said.refused)


def work_before(app: App, run: Run) -> EarlierWork | None:
    """The branch as the latest turn with a worktree left it."""
    for turn in reversed(_earlier(app, run)):
        if origin := (details := details_of(turn)).origin:
            top = PurePath(details.cwd or "").parts[: -len(PurePath(origin.subdirectory).parts) or None]
            is_on_the_branch = details.step and details.step.is_good  # or a person has taken it off
            return EarlierWork(
                origin=origin,
                commit=(None if is_on_the_branch else turn.commit_hash) or origin.base_commit,
                branch=turn.branch,
                folder=top[-2] if details.cwd else None,
                marker=marker_of(turn),
                caution=details.caution if turn.branch or details.step else None,
            )
    return None


def answers_before(app: App, run: Run) -> tuple[str, ...]:
    answers = (history.texts(app.db, turn.id).output or "" for turn in _earlier(app, run))
    return tuple(answer[:_LONGEST_RETOLD] for answer in answers if answer)[-_MOST_TURNS_RETOLD:]


def _earlier(app: App, run: Run) -> list[Run]:
    return [turn for turn in conversations.standing(app.db, run) if turn.id < run.id] if run.reply_to else []


def _task_after(app: App, task: Task, reply: Run, last: Run) -> Task:
    """A fallback is of no use, since no other engine has the session."""
    first = task.engine or last.engine
    alike = [each for each in task.choices(str(first)) if (each.engine or first) == last.engine]
    chosen = next((each for each in alike if each.model == last.model), alike[0] if alike else task)
    is_lost = any(attempts.met(app.db, reply, each) for each in (Setback.SESSION_LOST, Setback.SESSION_FULL))
    session_id = last.session_id if alike and not is_lost else None
    named = task.session_name and sessions.get(app.db, str(last.engine), task.session_name)
    return replace(
        chosen,
        engine=chosen.engine or first,
        fallback=(),
        session_id=session_id,
        # A name that has since come to stand for another session keeps that.
        session_name=task.session_name if session_id and named == session_id else None,
        worktree=task.worktree or "origin" in last.facts,
        attachments=(),
        only_if=None,
    )


def _message(said: Said, asks: tuple[str, ...] = ()) -> str:
    undecided = () if said.allowed or said.refused else asks
    commands = {
        "The person allows this command, once. Run it exactly so, then go on": said.allowed,
        "The person refuses this command. Go on without it, and do not do it another way": said.refused,
        "This command has not been run, nor allowed": undecided,
    }
    parts = [f"{words}:\n{line}" for words, lines in commands.items() for line in lines]
    return "\n\n".join(filter(None, (*parts, said.text)))


def _record(app: App, earlier: list[Run], task: Task) -> list[str]:
    told = []
    for turn in [*earlier[:1], *earlier[1:][-_MOST_TURNS_RETOLD:]]:
        texts, said = history.texts(app.db, turn.id), conversations.said_in(app.db, turn)
        # An earlier turn's leave to run a command is used up.
        asked = said.text if said else texts.prompt or task.prompt
        ending = "\n\n".join(filter(None, ((texts.output or "")[:_LONGEST_RETOLD], turn.error)))
        told += [
            f"<earlier_request>\n{asked[:_LONGEST_RETOLD]}\n</earlier_request>" if asked else "",
            fenced(ending, f"the answer of that turn, which ended as {turn.status}"),
        ]
    return list(filter(None, told))
