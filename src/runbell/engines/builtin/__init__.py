"""`engine: builtin`: Runbell's own agent, which needs only an API key. Its process is `runbell.agent`."""

import json
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from runbell import __version__
from runbell.base.vocabulary import Status
from runbell.engines.builtin import providers
from runbell.engines.builtin.job import TITLE, Ending, Job
from runbell.engines.builtin.toolbox import TOOLBOX
from runbell.engines.catalog import Catalog
from runbell.engines.events import Event, Message, Verdict
from runbell.engines.guard.policy import Guard
from runbell.engines.needs import Needs
from runbell.engines.protocol import AGENT_KEYS, Attempt, Command, Engine, Request, Site
from runbell.engines.shared.asking import LISTING_SECONDS, output_of
from runbell.engines.shared.json_attempt import JsonAttempt
from runbell.engines.shared.servers import server_definitions
from runbell.task.model import Task
from runbell.task.servers import named_servers
from runbell.timing.durations import parse_duration

DEFAULT_MAX_TURNS = 20
EFFORTS = ["minimal", "low", "medium", "high", "xhigh", "max"]
# -P, or a `json.py` in the task's directory would be imported.
_AGENT = ("-P", "-m", "runbell.agent")


class Builtin(Engine):
    name = "builtin"
    title = "Built-in agent"
    programs = (sys.executable,)
    install = "runbell env set GEMINI_API_KEY"
    keys = AGENT_KEYS
    tells_usage_live = True
    needs_only_key = True

    def is_set_up(self, env: Mapping[str, str]) -> bool:
        return bool(providers.default_model(env))

    def check_login(self, task: Task, env: Mapping[str, str], url: str | None) -> None:
        choose_for(task, env, url)

    def objections(self, task: Task) -> dict[str, str]:
        found = {}
        if task.model and (fault := providers.name_fault(task.model)):
            found["model"] = fault
        if task.effort and task.effort not in EFFORTS:
            found["effort"] = f"the built-in agent has {', '.join(EFFORTS)}."
        if bare := [name for name, server in named_servers(task.mcp).items() if not server]:
            found["mcp"] = (
                f"the built-in agent has no servers of its own. Give `{bare[0]}` a `command` or `url`."
            )
        return found

    def prepare(self, request: Request) -> Attempt:
        task = request.task
        guard = Guard(request, TOOLBOX, server_tools="mcp__{}__*", judges_itself=True)
        if task.worktree:  # every file in one is new
            guard.policy["tools"]["recent_files"] = "deny"
        job = Job(
            choice=choose_for(task, request.env, request.url),
            effort=task.effort,
            prompt=request.prompt,
            images=[(image.media_type, image.base64) for image in request.images],
            zone=request.zone,
            max_turns=task.max_turns or DEFAULT_MAX_TURNS,
            idle_seconds=parse_duration(task.idle_timeout).total_seconds(),
            policy=guard.policy,
            servers=server_definitions(request),
            sessions=str(self.state_folders(request)[0]),
            session_id=request.session_id,
            keeps_session=bool(task.session_name or task.session_id),
        )
        command = Command([str(request.program), *_AGENT], stdin=msgspec.json.encode(job).decode())
        attempt = _BuiltinAttempt(command, request, guard)
        attempt.account = providers.key_variable(job.choice.provider, request.env)
        return attempt

    def needs(self, site: Site, task: Task) -> Needs:
        choice, (sessions,) = providers.choose(task.model, site.env), self.state_folders(site)
        return Needs(
            variables=[
                choice.key_variable,
                providers.PROVIDERS[choice.provider].address,
                providers.DEFAULT_MODEL_VARIABLE,
            ],
            folders=[sessions],
            sessions={sessions: ("{id}.json", "unnamed/{id}.json")},
        )

    def hosts(self, site: Site, task: Task) -> list[str]:
        from runbell.engines.builtin.hosts import hosts

        return hosts(site, task)

    def state_folders(self, site: Site) -> list[Path]:
        return [site.folder("XDG_DATA_HOME", ".local/share") / "runbell" / "sessions"]

    def version(self, site: Site) -> str | None:
        return f"{__version__}, with {providers.choose(None, site.env).model}"

    def split_model(self, model: str | None) -> tuple[str | None, str | None]:
        return model and providers.full_name(model), None

    def catalog(self, site: Site) -> Catalog:
        """What the library knows of the providers that have a key. No provider is asked."""
        usable = [name for name in providers.PROVIDERS if providers.key_variable(name, site.env)]
        known = json.loads(output_of(site, *_AGENT, *usable, seconds=LISTING_SECONDS)) if usable else []
        default = self.split_model(providers.default_model(site.env))[0]
        return Catalog(
            dict.fromkeys(filter(None, [default, *known]), EFFORTS),
            default_model=default,
            unlisted=f"({'|'.join(map(re.escape, providers.PROVIDERS))})/.+",
            efforts=EFFORTS,
        )


def choose_for(task: Task, env: Mapping[str, str], url: str | None) -> providers.Choice:
    own_server = dict.fromkeys(("OPENAI_BASE_URL", "OLLAMA_BASE_URL"), url) if url else {}
    return providers.choose(task.model, {**env, **own_server, **task.env})


class _BuiltinAttempt(JsonAttempt):
    _verdict: Verdict | None = None

    def read_record(self, record: dict[str, Any]) -> Iterable[Event]:
        if record.get("type") == "ending":
            ending = msgspec.convert(record, Ending)
            self._verdict, self.answered = ending.verdict, True
            if ending.answer or ending.verdict.status == Status.COMPLETED:
                self.output = ending.answer
        elif record.get("type") != "alive":
            event: Event = msgspec.convert(record, Event)
            if isinstance(event, Message):
                self.output = event.text
            yield event

    def verdict(self, exit_code: int | None) -> Verdict:
        return self._verdict or self.crash(TITLE, exit_code)
