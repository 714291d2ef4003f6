"""From a RunSpec to what its engine is asked, on the machine where it runs."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from runbell.base.environment import RUN_MARKER, run_variables
from runbell.base.errors import BadInput, RunbellError
from runbell.base.home import Home, expand_path
from runbell.base.macos import is_privacy_guarded, privacy_fix, real_path
from runbell.base.programs import find_shell
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked, Engine, Image, Queued, Request, Site
from runbell.engines.registry import check_arguments, find_program_for, get_engine, objections
from runbell.run.inputs import memory
from runbell.run.inputs.briefing import Briefing, brief
from runbell.run.inputs.prompt import as_variables, placeholder_values
from runbell.run.inputs.secrets import Secrets
from runbell.run.place import Place
from runbell.run.pushes import tracing
from runbell.run.recording.output import output_path
from runbell.run.repository import top_of
from runbell.run.spec import RunSpec
from runbell.task.model import Task

_BLOCKED_REASONS = {"effort": Reason.MODEL} | {
    key: Reason(key) for key in ("model", "agent", "mcp", "budget")
}


def working_directory(spec: RunSpec) -> Path:
    cwd = expand_path(spec.cwd)
    if spec.cwd_is_private:
        cwd.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.path.isdir(cwd):
        fault = "is not a directory" if os.path.exists(cwd) else "does not exist"
        raise Blocked(
            Reason.CWD, f"The working directory {cwd} {fault}. Create it, or correct the task's `cwd`."
        )
    if not os.access(cwd, os.X_OK):
        raise Blocked(Reason.CWD, f"The working directory {cwd} may not be entered. Correct its permissions.")
    if is_privacy_guarded(cwd):
        try:
            os.scandir(cwd).close()
        except PermissionError:
            raise Blocked(
                Reason.CWD, f"macOS keeps {cwd} from Runbell. {privacy_fix(sys.executable)}"
            ) from None
    return real_path(cwd)


def run_environment(
    spec: RunSpec, environ: Mapping[str, str], input_file: Path | None = None
) -> dict[str, str]:
    try:
        env = for_outside(spec, run_variables(Home(spec.home), environ, spec.task.env))
    except BadInput as error:
        raise Blocked(Reason.AUTH, str(error)) from None
    env |= {"RUNBELL_RUN": str(spec.run_id), RUN_MARKER: spec.marker}
    env |= {"RUNBELL_INPUT_FILE": str(input_file)} if input_file else {}
    if not spec.task.rules.may_run_any_command:
        env["GIT_OPTIONAL_LOCKS"] = "0"  # or `git status` rewrites the index
        env.pop("CDPATH", None)  # or `cd` goes elsewhere than the guard reckons
        if sys.platform == "win32":
            env["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"  # or `git` may be the agent's `git.bat`
    return env


def find_site(spec: RunSpec, cwd: Path, env: dict[str, str]) -> Site:
    check_objections(spec.engine, spec.task)
    check_arguments(spec.engine, spec.arguments)
    program = find_program_for(spec.task, get_engine(spec.engine), spec.program, env.get("PATH", os.defpath))
    if spec.task.verify_plan:
        find_shell(env.get("PATH"))  # now, and not when the work has been paid for
    return Site(program=program, arguments=spec.arguments, cwd=cwd, env=env | {"PWD": str(cwd)}, url=spec.url)


def build_request(spec: RunSpec, place: Place, scratch: Path, secrets: Secrets) -> tuple[Request, Briefing]:
    """Raises `Halt` for whatever the user must fix first."""
    engine, site = get_engine(spec.engine), place.site
    values = placeholder_values(spec, site.cwd) | engine.placeholders(site)
    env_outside = place.env_outside or site.env
    memory_file = memory.hand_over(spec, scratch) if spec.task.memory else None
    briefing = brief(spec, engine, site, place.origin, values, env_outside, memory_file)
    task = briefing.task
    if spec.requested and not task.model and any(each.model == "default" for each in task.fallbacks):
        task = replace(task, model=_default_model(engine, site))
    check_objections(spec.engine, task)  # again, for what a prompt file has filled in
    env = tracing(scratch) | site.env if task.deliver == "run" and top_of(site.cwd) else site.env
    env = env | ({memory.VARIABLE: str(memory_file)} if memory_file else {})
    request = Request(
        program=site.program,
        arguments=site.arguments,
        cwd=site.cwd,
        env=env if engine.is_agent else env | as_variables(values),
        wrapper=site.wrapper,
        name=spec.name,
        zone=spec.zone,
        task=task,
        prompt=briefing.prompt,
        images=tuple(_in_scratch(briefing.images, scratch) if task.rules.is_confined else briefing.images),
        files=tuple(briefing.files),
        allow_dirs=(*place.allow_dirs, memory_file.parent) if memory_file else place.allow_dirs,
        memory_file=memory_file,
        readable=tuple(briefing.readable),
        servers=secrets.fill_servers(task, env_outside, place.origin),
        scratch=scratch,
        session_id=spec.session_id,
        # The same line means something else in another directory.
        allowed_commands=spec.reply.allowed if spec.reply and spec.reply.cwd == str(site.cwd) else (),
        refused_commands=spec.reply.refused if spec.reply else (),
        url=spec.url,
        message_id=spec.message_id,
        last_queued=Queued(*spec.last_queued) if spec.last_queued else None,
    )
    if task.output:
        try:
            output_path(place.for_output(spec, request), values["date"])
        except RunbellError as error:
            raise Blocked(Reason.PERMISSIONS, f"`output`: {error}") from None
    return request, briefing


def _in_scratch(images: list[Image], scratch: Path) -> Iterator[Image]:
    """Some agents open an image themselves."""
    for image in images:
        yield image._replace(path=Path(shutil.copy(image.path, tempfile.mkdtemp(dir=scratch))))


def _default_model(engine: Engine, site: Site) -> str | None:
    """The configured one, if the engine has it, or else its first."""
    offered = engine.catalog(site)
    configured = offered.default_model or engine.configured_model(site)
    if not configured:
        return None  # the engine's own choice
    is_there = configured in offered.models or offered.leaves_open(configured)
    return configured if is_there else next(iter(offered.models), None)


def check_objections(engine: str, task: Task) -> None:
    for key, objection in objections(engine, task).items():
        reason = Reason.PERMISSIONS if "permission" in key else _BLOCKED_REASONS.get(key, Reason.ENGINE)
        raise Blocked(reason, f"`{key}`: {objection}")


def for_outside(spec: RunSpec, env: Mapping[str, str]) -> dict[str, str]:
    return without_writable_path(spec.task, expand_path(spec.cwd), env)


def without_writable_path(task: Task, cwd: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Without the folders on the PATH in which a confined run could put its own `git` or `bwrap`."""
    if not task.rules.is_confined:
        return dict(env)
    writable = [real_path(cwd / expand_path(each)) for each in (".", *task.rules.allow_dirs)]

    def is_safe(folder: Path) -> bool:
        steps = map(real_path, (folder, *folder.parents))
        return folder.is_absolute() and not any(
            each.is_relative_to(top) for each in steps for top in writable
        )

    safe = [each for each in env.get("PATH", os.defpath).split(os.pathsep) if is_safe(Path(each))]
    return {**env, "PATH": os.pathsep.join(safe) or os.defpath}
