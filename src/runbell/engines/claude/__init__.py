"""Claude Code, through `claude -p` with JSON in both directions.

It runs in `dontAsk` mode, so a call goes ahead only if the guard allows it. The user's own denies still hold.
"""

import json
import sys
from pathlib import Path

from runbell.engines.catalog import Catalog
from runbell.engines.claude.attempt import ClaudeAttempt
from runbell.engines.claude.control import initialize
from runbell.engines.claude.login import login_is_due, unchosen_keys, without_unchosen_keys
from runbell.engines.claude.servers import server_flags
from runbell.engines.claude.shut import shutting_settings
from runbell.engines.guard.policy import Guard, Toolbox
from runbell.engines.needs import Needs
from runbell.engines.protocol import AGENT_KEYS, Attempt, Command, Connection, Engine, Request, Site
from runbell.engines.shared.asking import started
from runbell.engines.shared.logins import unused_keys_note
from runbell.task.model import Task

_HARMLESS = "Agent Task Skill ToolSearch TodoWrite ListAgents ReportFindings CronList"
_TASK_LIST = "TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate"
# These would outlast the run, leave its directory, wait for a person, or hand work to an unguarded session.
_NEVER = (
    "CronCreate CronDelete ScheduleWakeup EnterWorktree ExitWorktree EnterPlanMode ExitPlanMode "
    "SendMessage RemoteTrigger"
)
_TOOLBOX: Toolbox = {
    **{name: ("command", ["command"]) for name in ("Bash", "PowerShell", "Monitor")},
    **{name: ("read", ["file_path", "filePath", "path"]) for name in ("Read", "Grep", "Glob", "LSP")},
    **{name: ("write", ["file_path", "notebook_path"]) for name in ("Write", "Edit", "NotebookEdit")},
    **{name: ("network", ["url", "query"]) for name in ("WebFetch", "WebSearch")},
    **{name: ("harmless", ["description", "skill"]) for name in f"{_HARMLESS} {_TASK_LIST}".split()},
    **{name: ("never", []) for name in _NEVER.split()},
    "AskUserQuestion": ("question", []),
    "Workflow": ("other", []),
}
_STREAMING = ("-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose")
# Claude Code looks for slash commands and @files in a message's last block alone.
_LAST_BLOCK = "Carry out the request above."


class Claude(Engine):
    name = "claude"
    title = "Claude Code"
    programs = ("claude",)
    install = "npm install -g @anthropic-ai/claude-code"
    keys = AGENT_KEYS
    tells_usage_live = True
    client_name = "claude-code"
    connection = Connection(scope=("-s", "user"), skill_folder=("CLAUDE_CONFIG_DIR", ".claude", "skills"))
    has_own_agents = True
    session_variable = "CLAUDE_CODE_SESSION_ID"

    def prepare(self, request: Request) -> Attempt:
        task = request.task
        guard = Guard(
            request,
            _TOOLBOX,
            readable=[request.folder("CLAUDE_CONFIG_DIR", ".claude") / "projects" / _project_key(request)],
            server_tools="mcp__{}__*",
            reads_by_command=True,
            protocol="claude",
            proxied_web_tools=["WebFetch"],
        )
        # On Windows it would choose by whether Git is installed.
        shell = "powershell" if sys.platform == "win32" else "bash"
        judge = [{"type": "command", "command": guard.shell_line, "shell": shell}]
        # The second shows that it answers: `--bare`, safe mode or an administrator can stop hooks.
        hooks = {"PreToolUse": [{"matcher": "*", "hooks": judge}], "SessionStart": [{"hooks": judge}]}
        settings = request.scratch / "settings.json"
        stated = {"disableAllHooks": False} | shutting_settings(request, hooks)
        settings.write_text(json.dumps(stated), encoding="utf-8")
        argv = [str(request.program), *_STREAMING, "--permission-mode=dontAsk", "--permission-prompts=none"]
        argv += [f"--settings={settings}", f"--disallowedTools={','.join(_NEVER.split())}"]
        chosen = {
            "model": task.model,
            "effort": task.effort,
            "agent": task.agent,
            "resume": request.session_id,
        }
        argv += [f"--{flag}={value}" for flag, value in chosen.items() if value]
        argv += [f"--add-dir={folder}" for folder in request.allow_dirs if folder.is_dir()]
        argv += server_flags(request)
        env = {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"} if not task.rules.may_edit else {}
        env |= without_unchosen_keys(request)
        return ClaudeAttempt(Command(argv, env, _user_message(request)), request, guard)

    def login_is_due(self, site: Site, task: Task) -> bool:
        return login_is_due(site)

    def note_on_unused_keys(self, site: Site, task: Task) -> str | None:
        fix = "To pay with the key, start `claude` with it set, and approve it."
        return unused_keys_note(unchosen_keys(site, task.env), fix)

    def catalog(self, site: Site) -> Catalog:
        quiet = ("--strict-mcp-config", "--no-session-persistence", '--settings={"disableAllHooks":true}')
        with started(site, *_STREAMING, *quiet, env=dict.fromkeys(unchosen_keys(site), "")) as peer:
            return initialize(peer, site)

    def needs(self, site: Site, task: Task) -> Needs:
        from runbell.engines.claude.needs import needs

        return needs(site)

    def hosts(self, site: Site, task: Task) -> list[str]:
        from runbell.engines.claude.hosts import hosts

        return hosts(site, task)

    def state_folders(self, site: Site) -> list[Path]:
        return [site.folder("CLAUDE_CONFIG_DIR", ".claude")]

    def settings_files(self, site: Site) -> list[Path]:
        (own,) = self.state_folders(site)
        return [own / "settings.json", *own.glob("settings.local.json"), *own.glob(".claude.json")]

    def open_afresh(self, site: Site, context: Path) -> Command:
        return Command([str(site.program), f"--append-system-prompt-file={context}"])

    def open_command(self, site: Site, session_id: str) -> list[str]:
        return [str(site.program), f"--resume={session_id}"]


def _project_key(request: Request) -> str:
    """Under it are the project's memory and the overflow of tool output."""
    return "".join(each if each.isascii() and each.isalnum() else "-" for each in str(request.cwd))


def _user_message(request: Request) -> str:
    blocks: list[object] = [
        {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}
        for image in request.images
    ]
    is_plain = "@" not in request.prompt and not request.prompt.lstrip().startswith("/")
    texts = [request.prompt] if is_plain else [request.prompt, _LAST_BLOCK]
    blocks += [{"type": "text", "text": text} for text in texts]
    return json.dumps({"type": "user", "message": {"role": "user", "content": blocks}}) + "\n"
