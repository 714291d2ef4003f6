"""What a worker takes on: only what its own config allows, in its own directories."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from msgspec.structs import replace

from runbell.base.config import Config, WorkerConfig
from runbell.base.home import Home, expand_path
from runbell.base.macos import real_path
from runbell.base.vocabulary import Reason
from runbell.cluster.wire import Attempt, Order
from runbell.engines.protocol import Blocked
from runbell.engines.registry import check_engine_name
from runbell.run.spec import RunSpec
from runbell.run.worktree.cloning import clone_folder
from runbell.task.ceiling import OPENCODE_WORKSPACE, Ceiling
from runbell.task.engines import AGENT_NAMES, SCRIPTS, speaks_acp
from runbell.task.model import Task
from runbell.task.parts import Worktree

# These are checked apart, or mean nothing on a worker.
_FREE_KEYS = ("worker", "repo", "cwd", "engine", "fallback", "budget", "output")
# These can run a command, which adds nothing where the agent may run any.
_COMMAND_KEYS = ("stop_when", "only_if", "verify", "worktree", "env", "mcp", "agent", "session_id")
# Of those, the ones that are confined whole. `env` and `mcp` are also read outside, and can open a host.
_CONFINED_KEYS = ("stop_when", "only_if", "verify", "agent")


def allowed_engines(rules: WorkerConfig) -> tuple[str, ...]:
    return tuple(AGENT_NAMES) if rules.engines is None else rules.engines


def is_allowed(rules: WorkerConfig, engine: str) -> bool:
    return engine in allowed_engines(rules) or (rules.engines is None and speaks_acp(engine))


def check_rules(rules: WorkerConfig, config: Config | None = None) -> None:
    for name in rules.engines or ():
        check_engine_name(config or Config(), name, f"`worker.engines`: `{name}`")


def admit(order: Order, attempt: Attempt, home: Home, config: Config, name: str) -> RunSpec:
    """The spec as this machine runs it. Raises `Blocked` for what it does not allow."""
    spec, task, rules = order.spec, order.spec.task, config.worker

    def refusal(reason: Reason, what: str, fix: str) -> Blocked:
        return Blocked(reason, f"The worker {name} does not allow {what}. {fix} in its {home.config}.")

    if not is_allowed(rules, spec.engine):
        raise refusal(Reason.ENGINE, f"`engine: {spec.engine}`", "Add it to `worker.engines`")
    if task.may_schedule:
        raise Blocked(Reason.PERMISSIONS, "A run on a worker cannot reach the tasks. Remove `may_schedule`.")
    if excess := list(_excess(spec, rules)):
        raise refusal(Reason.PERMISSIONS, f"this: {'; '.join(excess)}", "Raise `worker.max_permissions`")
    roots = [_real(home.root / expand_path(folder)) for folder in rules.allow_dirs]
    if task.repo:
        climbs = ".." in unquote(task.repo)  # git decodes a URL
        if climbs or not any(fnmatchcase(task.repo, pattern) for pattern in rules.repos):
            raise refusal(Reason.WORKTREE, f"the repository {task.repo}", "Add it to `worker.repos`")
        roots.append(top := _real(clone_folder(home, task.repo)))
        cwd, task = top / order.subdirectory, replace(task, worktree=task.worktree or True)
    elif isinstance(task.cwd, str):
        cwd = expand_path(task.cwd)
    else:
        roots.append(top := _real(home.work_folders / ".remote" / attempt.owner))
        cwd = top / spec.name
    for folder in (cwd, *(cwd / expand_path(each) for each in task.rules.allow_dirs)):
        if not any(_real(folder).is_relative_to(root) for root in roots):
            raise refusal(Reason.CWD, f"the directory {_real(folder)}", "Add it to `worker.allow_dirs`")
    return replace(
        spec,
        marker=attempt.marker,
        # The key to the cluster is not the run's, and one `env` would put it in a log.
        task=replace(task, env={config.cluster.api_key_env: ""} | task.env),
        cwd=str(_real(cwd)),
        cwd_is_private=not task.repo and not task.cwd,
        home=str(home.root),
        program=config.program(spec.engine),
        arguments=config.arguments(spec.engine),
        url=config.url(spec.engine),
        prompt_dirs=config.prompt_dirs,
    )


def _excess(spec: RunSpec, rules: WorkerConfig) -> Iterator[str]:
    most, task = rules.max_permissions, spec.task
    is_script = spec.engine in SCRIPTS  # whoever allows that allows anything, unless it must be confined
    if most == "full" or (is_script and most != "confined"):
        return
    if is_script and not task.permissions:
        yield "a script must have `permissions: confined`"
        return
    if task.deliver == "queue":
        yield "a queued prompt runs under its session's own settings"
    if most == "read_only" and task.output_plan and task.output_plan.append:
        yield "`output.append` changes a file"
    keys, asked = [*_FREE_KEYS, "deliver"], replace(task.rules, allow_dirs=())
    if most == "workspace":
        keys, asked = [*keys, *_COMMAND_KEYS], replace(asked, allow_hosts=())
    elif most == "confined" and asked.is_confined:
        keys += _CONFINED_KEYS
        if plan := task.worktree_plan:
            task = replace(task, worktree=replace(plan, setup=Worktree().setup))
    granted = frozenset({OPENCODE_WORKSPACE, *((key, "*") for key in keys)})
    yield from Ceiling(most, None, Task(schedule="manual"), granted).excess(replace(task, permissions=asked))


def _real(path: Path) -> Path:
    return real_path(path)
