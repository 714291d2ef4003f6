"""GitHub Copilot CLI, with its JSON output.

It accepts globs in its own rules and then matches nothing with them. So everything is allowed there, and a
plugin that lasts for one run puts each call before the guard.
"""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from runbell.base.errors import BadInput
from runbell.engines.catalog import ANY_NAME, Catalog
from runbell.engines.copilot.attempt import CopilotAttempt
from runbell.engines.copilot.login import OWN_TOKEN, login_variable, unchosen_tokens, without_other_accounts
from runbell.engines.copilot.plugin import write_plugin
from runbell.engines.guard.policy import Guard, Toolbox
from runbell.engines.needs import Needs
from runbell.engines.protocol import AGENT_KEYS, Attempt, Command, Connection, Engine, Halt, Request, Site
from runbell.engines.shared.asking import output_of
from runbell.engines.shared.logins import unused_keys_note
from runbell.engines.shared.servers import configured_names, server_definitions, shield_dollars
from runbell.engines.shared.verdicts import unknown_server
from runbell.library.agents import find_agents
from runbell.library.folders import project_folders
from runbell.library.markdown import read_markdown
from runbell.task.model import Task

_HARMLESS = (
    "read_bash stop_bash list_bash read_powershell stop_powershell list_powershell skill sql task "
    "task_complete read_agent write_agent list_agents report_intent update_todo tool_search_tool_regex "
    "fetch_copilot_cli_documentation"
)
_TOOLBOX: Toolbox = {
    **{name: ("command", ["command"]) for name in ("bash", "powershell")},
    **{name: ("read", ["path", "paths"]) for name in ("view", "grep", "rg", "glob")},
    **{name: ("write", ["path"]) for name in ("create", "edit", "str_replace_editor")},
    **{name: ("network", ["url", "query"]) for name in ("web_fetch", "web_search")},
    **{name: ("harmless", ["description", "skill"]) for name in _HARMLESS.split()},
    "apply_patch": ("patch", ["input", "patch"]),
    "ask_user": ("question", []),
    # The first starts a language server, and the second reads other sessions.
    **{name: ("other", []) for name in ("lsp", "session_store_sql")},
}
_EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class Copilot(Engine):
    name = "copilot"
    title = "Copilot CLI"
    programs = ("copilot",)
    install = "npm install -g @github/copilot"
    keys = AGENT_KEYS
    client_name = "copilot"
    connection = Connection(add_skill=("skill", "add", "{}/SKILL.md"), remove_skill=("skill", "remove"))
    has_own_agents = True
    session_variable = "COPILOT_AGENT_SESSION_ID"

    def objections(self, task: Task) -> dict[str, str]:
        refusal = Catalog(efforts=_EFFORTS).refusal(self.title, None, task.effort, None)
        return {"effort": str(refusal.error)} if refusal else {}

    def prepare(self, request: Request) -> Attempt:
        task, session_id = request.task, request.session_id or str(uuid.uuid4())
        state = request.folder("COPILOT_HOME", ".copilot") / "session-state" / session_id
        guard = Guard(
            request,
            _TOOLBOX,
            readable=[state],
            server_tools="{}-*",
            protocol="copilot",
            proxied_web_tools=["web_fetch"],
        )
        argv = [
            str(request.program),
            "--output-format=json",
            "--no-ask-user",
            "--no-auto-update",
            "--allow-all",
        ]
        argv += [f"-C{request.cwd}", f"--{'resume' if request.session_id else 'session-id'}={session_id}"]
        chosen = {"model": task.model, "reasoning-effort": task.effort, "agent": task.agent}
        argv += [f"--{flag}={value}" for flag, value in chosen.items() if value]
        argv += [f"--attachment={image.path}" for image in request.images]
        servers = server_definitions(request)
        env = shield_dollars(servers) | without_other_accounts(request)
        argv += [f"--usage-output-file={request.scratch / 'usage.json'}", *_server_flags(request, servers)]
        argv.append(f"--plugin-dir={write_plugin(request, guard)}")
        return CopilotAttempt(Command(argv, env, request.prompt), request, guard, state)

    def note_on_unused_keys(self, site: Site, task: Task) -> str | None:
        tokens = [] if login_variable(site, task.env) else unchosen_tokens(site, task.env)
        return unused_keys_note(tokens, f"To pay with a token, save it as {OWN_TOKEN}.")

    def catalog(self, site: Site) -> Catalog:
        listing = re.search(r'`model`:.*((?:\s+- ".+")+)', output_of(site, "help", "config"))
        names = ["auto", *re.findall(r'"(.+)"', listing[1] if listing else "")]
        # It loads these itself, and so also enforces their `tools`.
        folders = (
            site.folder("COPILOT_HOME", ".copilot") / "agents",
            *(p / ".github" / "agents" for p in (site.cwd, *site.cwd.parents)),
        )
        agents = [
            name for name, agent in find_agents(site.cwd, site.env).items() if agent.path.parent in folders
        ]
        is_elsewhere = site.env.get("COPILOT_PROVIDER_BASE_URL") or not listing
        return Catalog(dict.fromkeys(names, _EFFORTS), agents, unlisted=ANY_NAME if is_elsewhere else None)

    def needs(self, site: Site, task: Task) -> Needs:
        from runbell.engines.copilot.needs import needs

        return needs(site)

    def hosts(self, site: Site, task: Task) -> list[str]:
        from runbell.engines.copilot.hosts import hosts

        return hosts(site, task)

    def state_folders(self, site: Site) -> list[Path]:
        return [site.folder("COPILOT_HOME", ".copilot"), site.folder("XDG_CACHE_HOME", ".cache") / "copilot"]

    def settings_files(self, site: Site) -> list[Path]:
        own = self.state_folders(site)[0]
        return [own / "settings.json", *own.glob("*config.json")]

    def open_afresh(self, site: Site, context: Path) -> Command:
        folder = context.parent / ".github" / "instructions"
        folder.mkdir(parents=True, exist_ok=True)
        text = f'---\napplyTo: "**"\n---\n{context.read_text("utf-8")}'
        (folder / "run.instructions.md").write_text(text, encoding="utf-8")
        variable = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS"
        folders = filter(None, (site.env.get(variable), str(context.parent)))
        return Command([str(site.program)], {variable: ",".join(folders)})

    def open_command(self, site: Site, session_id: str) -> list[str]:
        return [str(site.program), f"--resume={session_id}"]


