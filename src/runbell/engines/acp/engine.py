"""The engine, of which there is one for each name."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast

import msgspec

from runbell.base.errors import RunbellError
from runbell.engines.acp import calls, failures, needs
from runbell.engines.acp.attempt import AcpAttempt
from runbell.engines.acp.known import Profile, profile_of
from runbell.engines.acp.messages import Fault, Opened, message, not_offered
from runbell.engines.acp.opening import Exchange, Offer, greet
from runbell.engines.acp.rules import RESTRICTIONS, rule_objections
from runbell.engines.catalog import Catalog
from runbell.engines.guard.policy import Guard
from runbell.engines.needs import Needs
from runbell.engines.protocol import AGENT_KEYS, Attempt, Command, Engine, Halt, Request, Site
from runbell.engines.shared.asking import LISTING_SECONDS, START_UP_SECONDS, started
from runbell.task.model import Task
from runbell.task.permissions import Permissions
from runbell.task.servers import named_servers

T = TypeVar("T")


class Acp(Engine):
    # Agents save an effort that is set over the protocol as the user's own default.
    keys = AGENT_KEYS - {"effort"}
    restrictions = RESTRICTIONS

    def __init__(self, name: str) -> None:
        self._profile = profile = profile_of(name)
        self.name, self.title, self.install = name, profile.title, profile.install
        self.programs, self.tells_usage_live = profile.command[:1], profile.tells_usage_live

    def confines(self, rules: Permissions) -> bool:
        return rules.is_confined or not rules.may_edit

    def objections(self, task: Task) -> dict[str, str]:
        found = dict(rule_objections(self.title, task.rules))
        if task.budget and not self.tells_usage_live:
            fix = "Use `max_turns` and `max_runs_per_day`, or another engine."
            found["budget"] = (
                f"{self.title} is not known to report all that it uses, so no cap would hold. {fix}"
            )
        for name in (name for name, server in named_servers(task.mcp).items() if not server):
            fix = "Give it a `command` or a `url` here, or leave it to the agent's own settings."
            found["mcp"] = f"{self.title} does not tell whether it has the server `{name}`. {fix}"
        return found

    def prepare(self, request: Request) -> Attempt:
        profile, model = self._profile_at(request), request.task.model
        # Given at its start a model that it lacks, an agent takes another or makes one up.
        is_chosen_at_start = model and (profile.model_option or profile.model_variable)
        if is_chosen_at_start and (refusal := self.catalog(request).refusal(self.title, model, None, None)):
            raise Halt(refusal)
        argv = [str(request.program), *self._arguments(request)]
        argv += [f"{profile.model_option}={model}"] if model and profile.model_option else []
        env = {profile.model_variable: model} if model and profile.model_variable else {}
        guard = Guard(request, calls.TOOLBOX, server_tools="*{}*")
        return AcpAttempt(Command(argv, {**profile.env, **env}), request, guard, profile)

    def version(self, site: Site) -> str | None:
        """From the greeting, which also shows that it speaks the protocol."""
        told = self._ask(site, greet(self.title), LISTING_SECONDS).agent_info or {}
        return str(told.get("version") or "")[:200] or None

    def catalog(self, site: Site) -> Catalog:
        def offer() -> Exchange[Offer]:
            yield from greet(self.title)
            opened = yield "session/new", {"cwd": str(site.cwd), "mcpServers": []}
            return Offer.of(msgspec.convert(opened, Opened))

        offered = self._ask(site, offer())
        return Catalog({name: [] for name in offered.values}, default_model=offered.current)

    def needs(self, site: Site, task: Task) -> Needs:
        return needs.needs(self.name, self._profile, site, task)

    def hosts(self, site: Site, task: Task) -> list[str]:
        return needs.hosts(self.name, self._profile, site)

    def state_folders(self, site: Site) -> list[Path]:
        folders = needs.own_folders(self.name, self._profile, site)
        return [folder for folder in folders if folder.is_dir()] or folders[:1]

    def settings_files(self, site: Site) -> list[Path]:
        folders = self.state_folders(site)
        if named := self._profile.settings:
            return [folders[0] / name for name in named]
        return [file for file in needs.settings_in(folders) if not needs.is_login(file)]

    def open_command(self, site: Site, session_id: str) -> list[str]:
        if not (resume := self._profile.resume):
            raise self._no_terminal()
        return [str(site.program.with_name(resume[0])), *resume[1:], session_id]

    def _no_terminal(self) -> RunbellError:
        return RunbellError(f"Runbell cannot open this run in {self.title}. `runbell show` has the answer.")

    def _profile_at(self, site: Site) -> Profile:
        return replace(self._profile, login=self._profile.login or site.program.name)

    def _arguments(self, site: Site) -> tuple[str, ...]:
        return self._profile.command[1:] if site.arguments is None else site.arguments

    def _ask(self, site: Site, exchange: Exchange[T], seconds: float = START_UP_SECONDS) -> T:
        result, number = None, 0
        with started(site, *self._arguments(site), seconds=seconds) as peer:
            try:
                while True:
                    method, params = exchange.send(result)
                    peer.send(message(id=(number := number + 1), method=method, params=params))
                    while "method" in (reply := peer.receive(lambda each: "id" in each)):
                        peer.send(not_offered(reply))
                    if reply.get("error") is not None:
                        fault = msgspec.convert(reply["error"], Fault)
                        raise Halt(failures.verdict_of(self._profile_at(site), method, fault))
                    result = reply.get("result")
            except StopIteration as done:
                return cast(T, done.value)
            except msgspec.ValidationError as error:
                raise Halt(failures.no_protocol(self.title, str(error))) from None
