"""`engine: vscode`: a window with the Runbell extension sends the prompt to its Chat."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from runbell.base.environment import RUN_MARKER
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.base.processes import own_command
from runbell.base.vocabulary import Reason
from runbell.engines.catalog import ANY_NAME, Catalog
from runbell.engines.protocol import AGENT_KEYS, Attempt, Blocked, Command, Engine, Halt, Request, Site
from runbell.engines.vscode.attempt import NO_WINDOW, TITLE, ChatAttempt
from runbell.engines.vscode.mailbox import Look, Mailbox, Prompt, Seen
from runbell.engines.vscode.windows import Window, Windows
from runbell.task.model import Task
from runbell.task.permissions import Permissions

# Chat does not tell an extension which of these a model takes.
EFFORTS = ["low", "medium", "high", "xhigh", "max"]
_UNSET = Task(schedule="manual")


class VSCode(Engine):
    name = "vscode"
    title = TITLE
    programs = (sys.executable,)
    install = "code --install-extension runbell.vsix"
    client_name = "visual studio code|vscode|code-server|code - oss"
    keys = AGENT_KEYS - {"budget", "max_turns", "mcp", "memory", "session_id"}
    has_own_agents = True
    attaches_files = True

    def __init__(self) -> None:
        self._chosen: dict[str, Window] = {}

    def is_set_up(self, env: Mapping[str, str]) -> bool:
        return bool(_windows(env).serving(None))

    def objections(self, task: Task) -> dict[str, str]:
        unmet = {
            "permissions": task.permissions
            and task.rules != Permissions("full")
            and "Chat's own approval settings govern this run, so it cannot be enforced",
            "worktree": task.worktree and "Chat works in the folder that its window has open",
            "worker": task.worker and "Chat runs in a window on this machine",
            "env": task.env and "Chat has its window's environment",
            "idle_timeout": task.idle_timeout != _UNSET.idle_timeout
            and "Chat tells nothing until it has finished, so only `timeout` can hold",
            "verify.retries": task.verify_plan
            and task.verify_plan.retries
            and "a failed check does not go back to Chat",
        }
        return {key: f"{why}. Remove it, or use `engine: copilot`." for key, why in unmet.items() if why}

    def version(self, site: Site) -> str | None:
        return _nearest(site).version

    def catalog(self, site: Site) -> Catalog:
        window = self._chosen.get(site.env.get(RUN_MARKER, "")) or _nearest(site)
        # It lists none while its user is signed out, or its provider is still starting.
        unlisted = None if window.models else ANY_NAME
        models = dict.fromkeys(window.models, EFFORTS)
        return Catalog(models, list(window.agents), unlisted=unlisted, efforts=EFFORTS)

    def placeholders(self, site: Site) -> dict[str, str]:
        seen = self._look(site, Look())
        of_file = {"file": os.path.basename(seen.filepath), "filepath": seen.filepath}
        return of_file if _directory(site) else of_file | {"workspace": seen.workspace}

    def unsaved_text(self, site: Site, path: Path) -> str | None:
        if (seen := self._look(site, Look(str(path)))).is_too_large:
            raise Blocked(
                Reason.PROMPT, f"With its unsaved changes, {path} is over the limit of 1 MB. Shorten it."
            )
        return seen.unsaved

    def prepare(self, request: Request) -> Attempt:
        task = request.task
        prompt = Prompt(
            task=request.name,
            text=request.prompt,
            agent=task.agent,
            model=task.model,
            effort=task.effort,
            files=tuple(map(str, request.files)),
            keeps_session=bool(task.session_name),
            session_id=request.session_id,
        )
        window = self._window_of(request).id if _is_a_run(request) else "WINDOW"
        argv = own_command("runbell.engines.vscode", request.env["RUNBELL_HOME"], window)
        return ChatAttempt(Command(argv, stdin=msgspec.json.encode(prompt).decode()))

    def open_command(self, site: Site, session_id: str) -> list[str]:
        raise RunbellError("The conversation is in VS Code, among Chat's sessions.")

    def _window_of(self, site: Site) -> Window:
        """One for the whole attempt, whichever gets the focus meanwhile."""
        if (marker := site.env[RUN_MARKER]) not in self._chosen:
            if not (able := _windows(site.env).serving(_directory(site))):
                raise Halt(NO_WINDOW)
            self._chosen[marker] = able[0]
        return self._chosen[marker]

    def _look(self, site: Site, look: Look) -> Seen:
        if not _is_a_run(site):
            return Seen()
        if not isinstance(seen := Mailbox(_windows(site.env), self._window_of(site).id).ask(look), Seen):
            raise Halt(NO_WINDOW)
        return seen


def _windows(env: Mapping[str, str]) -> Windows:
    return Windows(Home(env.get("RUNBELL_HOME")))


def _is_a_run(site: Site) -> bool:
    """A dry run has the number 0. Windows listen only while a run is going."""
    return site.env.get("RUNBELL_RUN", "0") != "0"


def _directory(site: Site) -> Path | None:
    """None for the private folder of a task without a `cwd`."""
    private = Home(site.env.get("RUNBELL_HOME")).work_folders.resolve()
    return None if site.cwd.is_relative_to(private) else site.cwd


def _nearest(site: Site) -> Window:
    windows = _windows(site.env)
    if not (able := windows.serving(site.cwd) or windows.serving(None)):
        raise Halt(NO_WINDOW)
    return able[0]
