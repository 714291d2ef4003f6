"""Keeps the names of Runbell 0.1.0 importable from their old places. Nothing in the package uses this.

`runbell/__init__.py` loads it when a module or a name is missing. Names here leave out `runbell.`.
"""

import os
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, AsyncExitStack
from dataclasses import is_dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache, partial, wraps
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from inspect import isfunction
from operator import attrgetter
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec

from runbell.app.context import App, View
from runbell.app.edits import authority
from runbell.app.edits.authority import Action
from runbell.app.edits.callers import Enclosing
from runbell.app.runs import changes, runner
from runbell.app.tasks.pins import digest_of
from runbell.app.tasks.reindex import reindex
from runbell.app.tasks.writing import Intent, set_intent
from runbell.app.views import feed, run_views
from runbell.app.views.run_record import RunRecord
from runbell.base.home import Home
from runbell.base.vocabulary import Setback, State, Status
from runbell.cli import display
from runbell.cli.common import current_home
from runbell.cluster.identity import worker_lock
from runbell.engines.guard.commands import each_denied
from runbell.engines.guard.reading import paths_read
from runbell.engines.guard.shell_words import Line
from runbell.library.folders import settings_folder
from runbell.run.details import Verification
from runbell.run.execution import start
from runbell.run.pull_request import body_for
from runbell.run.worktree.state import commit_subject
from runbell.store.history import Run
from runbell.store.task_rows import ParsedFile, Progress, TaskRow
from runbell.task.dialect import Timer
from runbell.task.file import read_task_text
from runbell.task.model import Task

_A = TypeVar("_A")
_T = TypeVar("_T", bound=Callable[..., object])

