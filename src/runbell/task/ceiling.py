"""How much an agent may ask for. A key is too much unless it is harmless or a rule here passes it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from runbell.base.home import expand_path
from runbell.base.macos import real_path
from runbell.task.directories import Glob, as_list
from runbell.task.engines import is_guarded, speaks_acp
from runbell.task.model import Task
from runbell.task.parts import Budget, Worktree
from runbell.task.permissions import Preset
from runbell.task.values import key_facts

PRESETS: tuple[Preset, ...] = get_args(Preset)
# Allowing these adds nothing to `workspace`, but would overrule a denial in OpenCode's own settings. So they
# are free only where this is granted: those denials are carried over, or only the preset is being judged.
OPENCODE_WORKSPACE = ("opencode_permission", "workspace")
_OPENCODE_TOOLS = ("bash", "edit", "glob", "grep", "list", "webfetch", "websearch", "task", "skill")


@dataclass(frozen=True)
class Ceiling:
    preset: Preset
    project: Path | None
    usual: Task  # what a person chose: its values need no approval, and its restrictions must stay
    granted: frozenset[tuple[str, str]] = frozenset()  # (key, value); a value of "*" is any

    def excess(self, task: Task) -> list[str]:
        """Why the task goes past it, a phrase for each cause."""
        found: list[str] = []
        for name, facts in key_facts().items():
            value = getattr(task, name)
            if facts["harmless"] or {(name, "*"), (name, str(value))} & self.granted:
                continue
            if name in _RULES:
                found += _RULES[name](self, task)
            elif value != getattr(self.usual, name):
                found.append(f"`{name}` is set")
        return found


def _engine(ceiling: Ceiling, task: Task) -> Iterator[str]:
    if speaks_acp(task.engine):
        if not _holds_on(ceiling, task, task.engine):
            yield f"denied commands are only best effort on `engine: {task.engine}`"
    elif not is_guarded(task.engine):
        yield "it is a script" if task.rules.is_confined else f"no preset holds on `engine: {task.engine}`"


def _fallback(ceiling: Ceiling, task: Task) -> Iterator[str]:
    if unguarded := [each.engine for each in task.fallbacks if not _holds_on(ceiling, task, each.engine)]:
        yield f"no preset holds on a `fallback` to {unguarded[0]}"


def _holds_on(ceiling: Ceiling, task: Task, engine: str | None) -> bool:
    """An agent with no guard must be held by the operating system, or be a person's own choice."""
    is_held = task.rules.is_confined or not task.rules.may_edit or engine == ceiling.usual.engine
    return is_guarded(engine) or (speaks_acp(engine) and is_held)


def _only_if(ceiling: Ceiling, task: Task) -> Iterator[str]:
    if task.only_if not in (None, "changed", ceiling.usual.only_if):
        yield "`only_if` runs a command"


def _budget(ceiling: Ceiling, task: Task) -> Iterator[str]:
    for name in Budget.__struct_fields__:
        usual, asked = getattr(ceiling.usual.budget, name, None), getattr(task.budget, name, None)
        if usual and (not asked or asked > usual):
            yield f"`budget.{name}` is above the usual one"


def _notify(ceiling: Ceiling, task: Task) -> Iterator[str]:
    asked, usual = task.notify_plan, ceiling.usual.notify_plan
    if set(asked.to) - {"desktop"} != set(usual.to) - {"desktop"} or asked.ping != usual.ping:
        yield "`notify` changes who is told"


def _cwd(ceiling: Ceiling, task: Task) -> Iterator[str]:
    for folder in as_list(task.cwd):
        # Whatever a glob comes to match is inside its base.
        real = real_path(glob.base if (glob := Glob.of(folder)) else expand_path(folder))
        if not (ceiling.project and real.is_relative_to(ceiling.project)):
            yield f"{folder} is outside the project"


def _permissions(ceiling: Ceiling, task: Task) -> Iterator[str]:
    asked, usual = task.rules, ceiling.usual.rules
    if PRESETS.index(asked.preset) > PRESETS.index(ceiling.preset):
        yield f"the `{asked.preset}` preset is above `{ceiling.preset}`"
    is_any_free = asked.is_confined or ceiling.preset in ("workspace", "full")
    if not is_any_free and set(asked.allow_commands) - set(usual.allow_commands):
        yield "`permissions.allow_commands` adds commands"
    if ceiling.preset != "full" and set(asked.allow_dirs) - set(usual.allow_dirs):
        yield "`permissions.allow_dirs` adds directories"
    if set(asked.allow_hosts) - set(usual.allow_hosts):
        yield "`permissions.allow_hosts` adds hosts"
    # In both lists the last match wins, so only denials may follow what is usual.
    kept = asked.deny_commands[: len(usual.deny_commands)]
    added = asked.deny_commands[len(kept) :]
    if kept != usual.deny_commands or any(each.lstrip().startswith("!") for each in added):
        yield "`permissions.deny_commands` lifts a denial"
    if set(usual.ask_commands) - set(asked.ask_commands):
        yield "`permissions.ask_commands` no longer asks"
    tools, count = list(asked.tools.items()), len(usual.tools)
    if tools[:count] != list(usual.tools.items()) or "allow" in dict(tools[count:]).values():
        yield "`permissions.tools` allows more tools"
    if usual.sandbox and not asked.is_enclosed:
        yield "it leaves the sandbox"
    if usual.is_confined and not asked.is_confined and (asked.may_run_any_command or asked.allow_commands):
        yield "it runs commands unconfined"


def _opencode_permission(ceiling: Ceiling, task: Task) -> Iterator[str]:
    stated, usual = task.opencode_permission or {}, ceiling.usual.opencode_permission
    if repr(stated) == repr(usual):  # order matters
        return
    is_free = OPENCODE_WORKSPACE in ceiling.granted and ceiling.preset in ("workspace", "full")
    free = _OPENCODE_TOOLS if is_free else ()
    for name, rule in ({"*": stated} if isinstance(stated, str) else stated).items():
        if name not in free and "allow" in ([rule] if isinstance(rule, str) else rule.values()):
            yield f"`opencode_permission` allows `{name}`"
    if usual:
        yield "`opencode_permission` replaces the usual rules"


def _worktree(ceiling: Ceiling, task: Task) -> Iterator[str]:
    plan, usual = task.worktree_plan, ceiling.usual.worktree_plan
    if usual and not plan:
        yield "it leaves the worktree"
    elif plan and plan not in (usual, Worktree(base=plan.base, keep=plan.keep, continues=plan.continues)):
        yield "`worktree` runs a command, copies files or pushes"


def _deliver(ceiling: Ceiling, task: Task) -> Iterator[str]:
    # Without a `session_id`, Runbell opens a read-only session for it.
    if task.deliver == "queue" and task.session_name:
        yield "a queued prompt runs under its session's own settings"


_RULES: dict[str, Callable[[Ceiling, Task], Iterator[str]]] = {
    "engine": _engine,
    "fallback": _fallback,
    "only_if": _only_if,
    "budget": _budget,
    "notify": _notify,
    "cwd": _cwd,
    "permissions": _permissions,
    "opencode_permission": _opencode_permission,
    "worktree": _worktree,
    "deliver": _deliver,
}