def _server_flags(request: Request, definitions: dict[str, dict[str, Any]]) -> list[str]:
    is_strict, named = not request.task.rules.may_edit, configured_names(request)
    configured = {}
    if named or is_strict:
        configured = json.loads(output_of(request, "mcp", "list", "--json"))["mcpServers"]
    built_in = [name for name in ("github-mcp-server", "githubiq") if name not in configured]
    for name in named:
        if name not in (*configured, *built_in):
            raise Halt(unknown_server(Copilot.title, name, [*configured, *built_in]))
    flags = [f"--enable-mcp-server={name}" for name in named]
    off = [*configured, *built_in] if is_strict else []
    if request.task.rules.is_confined:  # GitHub runs these, with the person's login and its own network
        off += built_in
    if not request.task.rules.may_run_any_command:
        off += _servers_of_subagents(request)
    flags += [f"--disable-mcp-server={name}" for name in off if name not in request.servers]
    if definitions:
        file = request.scratch / "servers.json"
        file.write_text(json.dumps({"mcpServers": definitions}), encoding="utf-8")
        flags.append(f"--additional-mcp-config=@{file}")
    return flags


def _servers_of_subagents(request: Request) -> Iterator[str]:
    """The model would start these by choosing the subagent, even in a folder that is not trusted."""
    projects = (folder / name for folder in project_folders(request.cwd) for name in (".github", ".claude"))
    for folder in (request.folder("COPILOT_HOME", ".copilot"), *projects):
        for file in folder.glob("agents/**/*.md"):
            if file.stem.removesuffix(".agent") != request.task.agent:
                with suppress(BadInput):
                    yield from map(str, read_markdown(file)[0].get("mcp_servers") or ())