# An old module, and the modules that hold its names now, separated by spaces. It may itself still exist.
# The modules of a package follow it to its first new place, unless they are listed.
MODULES: dict[str, str] = {
    "app.allowing": "app.requests.grants",
    "app.announcing": "app.runs.announcements",
    "app.applying": "app.requests.merges",
    "app.approval": "app.requests.reviews",
    "app.catalog": "app.agents.catalog app.agents.installed app.views.prompt_views app.agents.library",
    "app.changes": "app.runs.changes app.requests.merges",
    "app.checking": "app.tasks.checks",
    "app.choosing": "app.agents.fallbacks",
    "app.claiming": "app.scheduler.claims",
    "app.connect": "app.setup.connect",
    "app.connect.opencode_config": "engines.opencode.settings",
    "app.context": "app.settings",
    "app.coordinating": "app.scheduler.coordinator",
    "app.courier": "app.runs.outbox",
    "app.dispatch": "app.scheduler.dispatch",
    "app.doctor": "app.setup.doctor",
    "app.drafts": "app.edits.drafts",
    "app.drift": "app.agents.drift",
    "app.editing": "app.edits.task_edits",
    "app.editors": "app.agents.editors app.views.editor_views",
    "app.explain": "app.views.explanations",
    "app.feed": "app.views.feed",
    "app.forecast": "app.views.forecasts",
    "app.guards": "app.edits.authority app.edits.ceilings app.edits.callers",
    "app.importing": "app.requests.imported_jobs",
    "app.index": "app.tasks.index app.tasks.stamps",
    "app.inputs": "app.requests.inputs",
    "app.losing": "app.runs.lost_runs",
    "app.outlook": "app.views.outlook",
    "app.pausing": "app.requests.pause_switch app.tasks.pauses app.tasks.cursors app.edits.task_edits",
    "app.pins": "app.tasks.pins",
    "app.placing": "app.agents.placements app.agents.installed",
    "app.preview": "app.requests.dry_runs",
    "app.proof": "app.setup.proof",
    "app.punctual": "app.scheduler.early_starts",
    "app.records": "app.runs.records",
    "app.reindex": "app.tasks.reindex",
    "app.results": "app.runs.results",
    "app.retention": "app.runs.retention app.requests.run_control",
    "app.retrying": "app.runs.retries app.runs.retry_rules",
    "app.run_views": "app.views.run_views app.context base.clock",
    "app.runner": "app.runs.runner",
    "app.running": "app.requests.run_control app.runs.progress",
    "app.saving": "app.edits.task_files",
    "app.service.installing": "app.setup.daemon_service",
    "app.service.manager": "app.service.systems",
    "app.service.worker": "app.setup.worker_service",
    "app.sessions": "app.requests.follow_ups app.agents.open_sessions",
    "app.signing_in": "app.requests.credentials",
    "app.sources": "app.tasks.sources",
    "app.sourcing": "app.requests.source_changes",
    "app.specs": "app.scheduler.specs app.agents.installed app.tasks.index app.runs.retry_rules",
    "app.spending": "app.runs.spending app.runs.budgets",
    "app.status_views": "app.views.status_views",
    "app.task_views": "app.views.task_views app.views.rules",
    "app.tick": "app.scheduler.rounds",
    "app.tick_once": "app.scheduler.rounds",
    "app.timers": "app.tasks.cursors",
    "app.trial": "app.setup.trial",
    "app.triggers": "app.runs.triggers app.runs.followers app.tasks.chains",
    "app.uninstall": "app.setup.uninstall",
    "app.views": "app.views.run_views app.views.status_views app.views.task_views app.views.rules",
    "app.webhooks": "app.tasks.webhooks app.requests.credentials",
    "cli.catalog": "cli.setup.catalog",
    "cli.codex_schedule": "cli.migration.codex_schedule",
    "cli.connecting": "cli.setup.connections",
    "cli.dashboard": "cli.setup.dashboard",
    "cli.doctor": "cli.setup.doctor",
    "cli.history": "cli.runs.history",
    "cli.importing": "cli.migration.imports",
    "cli.listing": "cli.tasks.table",
    "cli.managing": "cli.tasks.actions",
    "cli.opencode_scheduler": "cli.migration.opencode_scheduler",
    "cli.opening": "cli.runs.session",
    "cli.quickstart": "cli.setup.quickstart",
    "cli.reading": "cli.tasks.details",
    "cli.review": "cli.runs.review",
    "cli.running": "cli.runs.control",
    "cli.scheduler": "cli.setup.scheduler",
    "cli.service": "cli.setup.service",
    "cli.settings": "cli.setup.settings",
    "cli.showing": "cli.display",
    "cli.signals": "cli.tasks.notifications",
    "cli.sources": "cli.tasks.sources",
    "cli.task_options": "cli.tasks.options",
    "cli.usage": "cli.runs.usage",
    "cli.worker": "cli.setup.worker",
    "cli.writing": "cli.tasks.edits",
    "compat.claude": "compat.schedulers.claude",
    "compat.codex_app": "compat.schedulers.codex_app",
    "compat.codex_schedule": "compat.schedulers.codex_schedule",
    "compat.copilot_fields": "compat.schedulers.copilot_fields",
    "compat.copilot_scheduler": "compat.schedulers.copilot_scheduler",
    "compat.gemini_scribe": "compat.schedulers.gemini_scribe",
    "compat.hermes": "compat.schedulers.hermes",
    "compat.openclaw": "compat.schedulers.openclaw",
    "compat.opencode_manager": "compat.schedulers.opencode_manager",
    "compat.opencode_rules": "compat.schedulers.opencode_rules compat.schedulers.opencode_settings",
    "compat.opencode_settings": "compat.schedulers.opencode_settings",
    "compat.opencode_tasks": "compat.schedulers.opencode_tasks",
    "compat.scribe_policy": "compat.schedulers.scribe_policy",
    "daemon.door": "daemon.listener",
    "daemon.doors": "daemon.site",
    "daemon.lull": "daemon.idle",
    "engines.asking": "engines.shared.asking",
    "engines.json_attempt": "engines.shared.json_attempt",
    "engines.limits": "engines.shared.limits",
    "engines.prices": "engines.shared.prices",
    "engines.queueing": "engines.shared.queueing",
    "engines.servers": "engines.shared.servers",
    "engines.verdicts": "engines.shared.verdicts",
    "mcp.codex_tools": "mcp.toolsets.codex_tools",
    "mcp.copilot_tools": "mcp.toolsets.copilot_tools",
    "mcp.opencode_tools": "mcp.toolsets.opencode_tools",
    "mcp.runbell_tools": "mcp.toolsets.runbell_tools",
    "mcp.shims": "mcp.toolsets.shims",
    "run.briefing": "run.inputs.briefing",
    "run.conditions": "run.execution.conditions",
    "run.driver": "run.execution.driver",
    "run.logs": "run.recording.logs",
    "run.meter": "run.recording.meter",
    "run.output": "run.recording.output",
    "run.process": "run.execution.process",
    "run.prompt": "run.inputs.prompt",
    "run.recorder": "run.recording.recorder",
    "run.request": "run.inputs.request",
    "run.secrets": "run.inputs.secrets",
    "run.spec": "run.details",
    "run.start": "run.execution.start",
    "run.tally": "run.recording.tally",
    "run.watchdog": "run.execution.watchdog",
    "store.holiday": "store.global_pause",
    "store.passes": "store.sign_ins",
    "store.tasks": "store.task_rows",
    "timing.recurrence": "timing.rrule.recurrence",
    "timing.rule": "timing.rrule.rule",
    "timing.rule_calendar": "timing.rrule.rule_calendar",
    "timing.rule_summary": "timing.rrule.rule_summary",
    "web.api.runs": "web.api.history",
}

