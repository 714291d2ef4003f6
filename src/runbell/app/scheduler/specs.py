"""From a task to the RunSpec of one attempt."""

from msgspec.structs import replace

from runbell.app.agents.installed import engine_of
from runbell.app.context import App
from runbell.app.runs import memory, replying, steps
from runbell.app.tasks.index import directory_of
from runbell.app.tasks.pins import approved_prompts
from runbell.base.vocabulary import Setback
from runbell.run.details import Choice
from runbell.run.inputs.prompt import is_quiet
from runbell.run.spec import RunSpec
from runbell.store import answers, attempts, history, sessions
from runbell.store.task_rows import TaskRow

MAX_LAST_OUTPUT = 20_000


def build_spec(
    app: App, row: TaskRow, *, run_id: int, marker: str, scheduled_at: float, choice: int = 0
) -> RunSpec:
    first = engine_of(app, row.task)
    # `notify` and `webhook` hold secrets, and the supervisor needs neither them nor `watch`.
    task = replace(row.task.choices(first)[choice], notify=None, webhook=False, watch=None)
    engine, run, given = task.engine or first, history.get(app.db, run_id), history.input_of(app.db, run_id)
    last = history.latest_completed(app.db, row.name)
    queued = history.latest_queued(app.db, row.name) if task.deliver == "queue" else None
    named_session = sessions.get(app.db, engine, task.session_name) if task.session_name else None
    notes, notes_fault = memory.for_run(app, row.name) if task.memory else ("", None)
    reply = replying.reply_of(app, run, task) if run else None
    return RunSpec(
        run_id=run_id,
        marker=marker,
        name=row.name,
        # A worker takes a `session_id` in the task for a reach into its own user's sessions.
        task=replace(task, session_id=None) if reply else task,
        engine=engine,
        program=app.settings.config.program(engine),
        arguments=app.settings.config.arguments(engine),
        cwd=str(directory_of(app, row)),
        cwd_is_private=row.parsed.cwd is None,
        zone=row.parsed.zone,
        scheduled_at=scheduled_at,
        session_id=task.session_id or named_session,
        last_run_at=last.started_at if last else None,
        last_output=_last_answer(app, last)[:MAX_LAST_OUTPUT] if last else "",
        input=given.text,
        input_from=given.origin,
        event=given.event,
        checks=_checks(run, given) if run else (),
        memory=notes,
        memory_fault=notes_fault,
        reply=reply,
        earlier_work=replying.work_before(app, run) if run else None,
        earlier_answers=replying.answers_before(app, run) if run else (),
        earlier_steps=steps.earlier_steps(app, row) if steps.has_steps(row) else "",
        last_failure=steps.last_failure(app, row) if steps.has_steps(row) else "",
        last_revision=_last_revision(app, row) if task.only_if else None,
        starts_afresh=bool(task.session_name and not named_session and run and _was_full(app, run)),
        has_overall_usd_cap=bool(app.settings.config.budget.daily_usd),
        requested=Choice(first, row.task.model) if choice else None,
        home=str(app.home.root),
        prompt_dirs=app.settings.config.prompt_dirs,
        url=app.settings.config.url(engine),
        approved_prompts=approved_prompts(app, row) if task.prompt_file else None,
        is_by_agent=bool(row.progress.by_agent),
        has_exact_grants=True,
        message_id=f"runbell-{marker.partition('/')[0]}",
        last_queued=(queued.session_id or "", f"runbell-{queued.folder_name}")
        if queued and queued.engine == engine
        else None,
    )


def _last_answer(app: App, last: history.Run) -> str:
    """A run with nothing to report leaves the answer before it standing."""
    answer = history.texts(app.db, last.id).output or ""
    return answers.latest(app.db, last.task, but_not=is_quiet) if is_quiet(answer) else answer


def _checks(run: history.Run, given: history.Input) -> tuple[str, ...]:
    """What a person asks for just runs, but an event that they try meets the same filter as a real one."""
    only_if = () if given.has_passed else ("only_if",)
    if run.forced:
        return only_if if run.is_tried_event else ()
    return ("stop_when", *only_if)


def _last_revision(app: App, row: TaskRow) -> str | None:
    latest = history.latest_queued if row.task.deliver == "queue" else history.latest_completed
    last = latest(app.db, row.name)
    return last.facts.get("revision") if last else None


def _was_full(app: App, run: history.Run) -> bool:
    this_and_last = filter(None, (run, history.started_before(app.db, run)))
    return any(attempts.met(app.db, each, Setback.SESSION_FULL) for each in this_and_last)
