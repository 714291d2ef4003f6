"""What people are told, and when. Notices go into the outbox; `notifier.py` delivers them."""

import re
import zlib
from collections import defaultdict
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from runbell.app import restrictions
from runbell.app.context import App
from runbell.app.runs import budgets, goals, reports
from runbell.base.config import parse_config, read_config_text
from runbell.base.errors import BadInput
from runbell.base.vocabulary import GOOD, TROUBLE, Reason, State, Status, Trigger
from runbell.notify.addresses import PHONE, service_of
from runbell.notify.phones.link import is_linked
from runbell.run.inputs.prompt import NOTHING_TO_REPORT as NOTHING_TO_REPORT
from runbell.run.inputs.prompt import is_quiet
from runbell.run.inputs.prompt import says_nothing as says_nothing
from runbell.run.spec import Result
from runbell.store import history, notices, round_runs, runs, task_rows
from runbell.store.database import get_meta, set_meta, transaction
from runbell.store.history import Run
from runbell.store.task_rows import TaskRow
from runbell.task.model import Task
from runbell.task.parts import Notify
from runbell.task.validate import checked_defaults

LONGEST_BODY = 30_000
_LOOSENING_STANDS_AFTER_SECONDS = 86400
# Times, dates, counts, ids and temporary files. An exit code stays, and so does a name such as `test_2`.
_VARYING = (
    r"(?<!\S)(?!(?<=code )\d|(?:\S+::)?[A-Za-z_]+\d\d?[:.,]?(?!\S))\S*(?:\d|/tmp)\S*"
    r"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|AM|PM)\b"
)


def recipients(app: App, row: TaskRow | None) -> Notify:
    """A linked phone hears of every task, and only once where the task names its address too."""
    plan = _plan_of(app, row)
    if not app.home.phone.exists():
        return plan
    return replace(plan, to=(*(each for each in plan.to if not is_linked(app.home, each)), PHONE))


def _plan_of(app: App, row: TaskRow | None) -> Notify:
    """A task that nobody has approved does not choose who is told."""
    if row and row.parsed.definition and not (row.parsed.needs_approval and row.progress.anchor is None):
        return row.task.notify_plan
    with suppress(BadInput):
        return app.settings.usual_task.notify_plan
    return Notify()


def is_left_to_report(row: TaskRow, run: Run, result: Result) -> bool:
    """A step of `continuously` is told of at the end, unless it needs a person or one asked for it."""
    return (
        bool(row.parsed.continuous) and run.trigger == Trigger.SCHEDULE and result.reason != Reason.QUESTION
    )


def announce_run(
    app: App, row: TaskRow, run: Run, result: Result, now: float, *, last_answer: str | None, has_paused: bool
) -> None:
    """Changes the row, which the caller saves."""
    plan, name, is_of_round = recipients(app, row), row.name, bool(round_runs.Round.of(run))

    def tell(kind: str, title: str, *paragraphs: str | None) -> None:
        body = "\n\n".join(filter(None, paragraphs))
        if is_of_round and result.reason != Reason.QUESTION:  # a question has an answer of its own
            round_runs.hold(app.db, round_runs.Held(run.id, kind, title, body))
        else:
            post(app, plan, name, kind, title, body, now, run.id)

    if is_left_to_report(row, run, result):
        if has_paused and row.state != State.DONE:
            _report(app, row, "pause", now)
        elif plan.ping and result.status in GOOD:
            post(app, Notify((plan.ping,)), name, "ping", "ping", "", now, run.id)
        row.progress.alerted = None
    elif result.reason == Reason.QUESTION:
        how = "--allow, or --deny" if result.details.asks else "TEXT"
        why = result.output.strip() if result.details.asks else None
        tell(
            "question",
            f"{name} is waiting for you",
            result.error,
            why,
            f"Answer: runbell reply {run.id} {how}",
        )
    elif run.reply_to and result.status in (*GOOD, *TROUBLE):  # whoever replied may be away from the machine
        ending = " ".join(filter(None, (result.status, result.reason and f"({result.reason})")))
        changes = result.details.changes and f"Changes: runbell diff {run.id}"
        kind = "success" if result.status in GOOD else "failure"
        tell(kind, f"your reply to {name} {ending}", result.error, result.output.strip(), changes)
    elif result.status in TROUBLE:
        cause, more = cause_of(result), f"More: runbell show {run.id}"
        if has_paused:
            fix = f"Fix the cause, then: runbell reset {name}"
            tell("pause", f"{name} is paused after {row.progress.failures} failures", result.error, fix)
        elif row.progress.alerted != cause and result.status == Status.BLOCKED:
            tell("block", f"{name} is blocked ({result.reason})", result.error, more)
        elif row.progress.alerted != cause:
            ending = f"failed ({result.reason})" if result.reason else "ended in an unknown way"
            tell("failure", f"{name} {ending}", result.error, more)
        row.progress.alerted = cause
    elif result.status in GOOD:
        is_silent = result.status == Status.COMPLETED and is_quiet(result.output)
        has_changed = result.output.strip() not in ("", (last_answer or "").strip())
        is_wanted = not is_silent and ("success" in plan.on or ("change" in plan.on and has_changed))
        answer = result.output.strip() if is_wanted else None
        if row.progress.alerted:
            tell("recovery", f"{name} has recovered", answer or f"Run {run.id} {result.status}.")
        elif is_wanted:
            tell(
                "success",
                f"{name} {result.status}",
                answer,
                (result.branch or result.details.changes) and f"Changes: runbell diff {run.id}",
            )
        if (
            row.state == State.DONE
            and row.progress.runs_started <= 1
            and not (row.task.stop_when or row.parsed.continuous)
            and (is_wanted or is_silent)
        ):
            row.progress.told = State.DONE  # its one run has said all there is
        row.progress.alerted = None
        if plan.ping and not is_of_round:
            post(app, Notify((plan.ping,)), name, "ping", "ping", "", now, run.id)


