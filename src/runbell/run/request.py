"""From a RunSpec to what its engine is asked, on the machine where it runs."""

import os
from collections.abc import Mapping
from pathlib import Path

from runbell.base.environment import RUN_MARKER, inherited, read_env_file
from runbell.base.errors import BadInput
from runbell.base.home import Home, expand_path
from runbell.engines.protocol import Blocked, Request
from runbell.engines.registry import find_program, get_engine, objections
from runbell.run.prompt import as_variables, fill, placeholder_values
from runbell.run.spec import RunSpec

_BLOCKED_REASONS = {"engine": "engine", "model": "model", "effort": "model", "agent": "agent"}


def build_request(spec: RunSpec, scratch: Path, environ: Mapping[str, str]) -> Request:
    """Raises `Blocked` for whatever the user must fix first."""
    task = spec.task
    for key, objection in objections(spec.engine, task).items():
        reason = "permissions" if "permission" in key else _BLOCKED_REASONS.get(key, "engine")
        raise Blocked(reason, f"`{key}`: {objection}")
    engine = get_engine(spec.engine)
    cwd = _working_directory(spec)
    values = placeholder_values(spec, cwd)
    try:
        saved = read_env_file(Home(spec.home).env)
    except BadInput as error:
        raise Blocked("auth", str(error)) from None
    env = inherited(environ) | saved | task.env
    env |= {"PWD": str(cwd), "RUNBELL_HOME": spec.home, "RUNBELL_RUN": str(spec.run_id)}
    env[RUN_MARKER] = spec.marker
    if not task.rules.may_edit:
        env["GIT_OPTIONAL_LOCKS"] = "0"  # or `git status` rewrites the index
    if not engine.is_agent:
        env |= as_variables(values)
    return Request(
        name=spec.name,
        task=task,
        prompt=fill(task.prompt, values) if engine.is_agent else task.prompt,
        cwd=cwd,
        allow_dirs=tuple((cwd / expand_path(folder)).resolve() for folder in task.rules.allow_dirs),
        program=find_program(engine, spec.program, env.get("PATH", os.defpath)),
        env=env,
        scratch=scratch,
        session_id=spec.session_id,
    )


def _working_directory(spec: RunSpec) -> Path:
    cwd = expand_path(spec.cwd)
    if spec.cwd_is_private:
        cwd.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.path.isdir(cwd):
        fault = "is not a directory" if os.path.exists(cwd) else "does not exist"
        raise Blocked("cwd", f"The working directory {cwd} {fault}. Create it, or correct the task's `cwd`.")
    if not os.access(cwd, os.X_OK):
        raise Blocked("cwd", f"The working directory {cwd} may not be entered. Correct its permissions.")
    return cwd.resolve()
