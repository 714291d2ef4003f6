"""The engines of this version, loaded on first use."""

import importlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from runbell.base.config import Config
from runbell.base.errors import BadInput, did_you_mean
from runbell.base.home import expand_path
from runbell.base.programs import find_on_path
from runbell.base.vocabulary import Reason
from runbell.engines.acp.known import KNOWN
from runbell.engines.guard.describe import rule_faults
from runbell.engines.protocol import AGENT_KEYS, Blocked, Engine
from runbell.engines.shared.queueing import queue_objections
from runbell.task.engines import AGENT_NAMES, ENGINE_NAMES, ENGINES, NAME_PATTERN, SCRIPTS, speaks_acp
from runbell.task.model import Task
from runbell.task.permissions import Permissions
from runbell.task.problem import Problem

# Keys that only some engines honour; see `Engine.keys`.
_ENGINE_KEYS = (*sorted(AGENT_KEYS), "deliver", "opencode_permission")
_UNSET = Task(schedule="manual")


@cache
def get_engine(name: str) -> Engine:
    if speaks_acp(name):
        from runbell.engines.acp.engine import Acp

        return Acp(name)
    engine: Engine = getattr(importlib.import_module(f"runbell.engines.{name}"), ENGINES[name][0])()
    return engine


def engine_names(config: Config) -> tuple[str, ...]:
    """All that a task can name."""
    configured = (name for name, each in config.engines.items() if each.acp)
    return tuple(dict.fromkeys((*ENGINE_NAMES, *KNOWN, *configured)))


def acp_engines(config: Config, search_path: str) -> Iterator[str]:
    """Those that have a setting, or are well known and installed."""
    for name in filter(speaks_acp, engine_names(config)):
        if config.program(name) or find_on_path(KNOWN[name].command[0], search_path):
            yield name


def check_engine_name(config: Config, name: str, as_written: str) -> None:
    if name not in (names := engine_names(config)):
        other = f"Add an agent that speaks ACP with `{get_engine(name).install}`."
        hint = did_you_mean(name, names) or f" The engines are {', '.join(names)}. {other}"
        raise BadInput(f"{as_written} is no engine.{hint}")


def check_engines_of(config: Config, task: Task) -> None:
    for key, name in (("engine", task.engine), *(("fallback", each.engine) for each in task.fallbacks)):
        try:
            check_engine_name(config, name or AGENT_NAMES[0], repr(name))
        except BadInput as error:
            raise Problem(str(error), (key,)) from None


def check_engine_settings(config: Config) -> None:
    for name, stated in config.engines.items():
        if stated.acp and not speaks_acp(name):
            raise BadInput(_has_own_engine(name))
        if stated.acp and not re.fullmatch(NAME_PATTERN, name):
            raise BadInput(f"[engines.{name}]: name it with small letters, digits, `-` and `_`.")
        check_engine_name(config, name, f"[engines.{name}]")


def check_arguments(name: str, arguments: tuple[str, ...] | None) -> None:
    if arguments is not None and not speaks_acp(name):
        raise Blocked(Reason.ENGINE, _has_own_engine(name))


def _has_own_engine(name: str) -> str:
    return f"[engines.{name}] takes no `acp`, since {name} has an engine of its own. Call it {name}-acp."


def find_program(engine: Engine, configured: str | None, search_path: str) -> Path:
    for program in [str(expand_path(configured))] if configured else engine.programs:
        if found := find_on_path(program, search_path):
            return Path(os.path.abspath(found))
    search_path = os.pathsep.join(dict.fromkeys(search_path.split(os.pathsep)))
    setting = f"`runbell config set engines.{engine.name}.program PATH`"
    if not configured and not engine.programs:
        raise Blocked(Reason.ENGINE, f"`{engine.name}` is no engine here. Add it with `{engine.install}`.")
    if configured and speaks_acp(engine.name):
        setting = f"`runbell config set engines.{engine.name}.acp '[PROGRAM, ARGUMENT]'`"
    if configured:
        raise Blocked(
            Reason.ENGINE,
            f"{engine.title} is set to `{configured}`, which is no program that can be run "
            f"(PATH searched: {search_path}). Correct it with {setting}.",
        )
    raise Blocked(
        Reason.ENGINE,
        f"`{engine.programs[0]}` was not found on the PATH searched: {search_path}. "
        f"Install {engine.title} (`{engine.install}`), or say where it is with {setting}.",
    )


