"""Answering a run: a new run that goes on in its session, with words or a decision on what it asks."""

from enum import StrEnum, auto

from runbell.app.context import App
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.edits.ceilings import needs_approval
from runbell.app.requests.run_control import runnable_row
from runbell.app.runs import budgets, progress, results
from runbell.app.runs.replying import why_no_reply
from runbell.base.errors import BadInput, Forbidden, NotFound, RunbellError
from runbell.base.vocabulary import Trigger
from runbell.run.inputs.secrets import HIDDEN
from runbell.store import conversations, history, runs
from runbell.store.conversations import Said
from runbell.store.database import transaction
from runbell.store.history import Run

LONGEST_REPLY = 100_000


class Decision(StrEnum):
    ALLOW = auto()
    DENY = auto()


def find(app: App, reference: str, now: float) -> Run:
    """A task's name stands for its latest run that began, and not for one that is yet to."""
    run = progress.find_run(app, reference, now)
    return run if reference == str(run.id) else history.latest_started(app.db, run.task) or run


def reply(app: App, run: Run, now: float, *, text: str = "", decision: Decision | None = None) -> Run:
    """Words go on from the conversation's latest turn. A decision is for what `run` itself asks."""
    authority.permit(app, Action.ALLOW if decision == Decision.ALLOW else Action.REPLY)
    text = _checked(text, decision)
    if why := why_no_reply(app, run):
        raise RunbellError(why)
    row = runnable_row(app, run.task, now)
    # Its words become a prompt, so an agent may send them only where it could have written the task.
    if excess := needs_approval(app, row.task, row.base_name):
        raise Forbidden(f"Only a person may reply to `{row.name}`, since {'; '.join(excess)}.")
    if spent := budgets.spent_budget(app, row, now):
        raise RunbellError(f"{spent} A reply counts against it too, so nothing was started.")
    authority.admit(app, Action.REPLY, row.name, row.task)
    results.collect(app, now)
    with transaction(app.db):
        if not history.get(app.db, run.id):
            raise NotFound(f"Run {run.id} was forgotten just now.")
        turns = conversations.standing(app.db, run) or [run]
        said = _decided(app, run, turns[-1], decision)._replace(text=text) if decision else Said(text)
        run_id = runs.add_pending(
            app.db, row.name, trigger=Trigger.REPLY, scheduled_at=now, not_before=now, queued=True
        )
        assert run_id
        conversations.add(app.db, run_id, turns[-1], said)
        if authority.may(app, Action.MARK_READ):
            runs.mark_read(app.db, turns)
    added = history.get(app.db, run_id)
    assert added
    return added


def _checked(text: str, decision: Decision | None) -> str:
    text = text.replace("\r\n", "\n").strip()
    if not text and not decision:
        raise BadInput("The reply is empty. Give some words, or allow or deny what the run asks.")
    if len(text) > LONGEST_REPLY:
        raise BadInput(f"A reply may have {LONGEST_REPLY:,} characters. Put the rest into a file.")
    if "\0" in text or text != text.encode(errors="replace").decode():
        raise BadInput("The reply is not UTF-8 text. Save it as that, and send it again.")
    return text


def _decided(app: App, run: Run, latest: Run, decision: Decision) -> Said:
    if not (asks := tuple(run.facts.get("asks", ()))):
        raise BadInput(f"Run {run.id} asks for no command, so there is none to {decision}. Reply with words.")
    if not conversations.is_waiting(app.db, run):
        raise RunbellError(f"Run {run.id} has had its answer. See `runbell show {latest.id}`.")
    if decision == Decision.ALLOW and any(HIDDEN in line for line in asks):
        raise RunbellError(
            f"The command of run {run.id} holds a secret, which is not kept, so it cannot be allowed. "
            "Reply with words: have the agent name the variable or file instead."
        )
    return Said(allowed=asks) if decision == Decision.ALLOW else Said(refused=asks)
