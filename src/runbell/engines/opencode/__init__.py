"""OpenCode, through `opencode run`.

Its permission settings lose to a project's own, and do not reach subagents. So each run loads a plugin
that puts every tool call before the guard, and the prompt is held back until that plugin reports in.
"""

import json
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from runbell.base.vocabulary import Reason
from runbell.engines.catalog import Catalog
from runbell.engines.events import Event, Verdict
from runbell.engines.guard.policy import Guard, Toolbox
from runbell.engines.needs import Needs
from runbell.engines.opencode import login
from runbell.engines.opencode.attempt import OpenCodeAttempt
from runbell.engines.opencode.own_rules import allowed_tools, grants, own_rules
from runbell.engines.opencode.settings import remove_server
from runbell.engines.protocol import AGENT_KEYS, Attempt, Blocked, Command, Connection, Engine, Request, Site
from runbell.engines.shared.asking import output_of
from runbell.engines.shared.logins import turn_to_renew, unused_keys_note
from runbell.engines.shared.servers import server_definitions
from runbell.task.hosts import PACKAGES
from runbell.task.model import Task

_TOOLBOX: Toolbox = {
    "bash": ("command", ["command"]),
    "read": ("read", ["filePath"]),
    "lsp": ("read", ["filePath"]),
    "glob": ("read", ["path"]),
    "grep": ("read", ["path"]),
    "list": ("read", ["path"]),
    "write": ("write", ["filePath"]),
    "edit": ("write", ["filePath"]),
    "apply_patch": ("patch", ["patchText"]),
    "webfetch": ("network", ["url"]),
    "websearch": ("network", ["query"]),
    "question": ("question", []),
    "skill": ("harmless", ["name"]),
    "task": ("harmless", ["description"]),
    "todowrite": ("harmless", []),
    "invalid": ("harmless", ["tool"]),
}
# Loading any plugin waits for a package install, which offline would retry for over a minute.
_NO_INSTALL_RETRIES = {"npm_config_fetch_retries": "0"}
_HIDDEN_AGENTS = ("compaction", "summary", "title")