# An old `module.name`, and what it is called now: `name` in those modules, or `module:name` anywhere.
NAMES: dict[str, str] = {
    "agent.failures.may_pass": "is_temporary",
    "app.announcing.TROUBLE": "base.vocabulary:TROUBLE",
    "app.dispatch.SAVE_PATIENCE_SECONDS": "LONGEST_SAVE_SECONDS",
    "app.doctor.engines.VERSION_PATIENCE_SECONDS": "VERSION_TIMEOUT_SECONDS",
    "app.runner.START_PATIENCE_SECONDS": "START_TIMEOUT_SECONDS",
    "cluster.link.PATIENCE_SECONDS": "CALL_TIMEOUT_SECONDS",
    "daemon.door.Door": "Listener",
    "daemon.doors.DoorKeeper": "Site",
    "daemon.lull.Lull": "IdleCheck",
    "engines.copilot.plugin.PROOF": "engines.guard.hook:PROOF",
    "engines.gemini.overlay.PROOF": "engines.guard.hook:PROOF",
}

_ADAPTERS: dict[str, object] = {}

# Old modules whose functions gave flat task rows, runs as dictionaries, or states as plain text.
_RESHAPED = """store.tasks app.approval app.drafts app.editing app.editors app.explain app.index app.inputs
    app.pausing app.running app.saving app.status_views app.task_views app.views mcp.shims
    web.api.runs"""


def adapts(module: str) -> Callable[[_T], _T]:
    """Offers a function or class of this file in an old module, in place of one whose shape has changed."""

    def register(adapter: _T) -> _T:
        _ADAPTERS[f"{module}.{adapter.__name__}"] = adapter
        return adapter

    return register


def _places(old: str) -> list[str]:
    if old in MODULES:
        return MODULES[old].split()
    package, _, name = old.rpartition(".")
    if package and (places := _places(package)) and _exists(f"{places[0]}.{name}"):
        return [f"{places[0]}.{name}"]
    return []


def _exists(module: str) -> bool:
    package, _, name = f"runbell.{module}".rpartition(".")
    folders = vars(import_module(package)).get("__path__", [])
    return any(found.name == name for found in pkgutil.iter_modules(folders))


def _changed_names(old: str) -> list[str]:
    pairs = (key.rpartition(".") for key in (*NAMES, *_ADAPTERS))
    return [name for module, _, name in pairs if module == old]


def find_name(module: ModuleType, name: str) -> object:
    """What `module.name` used to be."""
    old = module.__name__.removeprefix("runbell.")
    key = f"{old}.{name}"
    if key in _ADAPTERS:
        return _ADAPTERS[key]
    current = NAMES.get(key, name)
    if ":" in current:
        return pkgutil.resolve_name(f"runbell.{current}")
    holders = [vars(module), *(vars(import_module(f"runbell.{place}")) for place in _places(old))]
    if name == "__all__":
        held = {each for holder in holders for each in holder if not each.startswith("_")}
        return sorted(held.union(_changed_names(old)))
    for holder in holders:
        if current in holder:
            return _giving_old_shapes(holder[current]) if old in _RESHAPED.split() else holder[current]
    if key in MODULES:
        return import_module(f"runbell.{key}")
    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")


def find_module(name: str) -> ModuleSpec | None:
    old = name.removeprefix("runbell.")
    return ModuleSpec(name, _OldModule(), is_package=True) if _places(old) or _changed_names(old) else None


