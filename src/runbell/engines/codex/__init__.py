"""Codex, through `codex app-server`.

Unlike `codex exec`, that tells the model in use and the tokens of each reply, and lets the guard's hook be
trusted for one run before the prompt is sent.
"""

import json
from collections.abc import Callable
from pathlib import Path

from runbell.engines.catalog import Catalog
from runbell.engines.codex.attempt import CodexAttempt
from runbell.engines.codex.login import login_is_due, signed_in_server
from runbell.engines.codex.thread import KEY_VARIABLE
from runbell.engines.events import Event, Verdict
from runbell.engines.guard.policy import Guard, Toolbox
from runbell.engines.needs import Needs
from runbell.engines.protocol import AGENT_KEYS, Attempt, Command, Connection, Engine, Request, Site
from runbell.task.model import Task

# A subagent's calls, and those that a script in `exec` makes, come before the guard one by one.
# With no terminal to type into, `write_stdin` only waits for output.
_HARMLESS = (
    "exec wait sleep update_plan tool_search list_agent_models send_message_to_user_async spawn_agent "
    "wait_agent list_agents send_message send_input followup_task interrupt_agent close_agent resume_agent "
    "write_stdin curr_time get_goal"
)
_OTHER = "create_goal update_goal list_mcp_resources list_mcp_resource_templates read_mcp_resource"
# A hook is told some tools' names with their namespace in front.
_NAMESPACES = ("", "collaboration", "multi_agent_v1", "clock")
# No hook sees what is typed into a terminal, nor a server that is installed because a skill asks for it.
_SWITCHED_OFF = ("unified_exec_tty", "skill_mcp_dependency_install", "unbounded_connection_retries")
_TOOLBOX: Toolbox = {
    "Bash": ("command", ["command"]),
    "apply_patch": ("patch", ["command"]),
    "view_image": ("read", ["path"]),
    "web_search": ("network", ["query"]),
    **{name: ("question", []) for name in ("request_user_input", "request_user_input_async")},
    **{prefix + name: ("harmless", []) for name in _HARMLESS.split() for prefix in _NAMESPACES},
    # A subagent can be handed an image by its path.
    **{name: ("read", ["items"]) for name in ("spawn_agent", "multi_agent_v1send_input")},
    **{name: ("other", []) for name in _OTHER.split()},
}


class Codex(Engine):
    name = "codex"
    title = "Codex"
    programs = ("codex",)
    install = "npm install -g @openai/codex"
    tells_usage_live = True
    client_name = "codex"
    connection = Connection(replaces=True, skill_folder=("CODEX_HOME", ".codex", "skills"))
    keys = AGENT_KEYS | {"deliver"}
    session_variable = "CODEX_THREAD_ID"

    def objections(self, task: Task) -> dict[str, str]:
        chosen = [key for key in ("model", "effort") if getattr(task, key)]
        if task.deliver == "queue" and task.session_id and chosen:
            return {chosen[0]: "a queued prompt goes on with what its session uses. Remove one of the two."}
        return {}

    def prepare(self, request: Request) -> Attempt:
        guard = Guard(request, _TOOLBOX, server_tools="mcp__{}__*", reads_by_command=True)
        hook = f'{{type="command",command={json.dumps(guard.shell_line, ensure_ascii=False)}}}'
        argv = [str(request.program), "app-server", "--enable=hooks"]
        argv += [f"--disable={feature}" for feature in _SWITCHED_OFF]
        if request.task.rules.is_confined:  # the provider runs apps, and the list of plugins is on GitHub
            argv += ["--disable=apps", "--disable=plugins"]
        argv += ["-c", f'hooks.PreToolUse=[{{matcher=".*",hooks=[{hook}]}}]']
        argv += ["-c", f"hooks.UserPromptSubmit=[{{hooks=[{hook}]}}]"]  # to show that the guard answers
        if request.env.get(KEY_VARIABLE):
            argv += ["-c", 'cli_auth_credentials_store="ephemeral"']  # or it would replace the user's login
        # Its log is the only sign that it is waiting out a `Retry-After`.
        log = {"RUST_LOG": "error,codex_core::responses_retry=warn"}
        return CodexAttempt(Command(argv, log), request, guard)

    def login_is_due(self, site: Site, task: Task) -> bool:
        return login_is_due(site)

    def catalog(self, site: Site) -> Catalog:
        with signed_in_server(site) as server:
            return server.catalog(server.config(site.cwd))

    def needs(self, site: Site, task: Task) -> Needs:
        from runbell.engines.codex.needs import needs

        return needs(site)

    def hosts(self, site: Site, task: Task) -> list[str]:
        from runbell.engines.codex.hosts import hosts

        return hosts(site, task)

    def state_folders(self, site: Site) -> list[Path]:
        return [site.folder("CODEX_HOME", ".codex")]

    def settings_files(self, site: Site) -> list[Path]:
        return [self.state_folders(site)[0] / name for name in ("config.toml", "hooks.json", ".env")]

    def open_afresh(self, site: Site, context: Path) -> Command:
        with signed_in_server(site) as server:
            thread_id = server.call("thread/start")["thread"]["id"]
            server.inject(thread_id, context.read_text("utf-8"))
        return Command(self.open_command(site, thread_id))

    def open_command(self, site: Site, session_id: str) -> list[str]:
        return [str(site.program), "resume", session_id]

    def deliver(self, request: Request, record: Callable[[Event], None]) -> Verdict:
        from runbell.engines.codex.queue import deliver

        return deliver(request, record)