def announce_budget(app: App, row: TaskRow, now: float) -> None:
    title = f"{row.name} has used up its budget"
    post(app, recipients(app, row), row.name, "block", title, budgets.spent_total(row) or "", now)


def _report(app: App, row: TaskRow, kind: str, now: float) -> None:
    """All that `continuously` says. Its last run stands for it in the inbox."""
    last = history.latest_started(app.db, row.name) or history.latest(app.db, row.name)
    if last and (goal := goals.goal_of(app, row)):
        body = "\n\n".join(f"{label}: {text}" for label, text in reports.report(row.name, goal))
        title = f"{row.name}: goal {reports.headline(goal)}"
        post(app, recipients(app, row), row.name, kind, title, body, now, last.id)
        runs.put_in_inbox(app.db, last)


def cause_of(result: Result) -> str:
    """One reason covers many causes. The words of the error tell them apart, less those that always vary."""
    words = set(re.findall(r"code \d+|\w{2,}", re.sub(_VARYING, " ", result.error or "")))
    return f"{result.status}: {result.reason} {zlib.crc32(ascii(sorted(words)).encode()):x}"


def _announce_end(app: App, row: TaskRow, last: Run, now: float) -> None:
    name, plan = row.base_name, recipients(app, row)
    parts = (each for each in task_rows.of_file(app.db, row.file) if each.parsed.present)
    if unmet := [each for each in parts if each.task.stop_when and not each.progress.stopped]:
        limit = "max_runs" if unmet[0].used_up else "until" if unmet[0].task.until else "schedule"
        where = "" if row.name == name else f" in {', '.join(each.name for each in unmet)}"
        why = f"It reached the end of `{limit}` before `stop_when` succeeded{where}."
        post(app, plan, name, "failure", f"{name} gave up", why, now, last.id)
    else:
        how = "`stop_when` succeeded." if row.progress.stopped else f"Its last run: {last.status}."
        post(app, plan, name, "end", f"{name} is done", how, now, last.id)


def announce_states(app: App, now: float) -> None:
    """Tasks that have ended, that wait for approval, or whose broken file has cost a slot."""
    if not any(_is_settled(app, row) for row in task_rows.untold(app.db, now)):
        return
    waiting: dict[Notify, list[str]] = defaultdict(list)
    with transaction(app.db):
        untold = [row for row in task_rows.untold(app.db, now) if _is_settled(app, row)]
        # Once for a file, however many directories it has.
        for (name, state), row in {(row.base_name, row.state): row for row in untold}.items():
            plan, last = recipients(app, row), history.latest(app.db, row.name)
            if state == State.NEEDS_APPROVAL:
                waiting[plan].append(name)
            elif state == State.INVALID and row.armed:
                post(app, plan, name, "block", f"{name} cannot run", str(row.parsed.error), now)
            elif state == State.DONE and last and not row.parsed.continuous and _is_done_everywhere(app, row):
                _announce_end(app, row, last, now)
        for row in untold:
            if row.state == State.DONE and row.parsed.continuous:
                _report(app, row, "end", now)
            row.progress.told = row.state
            task_rows.save(app.db, row)
        for plan, names in waiting.items():
            announce_approval(app, plan, names, "It is new in its repository, or has changed.", now)


def announce_loosening(app: App, now: float) -> None:
    """Once, to those who were told of trouble before it too. After a day it counts as meant."""
    warning, told = app.settings.warning, get_meta(app.db, "loosened")
    told_at, _, told_of = (told or "").partition(" ")
    if warning and warning != told_of:
        earlier = parse_config(restrictions.accepted_text(app.home), app.home.config).defaults
        plan = msgspec.convert({"schedule": "manual"} | checked_defaults(earlier), Task).notify_plan
        with transaction(app.db):
            everyone = Notify((*plan.to, *recipients(app, None).to))
            post(app, everyone, "", "block", "the settings have become looser", warning, now)
            set_meta(app.db, "loosened", f"{now} {warning}")
    elif warning and now - float(told_at) > _LOOSENING_STANDS_AFTER_SECONDS:
        restrictions.accept(app.home, read_config_text(app.home.config))
    elif told and not warning and not app.settings.error:
        set_meta(app.db, "loosened", None)


def announce_approval(app: App, plan: Notify, names: list[str], why: str, now: float) -> None:
    title = f"{names[0]} waits" if len(names) == 1 else f"{names[0]} and {len(names) - 1} more wait"
    post(app, plan, names[0], "approval", f"{title} for approval", f"{why}\n\nSee: runbell approve", now)


def post(
    app: App, plan: Notify, task: str, kind: str, title: str, body: str, now: float, run_id: int | None = None
) -> None:
    if len(body) > LONGEST_BODY:
        body = body[:LONGEST_BODY] + "… [cut]"
    for address in dict.fromkeys(plan.to):
        texts = {"kind": kind, "title": f"Runbell: {title}", "body": body}
        notices.add(app.db, task, run_id, now=now, address=address, service=service_of(address), **texts)


def _is_done_everywhere(app: App, row: TaskRow) -> bool:
    present = (each for each in task_rows.of_file(app.db, row.file) if each.parsed.present)
    return all(each.state == State.DONE and _is_settled(app, each) for each in present)


def _is_settled(app: App, row: TaskRow) -> bool:
    return row.state != State.DONE or not history.unfinished_of(app.db, row.name)