class _OldModule(Loader):
    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("runbell.")
        places = _places(old)
        if len(places) == 1 and not _changed_names(old) and old not in _RESHAPED.split():
            # The very same module, so that patching it under either name has an effect.
            sys.modules[module.__name__] = import_module(f"runbell.{places[0]}")
        else:
            vars(module)["__getattr__"] = partial(find_name, module)


# Adapters. Each has the old name and arguments.


@adapts("app.guards")
def permit(app: App, name: str | None = None, *, ends_it: bool = False) -> Enclosing | None:
    return authority.permit(app, Action.DISABLE if ends_it else Action.SAVE, name)


@adapts("app.guards")
def admit(app: App, name: str | None = None, task: Task | None = None, *, ends_it: bool = False) -> None:
    authority.admit(app, Action.DISABLE if ends_it else Action.SAVE, name, task)


def _require_person(app: App, what: str) -> None:
    authority.permit(app, Action.ADMINISTER)


_ADAPTERS["app.guards.require_person"] = _require_person


@adapts("cli.common")
def require_person(what: str) -> None:
    authority.permit_administration(current_home())


@adapts("app.service.installing")
def refuse_inside_run() -> None:
    authority.permit_administration(Home())


# The package itself no longer needs these.


@adapts("app.changes")
def diff_view(run: Run, *options: str) -> View:
    text = "" if changes.is_unchanged(run) else changes.diff(run, *options).encode(errors="replace").decode()
    return {"id": run.id, "branch": run.branch, "commit": run.commit_hash, "diff": text}


@adapts("app.reindex")
def index_new(app: App, file: str, timer: Timer | None, now: float) -> None:
    digest = digest_of(read_task_text(app.home.tasks / file))
    set_intent(app, file, Intent(digest, is_by_agent=False, timer=timer))
    reindex(app, [file], now)


@adapts("run.pull_request")
def describe(task: str, run_id: int, answer: str, verification: Verification | None) -> tuple[str, str]:
    return commit_subject(task, run_id), body_for(task, run_id, answer, verification)


@adapts("base.clock")
def utc_now() -> datetime:
    return datetime.now(UTC)


@adapts("compat.files")
def applications_folder() -> Path:
    return settings_folder(os.environ)


@adapts("engines.guard.commands")
def find_denied(line: Line, patterns: list[str]) -> str | None:
    return next(each_denied(line, patterns), None)


@adapts("engines.guard.commands")
def git_history_paths(line: Line) -> list[str] | None:
    return paths_read(line) if line.commands[0][0] == "git" else None


@adapts("mcp.shims")
def next_run(row: TaskRow) -> float | None:
    return row.next_slot


_ADAPTERS["cli.codex_schedule.Decorated"] = Callable[..., None]


# A run's JSON was a dictionary.


def _giving_old_shapes(value: object) -> object:
    return (
        wraps(value)(lambda *given, **named: _old_shape(value(*given, **named)))
        if isfunction(value)
        else value
    )


def _old_shape(value: object) -> object:
    match value:
        case TaskRow():
            return _FlatRow(**{name: getattr(value, name) for name in _FlatRow.__struct_fields__})
        case RunRecord():
            return _as_view(value)
        case StrEnum():
            return value.value
        case list():
            return list(map(_old_shape, value))
        case dict():
            return {key: _old_shape(each) for key, each in value.items()}
        case _ if is_dataclass(value) and hasattr(value, "items"):  # a page of the API
            return replace(cast(Any, value), items=_old_shape(value.items))
    return value


@adapts("app.feed")
class Feed(feed.Feed):
    def news(self) -> Iterator[tuple[str, Any]]:
        return ((kind, _old_shape(news)) for kind, news in super().news())


@adapts("app.views")
@adapts("app.run_views")
def run_view(app: App, run: Run, *, with_texts: bool = False) -> View:
    return _as_view(run_views.run_record(app, run, with_texts=with_texts))


@adapts("app.views")
@adapts("app.run_views")
def inbox_view(app: App, run: Run) -> View:
    return _as_view(run_views.inbox_record(app, run))


def _as_view(record: RunRecord) -> View:
    return msgspec.json.decode(msgspec.json.encode(record), type=View)


@adapts("cli.showing")
def print_run(run: View, *, just_watched: bool = False) -> None:
    display.print_run(msgspec.convert(run, RunRecord), just_watched=just_watched)