def find_program_for(task: Task, engine: Engine, configured: str | None, search_path: str) -> Path:
    """A task that names no engine has been given the first in the list if there is none."""
    try:
        return find_program(engine, configured, search_path)
    except Blocked:
        if task.engine or configured:
            raise
    fix = "`runbell engines` says how to get one."
    raise Blocked(Reason.ENGINE, f"No agent was found on the PATH searched: {search_path}. {fix}")


def usable_agents(config: Config, search_path: str, env: Mapping[str, str]) -> Iterator[str]:
    """Those that a task which names no engine may get, the first choice first."""
    for name in AGENT_NAMES:
        with suppress(Blocked):
            find_program(get_engine(name), config.program(name), search_path)
            if get_engine(name).is_set_up(env):
                yield name


def objections(name: str, task: Task) -> dict[str, str]:
    """By key, what stops the task from running on that engine exactly as written."""
    engine = get_engine(name)
    found = {}
    for key in _ENGINE_KEYS:
        if getattr(task, key) != getattr(_UNSET, key) and key not in engine.keys:
            able = " or ".join(other for other in ENGINE_NAMES if key in get_engine(other).keys)
            found[key] = f"the {name} engine cannot honour it. Remove it, or set `engine` to {able}."
    budget = task.budget if "budget" in engine.keys else None
    if budget and (budget.usd or budget.tokens) and not engine.tells_usage_live:
        fix = "Use `daily_usd` or `daily_tokens`, with `max_turns`, or another engine."
        found["budget"] = f"{engine.title} tells its usage only when it exits, too late to stop a run. {fix}"
    if name in SCRIPTS:
        found.update(_script_objections(task))
    is_confined = engine.confines(task.rules)
    if task.may_schedule and (is_confined or task.rules.sandbox):
        hiding = f"`{task.rules.preset}`" if is_confined else "the sandbox"
        found["may_schedule"] = f"{hiding} hides Runbell's home from the run. Remove one of the two."
    if task.rules.is_confined and type(engine).needs is Engine.needs:
        found["permissions"] = f"{engine.title} cannot be confined. Use another engine."
    return found | rule_faults(task.rules, is_confined) | queue_objections(task) | engine.objections(task)


def fallback_objections(name: str, task: Task) -> dict[str, str]:
    for choice in task.choices(name)[1:]:
        if task.session_id and choice.engine != name:
            return {
                "fallback": f"{choice.engine} does not have the session. Use `session_name`, or one engine."
            }
        for key, objection in objections(str(choice.engine), choice).items():
            return {"fallback": f"on {choice.engine}, `{key}`: {objection}"}
    return {}


def _script_objections(task: Task) -> Iterator[tuple[str, str]]:
    """No guard sees a script's commands, so only the operating system can hold it."""
    rules = task.rules
    enclosed = Permissions(
        rules.preset, allow_dirs=rules.allow_dirs, sandbox=rules.sandbox, allow_hosts=rules.allow_hosts
    )
    can_hold = rules == enclosed and rules.is_enclosed and rules.may_run_any_command
    if task.permissions and rules != Permissions("full") and not can_hold:
        fix = "Set `permissions: full`, `confined` or `{sandbox: true}`, or use an agent engine."
        yield "permissions", f"a script can do whatever you can, so this cannot be enforced. {fix}"
    if task.verify_plan and task.verify_plan.retries:
        yield "verify.retries", "a script cannot be asked to fix a failure. Remove it, or use an agent."
