"""All that an agent is told: the prompt, with the task's agent, context, skills and attachments around it."""

import base64
import hashlib
import mimetypes
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from runbell.base.errors import BadInput, NotFound
from runbell.base.files import read_text
from runbell.base.home import Home
from runbell.base.vocabulary import Reason
from runbell.engines.protocol import Blocked, Engine, Halt, Image, Site
from runbell.engines.shared.verdicts import unknown_choice
from runbell.library.agents import find_agents
from runbell.library.folders import global_prompt_folders
from runbell.library.included import find_included
from runbell.library.markdown import custom_agent_of, first_of, read_markdown
from runbell.library.skills import find_skills, skill_folders
from runbell.run.confinement.view import leads_out
from runbell.run.details import PromptSource
from runbell.run.inputs import memory, steps
from runbell.run.inputs.prompt import QUESTION_MARK, fenced, fill
from runbell.run.spec import RunSpec
from runbell.task.engines import EDITORS, is_built_in
from runbell.task.file import faults_in, read_task_text
from runbell.task.frontmatter import split_markdown
from runbell.task.model import Task

MAX_ATTACHMENT_BYTES = 10 * 1024**2

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_AUTO_MODE = (
    "This is an unattended run: nobody is there to answer or to confirm. "
    "Decide for yourself, finish the whole "
    "task, and say at the end what you assumed."
)
_CONFINED = (
    "This run is confined. The user's other files are hidden, what you write outside the task's "
    "directories is dropped, and the network is closed but for the task's `allow_hosts` ({}). If a host that "
    "you need is refused (403), do not look for a way round: name it in your answer, so that it can be added."
)
_QUESTIONS = (
    f"If you cannot go on without a person's decision, stop and end your answer with a line that starts with "
    f"{QUESTION_MARK} followed by the question."
)


@dataclass
class Briefing:
    task: Task  # with what its prompt file fills in, and without an agent that is now part of the prompt
    prompt: str
    source: PromptSource | None = None
    images: list[Image] = field(default_factory=list)
    readable: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)


def brief(
    spec: RunSpec,
    engine: Engine,
    site: Site,
    origin: Path,
    values: dict[str, str],
    env: dict[str, str] | None = None,
    memory_file: Path | None = None,
) -> Briefing:
    """Files are read from `origin`, the task's own directory: a worktree lacks those not yet pushed.

    `env` is for finding them, where the site's own is narrower.
    """
    env = env or site.env
    folders = global_prompt_folders(Home(spec.home), spec.prompt_dirs, env)
    briefing = Briefing(spec.task, spec.task.prompt)
    if spec.task.prompt_file:
        _read_prompt_file(briefing, engine, site, origin, folders)
        used, approved = briefing.source, spec.approved_prompts
        if used and not used.fallback and approved is not None and used.sha256 not in approved:
            raise Blocked(
                Reason.PROMPT, f"{used.path} has changed since it was approved. Use `runbell approve`."
            )
        agent = briefing.task.agent
        is_a_mode = spec.engine in EDITORS and is_built_in(spec.engine, agent)
        if spec.is_by_agent and agent != spec.task.agent and not is_a_mode:
            fix = f"If you want it, add `agent: {agent}` to the task."
            raise Blocked(Reason.AGENT, f"The `prompt_file` names an agent that nobody approved. {fix}")
    if not engine.is_agent:
        return briefing
    task, values = briefing.task, values | {"input": fenced(spec.input, spec.input_from)}
    briefing.readable = skill_folders(origin, env)
    skills = find_skills(origin, env) if task.skills else {}
    request = [
        _AUTO_MODE if task.auto_mode else "",
        _agent_instructions(briefing, engine, site, origin, env),
        fenced(spec.last_output, "your last answer, in a session that grew too long")
        if spec.starts_afresh
        else "",
        fill(briefing.prompt, values),
        f"<context>\n{fill(task.context, values)}\n</context>" if task.context else "",
        *(_skill(briefing, name, skills.get(name), origin) for name in task.skills),
        *(_attachment(briefing, engine, written, origin, folders) for written in task.attachments),
    ]
    sections = [
        *([spec.reply.prompt] if spec.reply else request),
        memory.as_section(spec.memory, memory_file) if memory_file else "",
        steps.as_section(spec),
        _CONFINED.format(", ".join(task.rules.allow_hosts) or "none") if task.rules.is_confined else "",
        _QUESTIONS if task.rules.questions else "",
    ]
    briefing.prompt = "\n\n".join(filter(None, sections))
    return briefing