@adapts("cli.showing")
def duration(run: View) -> str | None:
    return display.duration(cast(RunRecord, SimpleNamespace(**run)))


def _some_fields(name: str, kind: type[msgspec.Struct], names: str) -> type[msgspec.Struct]:
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    return msgspec.defstruct(name, [(each, types[each]) for each in names.split()])


_ADAPTERS["web.api.shapes.ListedRun"] = _some_fields(
    "ListedRun",
    RunRecord,
    """id task status reason trigger count scheduled_at started_at finished_at engine model session_id usage
    denials branch commit error notes unread""",
)
_ADAPTERS["web.api.shapes.RunView"] = Annotated[View, RunRecord]


# These were `Literal` types.


def _literal(words: Iterable[StrEnum]) -> object:
    return Literal[tuple(word.value for word in words)]


_ADAPTERS |= {
    **dict.fromkeys(("app.views.RunStatus", "app.run_views.RunStatus"), _literal(Status)),
    **dict.fromkeys(("app.views.TaskState", "app.task_views.TaskState"), _literal(State)),
    "engines.events.EndStatus": _literal(list(Status)[2:]),
    "engines.events.Retry": _literal(Setback),
}


# A task's row was flat. A flat row answers for its own `parsed` and `progress`, so the package takes it.

_FLAT_FIELDS = """id stamp linked present error digest version changed_at schedule summary zone enabled
    on_host manual max_runs delete_when_done engine cwd description anchor until_at cursor next_at
    runs_started failures paused definition needs_approval stopped follows has_webhook webhook_secret alerted
    told"""
# Those come first, in their order. The package also needs whatever has been added since.
_ALL_FIELDS = dict.fromkeys(
    (*_FLAT_FIELDS.split(), *ParsedFile.__struct_fields__, *Progress.__struct_fields__)
)
_DERIVED = {
    name: member
    for name, member in (vars(Progress) | vars(TaskRow)).items()
    if isinstance(member, property) or isfunction(member)
}


def _field_of(part: str, name: str) -> property:
    return property(attrgetter(f"{part}.{name}"), lambda row, value: setattr(getattr(row, part), name, value))


for _part, _kind in (("parsed", ParsedFile), ("progress", Progress)):
    for _name in _kind.__struct_fields__:
        setattr(TaskRow, _name, _field_of(_part, _name))

_ADAPTERS["store.tasks.TaskRow"] = _FlatRow = msgspec.defstruct(
    "TaskRow",
    [
        ("name", str),
        ("file", str),
        *((name, Any, getattr(TaskRow("", ""), name)) for name in _ALL_FIELDS),
    ],
    namespace=_DERIVED
    | dict.fromkeys(("parsed", "progress"), property(lambda row: row))
    | {"copy": lambda row: msgspec.structs.replace(row)},
)


# The runs of one slot paused for each other.

for _start in (start.Start, start.Underway):
    setattr(_start, "make_way", lambda self: None)  # noqa: B010


# These called their time limit `patience`.


@adapts("app.runner")
class LocalRunner(runner.LocalRunner):
    def __init__(self, home: Home, patience: float = 0, *, forks: bool = False) -> None:
        super().__init__(home, patience, forks=forks)


@adapts("cluster.identity")
def only_worker(home: Home, patience: float) -> AbstractContextManager[None]:
    return worker_lock(home, patience)


@adapts("agent.tools.served")
async def served_tools(servers: dict[str, dict[str, Any]], patience: float, stack: AsyncExitStack) -> object:
    from runbell.agent.tools.served import tools_of_servers

    return await tools_of_servers(servers, patience, stack)


@cache
def _link() -> type:
    """Made on demand, since it needs the `cluster` extra."""
    from runbell.cluster.link import CALL_TIMEOUT_SECONDS, WorkerLink

    class Link(WorkerLink):
        async def call(
            self,
            name: str,
            request: object,
            answer_type: type[_A],
            *,
            patience: float = CALL_TIMEOUT_SECONDS,
            seconds: float | None = None,
        ) -> _A:
            return await super().call(name, request, answer_type, seconds=seconds or patience)

    return Link


NAMES["cluster.link.Link"] = "moved:_Link"


def __getattr__(name: str) -> type:
    if name == "_Link":
        return _link()
    raise AttributeError(name)