class OpenCode(Engine):
    name = "opencode"
    title = "OpenCode"
    tells_cost = True
    programs = ("opencode",)
    install = "npm install -g opencode-ai"
    tells_usage_live = True
    queue_server = "opencode serve"
    client_name = "opencode"
    connection = Connection(
        replaces=True,
        throwaway_folder="XDG_STATE_HOME",  # it may exit holding a lock there, and then wait a minute for it
        remove_server=remove_server,
        skill_folder=("XDG_CONFIG_HOME", ".config", "opencode/skills"),
    )
    keys = AGENT_KEYS | {"deliver", "opencode_permission"}
    has_own_agents = True

    def objections(self, task: Task) -> dict[str, str]:
        model, _, variant = (task.model or "a/b").partition("#")
        if not all(model.partition("/")):
            return {"model": "OpenCode names a model as provider/model. `opencode models` lists them."}
        if variant and task.effort and variant != task.effort:
            return {"effort": f"`model` already asks for `{variant}`. Keep one of the two."}
        chosen = [key for key in ("model", "effort", "agent") if getattr(task, key)]
        if task.deliver == "queue" and chosen:
            return {chosen[0]: "a queued prompt goes on with what its session uses. Remove one of the two."}
        return {}

    def prepare(self, request: Request) -> Attempt:
        task, rules = request.task, own_rules(request.task)
        model, variant = self.split_model(task.model)
        effort = task.effort or variant
        guard = Guard(
            request,
            _TOOLBOX,
            readable=[request.folder("XDG_DATA_HOME", ".local/share") / "opencode" / "tool-output"],
            allow_tools=allowed_tools(rules),
            grants=grants(rules),
            proxied_web_tools=["webfetch"],
        )
        # With `--auto` the guard decides what the user's settings would ask about. Their denies hold.
        argv = [str(request.program), "run", "--format=json", "--auto", f"--dir={request.cwd}"]
        chosen = {"model": model, "variant": effort, "agent": task.agent, "session": request.session_id}
        argv += [f"--{flag}={value}" for flag, value in chosen.items() if value]
        argv += [f"--file={image.path}" for image in request.images]
        if not request.session_id:
            argv.append(f"--title=Runbell: {request.name}")
        env = {
            "OPENCODE_CONFIG_CONTENT": _inline_config(
                request, "plugin", Path(__file__).with_name("plugin.js").as_uri()
            ),
            "OPENCODE_PURE": "0",
        } | _NO_INSTALL_RETRIES
        if task.rules.is_confined and PACKAGES not in task.rules.allow_hosts:
            env["npm_config_offline"] = "true"  # or every run would be refused npm's registry
        plan = {
            "guard": guard.argv,
            "directory": str(request.cwd),
            "agent": task.agent,
            "effort": effort,
            "rules": rules,
            "providers": login.providers_to_keep_to(request),
            "maxTurns": task.max_turns,
            "servers": list(request.servers),
            "definitions": {name: _server(each) for name, each in server_definitions(request).items()},
            "onlyTheseServers": not task.rules.may_edit,
            "mayStartPrograms": task.rules.may_run_any_command,
            "restore": {name: request.env.get(name) for name in env},
        }
        plan_file = request.scratch / "plan.json"
        plan_file.write_text(json.dumps(plan), encoding="utf-8")
        env["RUNBELL_OPENCODE_PLAN"] = str(plan_file)
        return OpenCodeAttempt(Command(argv, env, request.prompt), request, guard)

    def login_is_due(self, site: Site, task: Task) -> bool:
        return login.login_is_due(site, task)

    def renew_login(self, site: Site) -> None:
        """Only the run itself can."""

    def renewing(self, site: Site, task: Task) -> AbstractContextManager[None]:
        return turn_to_renew(site, login.login_file(site), lambda: login.login_is_due(site, task))

    def note_on_unused_keys(self, site: Site, task: Task) -> str | None:
        return unused_keys_note(login.unchosen_keys(site, task), "To pay with a key, name its `model`.")

    def split_model(self, model: str | None) -> tuple[str | None, str | None]:
        name, _, variant = (model or "").partition("#")
        return name or None, variant or None

    def configured_model(self, site: Site) -> str | None:
        settings = output_of(site, "debug", "config", env=_NO_INSTALL_RETRIES)
        found = re.search(r'^  "model": "(.+)",?$', settings, re.M)
        return found[1] if found else None

    def catalog(self, site: Site) -> Catalog:
        # One after the other: two at once race to set up a new database.
        models = output_of(site, "models", "--verbose", env=_NO_INSTALL_RETRIES)
        agents = output_of(site, "agent", "list", env=_NO_INSTALL_RETRIES)
        described = re.findall(r"^(\S+/.+)\n(\{\n[\s\S]*?^\})", models, re.M)
        primary = re.findall(r"^(\S.*) \((?:primary|all)\)$", agents, re.M)
        return Catalog(
            {name: list(json.loads(facts).get("variants") or ()) for name, facts in described},
            [name for name in primary if name not in _HIDDEN_AGENTS],
        )

    def needs(self, site: Site, task: Task) -> Needs:
        from runbell.engines.opencode.needs import needs

        return needs(site, task)

    def hosts(self, site: Site, task: Task) -> list[str]:
        from runbell.engines.opencode.hosts import hosts

        return hosts(site, task)

    def state_variables(self, folder: Path) -> dict[str, str]:
        return {"OPENCODE_DB": str(folder / "opencode.db")}

    def state_folders(self, site: Site) -> list[Path]:
        places = {
            "XDG_DATA_HOME": ".local/share",
            "XDG_STATE_HOME": ".local/state",
            "XDG_CACHE_HOME": ".cache",
        }
        return [site.folder(*place) / "opencode" for place in places.items()]

    def settings_files(self, site: Site) -> list[Path]:
        # Its settings are in no state folder, but it does not start unless their own is there.
        return [site.folder("XDG_CONFIG_HOME", ".config") / "opencode" / ".gitignore"]

    def open_afresh(self, site: Site, context: Path) -> Command:
        config = _inline_config(site, "instructions", str(context))
        return Command([str(site.program), str(site.cwd)], {"OPENCODE_CONFIG_CONTENT": config})

    def open_command(self, site: Site, session_id: str) -> list[str]:
        return [str(site.program), str(site.cwd), f"--session={session_id}"]

    def deliver(self, request: Request, record: Callable[[Event], None]) -> Verdict:
        from runbell.engines.opencode.queue import deliver

        return deliver(request, record)


def _server(definition: dict[str, Any]) -> dict[str, Any]:
    if "url" in definition:
        return definition | {"type": "remote", "oauth": False}
    return {"type": "local", "command": [definition["command"], *definition["args"]]}


def _inline_config(site: Site, key: str, addition: str) -> str:
    try:
        config = dict(json.loads(site.env.get("OPENCODE_CONFIG_CONTENT") or "{}"))
    except (ValueError, TypeError):
        raise Blocked(
            Reason.ENGINE, "OPENCODE_CONFIG_CONTENT is not a plain JSON object. Correct or unset it."
        ) from None
    return json.dumps(config | {key: [*config.get(key, ()), addition]})
