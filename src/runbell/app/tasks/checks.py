"""What is wrong with a task beyond its syntax, and what is merely worth a warning."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

from runbell.app.agents.catalog import vet_choices
from runbell.app.agents.installed import engine_of, environment, search_path
from runbell.app.context import App
from runbell.app.tasks import index
from runbell.app.tasks.chains import cycle_through, leaders_of
from runbell.app.tasks.sources import source_of
from runbell.base.clock import from_epoch
from runbell.base.errors import BadInput, did_you_mean
from runbell.base.home import expand_path
from runbell.base.vocabulary import Reason
from runbell.engines.guard.describe import asked_in_vain
from runbell.engines.protocol import Blocked
from runbell.engines.registry import (
    check_engines_of,
    fallback_objections,
    find_program_for,
    get_engine,
    objections,
)
from runbell.engines.shared.prices import rates_of
from runbell.library.folders import global_prompt_folders
from runbell.library.included import find_included
from runbell.library.skills import find_skills
from runbell.notify.addresses import filled, has_variables
from runbell.run.recording.meter import unmeasurable
from runbell.store import history, task_rows
from runbell.store.task_rows import TaskRow
from runbell.task.dialect import PROJECT_TASKS, Dialect, ProjectDialect
from runbell.task.directories import Glob, labelled, remarks_on
from runbell.task.engines import OWN_AGENT
from runbell.task.file import fan_out, parse_task, read_task_text
from runbell.task.frontmatter import parse_document
from runbell.task.model import Task
from runbell.task.names import TaskName
from runbell.task.problem import Problem
from runbell.task.rule_spelling import doubts_about
from runbell.task.timing import timetable_of, until_of
from runbell.task.values import typed_settings
from runbell.task.watch import watch_is_out_of_reach, watch_starts_elsewhere
from runbell.timing.schedule import parse_schedule
from runbell.timing.timetable import Timetable

MAY_DROP_EVENTS = (
    "Events that come close together, or during a pause, are dropped. "
    "Add `overlap: queue` to keep them all, or `overlap: skip` if that is meant."
)
_COSTLY_INTERVAL = timedelta(minutes=5)


@dataclass
class Report:
    path: str
    error: str | None = None
    warnings: list[str] = field(default_factory=list)


def check_files(app: App, files: Sequence[Path], now: float) -> list[Report]:
    """With no files, every task. A task's name stands for its file."""
    index.refresh(app, now)
    rows = task_rows.listing(app.db)
    known = {row.base_name: app.home.tasks / row.file for row in rows}
    errors = {app.home.tasks / row.file: row.parsed.error for row in rows}
    paths = [file if os.path.lexists(file) else known.get(str(file), file) for file in files] or errors
    if not paths and app.settings.error:
        return [Report(str(app.home.config), app.settings.error)]
    reports = [
        Report(str(path), errors[path]) if errors.get(path) else _check_file(app, path, now) for path in paths
    ]
    strays = [name for name, keys in app.settings.config.overrides.items() if keys and name not in known]
    if strays and not files:
        reports.append(
            Report(str(app.home.config), warnings=[_stray_overrides(app, name) for name in strays])
        )
    return reports


def _check_file(app: App, path: Path, now: float) -> Report:
    found: list[str] = []
    folder = Path(os.path.abspath(path)).parent
    source = source_of(app, folder / path.name)
    rows = (
        [row for row in task_rows.of_file(app.db, source.file(path.name)) if row.parsed.present]
        if source
        else []
    )
    is_in_repository = folder.parts[-2:] == PROJECT_TASKS.parts and folder != app.home.tasks
    dialect = source.dialect if source else ProjectDialect(folder) if is_in_repository else Dialect(folder)
    # Looking further would start programs in a stranger's directory, with a stranger's variables.
    is_unseen = is_in_repository and not any(not row.parsed.needs_approval for row in rows)

    name = rows[0].name if rows else path.stem

    def check(task: Task) -> None:
        found.extend(vet(app, task, with_choices=not is_unseen, name=name))

    try:
        text = read_task_text(path)
        overrides = app.settings.overrides_of(TaskName.of(name).base) if rows else None
        task = parse_task(text, path, app.settings.defaults, check, dialect, overrides)
    except BadInput as error:
        return Report(str(path), str(error))
    found += dialect.notes(settings := parse_document(text).settings)
    own = typed_settings(dialect.read(settings))
    stated, usual = own.get("permissions"), app.settings.usual_task.rules
    if isinstance(stated, dict) and "preset" not in stated and usual.preset not in ("workspace", "full"):
        found.append(
            f"`permissions` replaces the default, so it is `workspace`. Add `preset: {usual.preset}`."
        )
    if (task.after or task.webhook) and task.overlap != "queue" and own.get("overlap") != "skip":
        found.append(MAY_DROP_EVENTS)
    if is_unseen:
        found.append("It is not approved here, so its engine and files were not checked.")
    else:
        found += remarks_on(task.cwd)
        found += [text for each in fan_out("", task).values() for text in warnings(app, each, now, name)]
    try:
        check_timely(app, task, now)
    except Problem as problem:
        found.append(str(problem))
    return Report(str(path), warnings=list(dict.fromkeys(found)))