def _read_prompt_file(
    briefing: Briefing, engine: Engine, site: Site, origin: Path, folders: list[Path]
) -> None:
    task, written = briefing.task, briefing.task.prompt_file or ""
    try:
        source, path = find_included(written, origin, folders, is_prompt=True)
        text = read_task_text(path)  # once, so that the hash is of what is sent
        if (unsaved := engine.unsaved_text(site, path)) is not None:
            text = unsaved
            briefing.notes.append(f"{path.name} was sent as it stands in the editor, with unsaved changes.")
        with faults_in(path):
            facts, briefing.prompt = split_markdown(text)
    except BadInput as error:
        if not isinstance(error, NotFound):
            raise Blocked(Reason.PROMPT, f"The `prompt_file` cannot be used: {error}") from None
        if task.prompt_fallback != "snapshot":
            fix = "Restore it, or set `prompt_fallback: snapshot` to use the task's body then."
            raise Blocked(Reason.PROMPT, f"The `prompt_file` {error} {fix}") from None
        briefing.source = PromptSource("snapshot", written, _digest(task.prompt.encode()), str(error))
        briefing.notes.append(f"The task's body was used, since {error}")
        return
    if not briefing.prompt:
        raise Blocked(Reason.PROMPT, f"The `prompt_file` {path} holds no prompt. Write one in it.")
    briefing.source = PromptSource(source, str(path), _digest(text.encode()))
    if engine.is_agent:
        agent = first_of(facts.get("agent")) if engine.name in EDITORS else custom_agent_of(facts)
        model = first_of(facts.get("model"))
        briefing.task = replace(task, agent=task.agent or agent, model=task.model or model)
        if facts.get("tools"):
            rules = "Chat's own settings" if engine.name in EDITORS else "The task's `permissions`"
            briefing.notes.append(f"The `tools` of {path.name} are VS Code's. {rules} apply.")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _agent_instructions(
    briefing: Briefing, engine: Engine, site: Site, origin: Path, env: dict[str, str]
) -> str:
    """The engine's own agent of that name comes first. One from a file goes into the prompt."""
    if not (name := briefing.task.agent):
        return ""
    agents = find_agents(origin, env)
    if engine.has_own_agents and (name not in agents or name in engine.catalog(site).agents):
        return ""
    if not (agent := agents.get(name)):
        raise Halt(unknown_choice(engine.title, "agent", name, list(agents)))
    _check_not_diverted(briefing.task, agent.path, origin)
    if agent.limits_tools:
        fix = (
            "Use `engine: copilot` with the file in .github/agents, or replace its `tools` with "
            "`permissions`."
        )
        raise Blocked(
            Reason.AGENT, f"{agent.path} limits its tools, which {engine.title} cannot enforce. {fix}"
        )
    briefing.task = replace(briefing.task, agent=None)
    return f'<role name="{name}">\n{agent.instructions}\n</role>'


def _skill(briefing: Briefing, name: str, file: Path | None, origin: Path) -> str:
    try:
        if not file:
            raise NotFound("`runbell skills` does not list it here.")
        _check_not_diverted(briefing.task, file, origin)
        instructions = read_markdown(file)[1]
    except BadInput as error:
        briefing.notes.append(f"The skill `{name}` was left out: {error}")
        return ""
    briefing.readable.append(file.parent)
    return f'<skill name="{name}" folder="{file.parent}">\n{instructions}\n</skill>'


def _check_not_diverted(task: Task, file: Path, origin: Path) -> None:
    """It is read outside, so a confined run could have its next one told any file."""
    if task.rules.is_confined and leads_out(file, [origin]):
        raise BadInput(
            f"{file} is a link out of the project, which a confined run does not follow. Copy it in."
        )


def _attachment(briefing: Briefing, engine: Engine, written: str, origin: Path, folders: list[Path]) -> str:
    try:
        path = find_included(written, origin, folders).path
        if path.stat().st_size > MAX_ATTACHMENT_BYTES:
            raise BadInput(f"{path} is larger than the limit of 10 MB.")
        if engine.attaches_files:
            briefing.files.append(path)
            return ""
        if (media_type := mimetypes.guess_type(path.name)[0]) in _IMAGE_TYPES:
            briefing.images.append(Image(path, str(media_type), base64.b64encode(path.read_bytes()).decode()))
            return f'<attachment path="{written}">Attached as an image.</attachment>'
        text = read_text(path, limit=MAX_ATTACHMENT_BYTES).removeprefix("\ufeff").replace("\r\n", "\n")
        if "\0" in text:
            raise BadInput(f"{path} holds NUL bytes, as UTF-16 and binary files do.")
    except (BadInput, OSError) as error:
        kinds = "" if isinstance(error, NotFound) else " UTF-8 text, PNG, JPEG, GIF and WebP can be attached."
        raise Blocked(
            Reason.ATTACHMENT, f"An attachment cannot be sent: {error}{kinds} Correct `attachments`."
        ) from None
    return f'<attachment path="{written}">\n{text.rstrip()}\n</attachment>'
