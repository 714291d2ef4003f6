"""Gemini CLI, with its JSON output.

No flag gives it a hook, a server or an effort for one run, so it gets a stand-in for its home (`overlay.py`).
Its ACP mode is no use here: that runs tools without their hooks.
"""

import json
import uuid
from pathlib import Path
from typing import Any

from runbell.engines.catalog import Catalog
from runbell.engines.gemini import login, overlay
from runbell.engines.gemini.attempt import GeminiAttempt
from runbell.engines.gemini.history import Handover, history_lines
from runbell.engines.guard.policy import Guard, Toolbox
from runbell.engines.needs import Needs
from runbell.engines.protocol import AGENT_KEYS, Attempt, Command, Connection, Engine, Request, Site
from runbell.engines.shared.asking import output_of
from runbell.task.model import Task

_HARMLESS = (
    "update_topic write_todos activate_skill invoke_agent complete_task get_internal_docs "
    "list_background_processes read_background_output"
)
_READERS = ("read_file", "read_many_files", "list_directory", "grep_search", "glob")
_TOOLBOX: Toolbox = {
    "run_shell_command": ("command", ["command"]),
    **{name: ("read", ["file_path", "dir_path", "include"]) for name in _READERS},
    **{name: ("write", ["file_path"]) for name in ("write_file", "replace")},
    **{name: ("network", ["url", "query", "prompt"]) for name in ("web_fetch", "google_web_search")},
    **{name: ("harmless", ["name", "agent_name"]) for name in _HARMLESS.split()},
    **{name: ("never", []) for name in overlay.PLAN_TOOLS},
    "ask_user": ("question", []),
}
_EFFORTS = ["minimal", "low", "medium", "high"]
_ENV = {"GEMINI_CLI_NO_RELAUNCH": "true", "GEMINI_CLI_TRUST_WORKSPACE": "true"}


class Gemini(Engine):
    name = "gemini"
    title = "Gemini CLI"
    programs = ("gemini",)
    install = "npm install -g @google/gemini-cli"
    keys = AGENT_KEYS
    client_name = "gemini"
    connection = Connection(
        scope=("-s", "user"),
        replaces=True,
        program_before_dashes=True,
        add_skill=("skills", "install", "{}", "--consent"),
        remove_skill=("skills", "uninstall"),
    )

    def objections(self, task: Task) -> dict[str, str]:
        if task.effort and not (task.model or "").startswith("gemini-"):
            return {
                "effort": (
                    "Gemini CLI sets it for one model. Also set `model`, such as one of `runbell models`."
                )
            }
        refusal = Catalog(efforts=_EFFORTS).refusal(self.title, None, task.effort, None)
        return {"effort": str(refusal.error)} if refusal else {}

    def prepare(self, request: Request) -> Attempt:
        task = request.task
        readable = [overlay.own_folder(request) / "tmp"]
        guard = Guard(
            request, _TOOLBOX, readable=readable, server_tools="mcp_{}_*", reaches_single_files=False
        )
        env = _ENV | login.login_variables(request) | overlay.build(request, guard)
        handover = Handover(request)
        argv = [str(request.program), "--output-format=stream-json", "--approval-mode=yolo", handover.flag]
        if task.model:
            argv.append(f"--model={task.model}")
        if not task.rules.may_edit:
            # An empty list would allow them all.
            argv += [f"--allowed-mcp-server-names={name}" for name in request.servers or [uuid.uuid4().hex]]
        return GeminiAttempt(Command(argv, env, handover.stdin), request, guard, handover)

    def catalog(self, site: Site) -> Catalog:
        listing = output_of(site, "--list-models", "--output-format=json", env=_ENV)
        listed: list[dict[str, Any]] = json.loads(listing[listing.find("[") :])
        names = [name for model in listed for name in (model["name"].lower(), model["id"]) if " " not in name]
        return Catalog(
            {name: _EFFORTS if name.startswith("gemini-") else [] for name in names},
            unlisted=r"(gemini|gemma|auto)-.+|pro|flash|flash-lite",
        )

    def needs(self, site: Site, task: Task) -> Needs:
        from runbell.engines.gemini.needs import needs

        return needs(site)

    def hosts(self, site: Site, task: Task) -> list[str]:
        from runbell.engines.gemini.hosts import hosts

        return hosts(site, task)

    def state_folders(self, site: Site) -> list[Path]:
        return [overlay.own_folder(site)]

    def settings_files(self, site: Site) -> list[Path]:
        own = overlay.own_folder(site)
        return [own / "settings.json", *own.glob(".env"), *own.glob("trusted*.json")]

    def open_afresh(self, site: Site, context: Path) -> Command:
        file = context.with_name("session.jsonl")
        file.write_text(history_lines([{"text": context.read_text("utf-8")}], is_new=True), encoding="utf-8")
        return Command([str(site.program), f"--session-file={file}"])

    def open_command(self, site: Site, session_id: str) -> list[str]:
        return [str(site.program), f"--resume={session_id}"]