def vet(app: App, task: Task, *, with_choices: bool = True, name: str | None = None) -> list[str]:
    """Raises for what the engine cannot do. `with_choices` asks its program, and may give warnings."""
    check_engines_of(app.settings.config, task)
    engine = engine_of(app, task)
    for key, objection in (objections(engine, task) or fallback_objections(engine, task)).items():
        raise Problem(objection, tuple(key.split(".")))
    if name and (circle := cycle_through(app, name, task)):
        raise Problem(f"the tasks would start each other without end: {' after '.join(circle)}.", ("after",))
    _check_priced(app, task, engine)
    _check_addresses(task)
    labelled(task.cwd)  # refuses a glob that matches too much
    # An engine that lacks the model is what a fallback is for, and a worker has models of its own.
    if not with_choices or task.worker:
        return []
    try:
        return vet_choices(app, task)
    except Problem as problem:
        if task.fallback and problem.key != ("agent",):
            return [f"Runs will use the `fallback`: {problem}"]
        raise


def _check_priced(app: App, task: Task, engine: str) -> None:
    """A name without a dash may be an alias, which only a run resolves."""
    is_capped = task.budget and task.budget.is_in_dollars
    if is_capped and task.model and re.search("[-/]", task.model) and not get_engine(engine).tells_cost:
        model = get_engine(engine).split_model(task.model)[0] or ""
        if not rates_of(model, app.home.prices):
            raise Problem(unmeasurable(task.model), ("budget",))


def _check_addresses(task: Task) -> None:
    plan = task.notify_plan
    if plan.ping and not has_variables(plan.ping) and not plan.ping.startswith(("http://", "https://")):
        raise Problem("takes an http:// or https:// URL.", ("notify", "ping"))
    for address in (each for each in plan.to if not has_variables(each)):
        from runbell.notify.sending import check  # slow to load

        try:
            check(address)
        except BadInput as error:
            raise Problem(str(error), ("notify",)) from None


def _loose_ends(app: App, task: Task, name: str) -> Iterator[str]:
    for leader in leaders_of(name, task):
        if not task_rows.exists(app.db, leader):
            advice = f" A list needs brackets: `after: [{leader}]`." if "," in leader else ""
            yield f"`after` names `{leader}`, and there is no such task yet.{advice}"
    yield from filter(
        None, (watch_starts_elsewhere(task), watch_is_out_of_reach(task, _directory(app, task)))
    )
    plan = task.notify_plan
    if plan.on and not plan.to and not app.home.phone.exists():
        yield "`notify` has no `to`, here or under [defaults], so nobody is told."
    for address in filter(None, (*plan.to, plan.ping, getattr(task.webhook, "secret", None))):
        try:
            filled(address, environment(app))
        except BadInput as error:
            yield str(error)


def check_new_schedule(app: App, task: Task, now: float) -> None:
    """A file that already has a doubtful one only gets a warning: it may have run so for months."""
    if doubt := parse_schedule(task.schedule_text).doubt:
        raise Problem(doubt, ("schedule",))
    check_timely(app, task, now)


def check_timely(app: App, task: Task, now: float) -> None:
    timetable = as_if_new(app, task, now)
    if timetable.schedule.is_manual or timetable.schedule.starts_at_once or task.start_now:
        return
    if not timetable.next_after(from_epoch(now)):
        if timetable.schedule.next_after(from_epoch(now), zone=timetable.zone, anchor=timetable.anchor):
            raise Problem("none of its times is inside `window` and before `until`.", ("schedule",))
        raise Problem(f"{timetable.schedule.summary} is in the past. Give a time to come.", ("schedule",))


def warnings(app: App, task: Task, now: float, task_name: str = "") -> list[str]:
    found = [*_loose_ends(app, task, task_name), *doubts_about(task.rules, _directory(app, task))]
    found += asked_in_vain(task.rules)
    if (schedule := parse_schedule(task.schedule_text)).doubt:
        found.append(f"`schedule`: {schedule.doubt} Until then it is read as: {schedule.summary}.")
    if task.worker:  # all else is that machine's
        if not app.settings.config.cluster.address:
            found.append("Runs will wait until `cluster.address` is set.")
        return found
    name = engine_of(app, task)
    if objected := objections(name, task):
        return [f"Runs will be blocked: `{key}`: {text}" for key, text in objected.items()]
    engine = get_engine(name)
    try:
        find_program_for(
            task, engine, app.settings.config.program(name), task.env.get("PATH") or search_path(app)
        )
        engine.check_login(task, environment(app, task.env), app.settings.config.url(name))
    except (Blocked, BadInput) as blocked:
        found.append(f"Runs will {'use the `fallback`' if task.fallback else 'be blocked'}: {blocked}")
    else:
        if not engine.needs_only_key and (last := history.signed_out(app.db, name)):
            found.append(f"The last run on {name} was blocked, and so may this task's be: {last.error}")
    if engine.is_agent and re.fullmatch("[0-9]{1,2}", str(task.timeout)):
        found.append(f"`timeout: {task.timeout}` is in seconds. For minutes, write `{task.timeout}m`.")
    if task.mcp:
        found += _unfilled_secrets(app, task)
    if isinstance(task.cwd, str) and not os.path.isdir(expand_path(task.cwd)):
        until = f"a directory matches {task.cwd}" if Glob.of(task.cwd) else f"the directory {task.cwd} exists"
        found.append(f"Runs will be blocked until {until}.")
    elif task.prompt_file or task.attachments or task.skills:
        with suppress(BadInput):  # a broken env file
            found += _missing_files(app, task)
    if task.worktree or task.rules.sandbox or engine.confines(task.rules):
        try:
            check_isolation(task, _directory(app, task), environment(app, task.env))
        except (Blocked, BadInput) as error:
            found.append(f"Runs will be blocked: {error}")
    if task.deliver == "queue" and engine.queue_server and not app.settings.config.url(name):
        url = f"engines.{name}.url"
        found.append(f"Runs will be blocked until `{url}` says where `{engine.queue_server}` listens.")
    slots = as_if_new(app, task, now).upcoming(from_epoch(now), 5)
    if (
        engine.is_agent
        and not task.only_if
        and any(later - earlier < _COSTLY_INTERVAL for earlier, later in pairwise(slots))
    ):
        found.append("Runs are less than 5 minutes apart, which can use up an agent's quota quickly.")
    return found


def remarks_on_saved(app: App, rows: list[TaskRow], now: float) -> list[str]:
    """What whoever saved these tasks should be told."""
    checked = (row for row in rows if not row.parsed.error and not row.parsed.needs_approval)
    return list(
        dict.fromkeys(
            [*app.remarks, *(text for row in checked for text in warnings(app, row.task, now, row.name))]
        )
    )


def remarks_on_overrides(app: App, name: str, now: float) -> list[str]:
    """What whoever has just set them should be told."""
    index.refresh(app, now)
    if not (rows := [row for row in task_rows.listing(app.db) if row.base_name == name]):
        return [_stray_overrides(app, name)]
    report = _check_file(app, app.home.tasks / rows[0].file, now)
    return [report.error] if report.error else report.warnings


def _stray_overrides(app: App, name: str) -> str:
    names = {TaskName.of(each).base for each in task_rows.names(app.db)}
    hint = did_you_mean(next((each for each in names if each.endswith(f"/{name}")), name), names)
    return f"[overrides] names `{name}`, and there is no such task, so it has no effect.{hint}"


def check_isolation(task: Task, cwd: Path, env: dict[str, str]) -> None:
    """Raises `Blocked` where there can be no worktree or no sandbox."""
    from runbell.run.sandbox import find_bubblewrap
    from runbell.run.worktree.creating import find_repository

    if task.worktree_plan:
        find_repository(task.worktree_plan, cwd, env)
    if get_engine(task.engine or OWN_AGENT).confines(task.rules):
        from runbell.run.confinement.availability import why_unavailable
        from runbell.run.confinement.enclosure import check_folders

        if why := why_unavailable(env):
            raise Blocked(Reason.PERMISSIONS, why)
        check_folders(task, cwd.resolve(), env)
    elif task.rules.sandbox:
        find_bubblewrap(env)


def _unfilled_secrets(app: App, task: Task) -> list[str]:
    from runbell.run.inputs.secrets import Secrets

    try:
        Secrets().fill_servers(task, environment(app, task.env), _directory(app, task))
    except (Blocked, BadInput) as error:
        return [f"Runs will be blocked: {error}"]
    return []


def _directory(app: App, task: Task) -> Path:
    return expand_path(task.cwd) if isinstance(task.cwd, str) else app.home.work_folders


def _missing_files(app: App, task: Task) -> list[str]:
    cwd = _directory(app, task)
    env = environment(app, task.env)
    folders = global_prompt_folders(app.home, app.settings.config.prompt_dirs, env)
    skills = find_skills(cwd, env)
    found = [
        f"The skill `{name}` was not found, and will be left out."
        for name in task.skills
        if name not in skills
    ]
    for written in filter(None, (task.prompt_file, *task.attachments)):
        try:
            find_included(written, cwd, folders, is_prompt=written == task.prompt_file)
        except BadInput as error:
            has_snapshot = written == task.prompt_file and task.prompt_fallback == "snapshot"
            found.append(f"Runs will {'use the snapshot' if has_snapshot else 'be blocked'}: {error}")
    return found


def as_if_new(app: App, task: Task, now: float) -> Timetable:
    zone, anchor = task.timezone or app.settings.zone, from_epoch(int(now))
    return timetable_of(task, zone, anchor, until_of(task, zone, anchor))
