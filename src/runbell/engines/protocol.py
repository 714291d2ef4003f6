"""What the supervisor asks of an engine.

An engine says which process to start and reads what it prints. The supervisor owns the rest: limits,
cancelling, logs and the process tree, including any helper that an engine starts.
"""

import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, ClassVar, Literal, NamedTuple

from runbell.base.errors import RunbellError
from runbell.base.vocabulary import Reason, Status
from runbell.engines.catalog import Catalog
from runbell.engines.events import Event, Verdict
from runbell.engines.needs import Needs
from runbell.task.model import Task
from runbell.task.permissions import Permissions
from runbell.task.servers import Server

Stream = Literal["stdout", "stderr"]


class Halt(RunbellError):
    """The attempt ends here, with this verdict."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.error)
        self.verdict = verdict


class Blocked(Halt):
    """No work can be done until the user fixes something."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(Verdict(Status.BLOCKED, reason, message))


@dataclass(frozen=True, kw_only=True)
class Site:
    """Where an engine's program is started."""

    program: Path
    arguments: tuple[str, ...] | None = None  # those of its `acp` setting
    cwd: Path  # exists, symlinks resolved
    env: dict[str, str]  # the whole environment; holds secrets
    wrapper: tuple[str, ...] = ()  # goes before every command: the sandbox
    url: str | None = None  # of the agent's own server
    deadline: float | None = None  # in `awake_seconds`, for all that the program is asked together
    should_stop: Callable[[], bool] = lambda: False  # ends a wait that no process is behind

    @property
    def user_home(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())

    def folder(self, variable: str, default: str) -> Path:
        """The one that a variable names, or else its default in the user's home."""
        return Path(self.env.get(variable) or self.user_home / default)


class Image(NamedTuple):
    path: Path
    media_type: str
    base64: str


class Queued(NamedTuple):
    session_id: str
    message_id: str


@dataclass(frozen=True, kw_only=True)
class Request(Site):
    name: str
    task: Task
    zone: str = "UTC"
    prompt: str  # final: send it as it is
    images: tuple[Image, ...] = ()
    files: tuple[Path, ...] = ()  # attachments, for an engine that `attaches_files`
    allow_dirs: tuple[Path, ...] = ()  # `permissions.allow_dirs`, resolved, and the folder of `memory_file`
    memory_file: Path | None = None  # may be changed under every preset
    readable: tuple[Path, ...] = ()  # the folders of skills
    # By name; None is the agent's own. Secrets are filled in, so write them nowhere but in `scratch`.
    servers: dict[str, Server | None] = field(default_factory=dict)
    scratch: Path  # private and empty; removed when the attempt ends
    private: Path | None = None  # likewise, and out of a confined run's reach
    session_id: str | None = None  # continue this session
    # What a person has answered to `ask_commands`, as whole lines. An allowed one runs once.
    allowed_commands: tuple[str, ...] = ()
    refused_commands: tuple[str, ...] = ()
    message_id: str = ""  # the same for every attempt of a run
    last_queued: Queued | None = None


@dataclass(frozen=True)
class Command:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)  # on top of the request's
    stdin: str = ""


class Attempt(ABC):
    """One start of an engine: its command, and a reader of its output."""

    command: Command
    # While False the prompt is held back, as for an agent that must first show that its guard is loaded.
    ready: bool = True
    # Set once the final answer is in: a process that lingers afterwards is ended and the answer kept.
    answered: bool = False
    # Set when waiting is pointless (a bad login being retried): the process is ended at once.
    hopeless: bool = False
    # Set with `hopeless` when no rule holds: the process gets no time to finish, in which it could act.
    unguarded: bool = False
    # The final answer, or as much of it as has arrived.
    output: str = ""
    # Who pays: a login's owner and plan, or the variable that holds a key. Never a secret.
    account: str | None = None

    def before_start(self) -> None:  # noqa: B027
        """What a dry run must leave undone. May raise `Halt`."""

    def after_start(self, child: subprocess.Popen[bytes]) -> Iterable[Event]:
        """Talk to the process before its output is logged or the prompt is sent. May raise `Halt`."""
        return ()

    def send_prompt(self, stdin: IO[bytes]) -> None:
        with stdin:
            stdin.write(self.command.stdin.encode())

    @abstractmethod
    def feed(self, stream: Stream, data: bytes) -> Iterable[Event]:
        """Take the next piece of output. Empty `data` is the end of that stream."""

    def refuse_tools(self) -> None:  # noqa: B027
        """It is about to be stopped, and must start nothing more."""

    def closing_events(self) -> Iterable[Event]:
        """What can only be learnt once the process has ended, such as usage written to a file."""
        return ()

    @abstractmethod
    def verdict(self, exit_code: int | None) -> Verdict:
        """`exit_code` is None when the supervisor ended an `answered` or `hopeless` process.

        For agents, the supervisor turns `completed` into `failed: empty` without an answer, and into
        `failed: denied` when every tool call was refused.
        """


# What every agent honours. Runbell itself puts most of these into the prompt.
AGENT_KEYS = frozenset(
    {"agent", "attachments", "auto_mode", "context", "effort", "max_turns", "mcp", "model"}
    | {"session_id", "session_name", "skills", "budget", "fallback", "memory"}
)


class Connection(NamedTuple):
    """How an agent's `mcp add` is given Runbell's server, and where its skill goes."""

    scope: tuple[str, ...] = ()  # makes `mcp add` and `mcp remove` hold for every project
    replaces: bool = False  # a server or skill of the same name, which then need not be removed first
    program_before_dashes: bool = False
    throwaway_folder: str | None = None  # a variable that names one while the server is added
    remove_server: Callable[[Site, str], None] | None = None  # in place of `mcp remove`
    skill_folder: tuple[str, str, str] | None = None  # as for `Site.folder`, and the path below
    add_skill: tuple[str, ...] = ()  # without such a folder; `{}` is the skill's own
    remove_skill: tuple[str, ...] = ()  # followed by its name


class Engine(ABC):
    """What an engine does not declare, it is taken to lack."""

    name: str
    title: str
    programs: tuple[str, ...]  # looked for on PATH, in this order
    install: str  # the command that installs it
    is_agent: ClassVar[bool] = True
    # Of the keys that not every engine honours, its own. A task that sets another is refused.
    keys: ClassVar[frozenset[str]] = frozenset()
    tells_usage_live: bool = False  # and not only when it exits
    tells_cost: ClassVar[bool] = False  # of the models that it knows
    has_own_agents: ClassVar[bool] = False  # besides those that Runbell reads from files
    attaches_files: ClassVar[bool] = False  # itself, so their text stays out of the prompt
    session_variable: ClassVar[str | None] = None  # names its session to the commands that it runs
    needs_only_key: ClassVar[bool] = False  # an API key, and no program or login of its own
    queue_server: ClassVar[str | None] = None  # the command whose `url` a queued prompt needs
    client_name: ClassVar[str | None] = None  # a pattern for what it calls itself to an MCP server
    connection: ClassVar[Connection | None] = None  # for `runbell connect`
    # For an agent with no guard: those that are `enforced`, `best_effort` and `refused`.
    restrictions: ClassVar[dict[str, list[str]] | None] = None

    def confines(self, rules: Permissions) -> bool:
        """Whether its program is confined under these rules."""
        return rules.is_confined

    def is_set_up(self, env: Mapping[str, str]) -> bool:
        """Whether a task that names no engine may get this one, given that its program is there."""
        return True

    def check_login(self, task: Task, env: Mapping[str, str], url: str | None) -> None:
        """Raises `Blocked` where the environment alone shows that a run would be."""
        return

    def login_is_due(self, site: Site, task: Task) -> bool:
        """Whether its program would renew a token now."""
        return False

    def renew_login(self, site: Site) -> None:
        """Ahead of a run whose login is due. Most programs do so when asked for their models."""
        self.catalog(site)

    def renewing(self, site: Site, task: Task) -> AbstractContextManager[None]:
        """Goes around the run, for a program that renews its login only then."""
        return nullcontext()

    def note_on_unused_keys(self, site: Site, task: Task) -> str | None:
        """Where its login is used in place of a key that it would have taken by itself."""
        return None

    def objections(self, task: Task) -> dict[str, str]:
        """By task key, what this engine cannot do as the task asks, and what can. Starts nothing."""
        return {}

    def placeholders(self, site: Site) -> dict[str, str]:
        """Those that only an editor can fill. May raise `Halt`."""
        return {}

    def unsaved_text(self, site: Site, path: Path) -> str | None:
        """Of a file that an editor has changed. May raise `Halt`."""
        return None

    @abstractmethod
    def prepare(self, request: Request) -> Attempt:
        """Check what needs the real program and build the command, or raise `Halt`.

        Must not reach the model or change the project: `run --dry-run` calls it too.
        """

    def version(self, site: Site) -> str | None:
        from runbell.engines.shared.asking import LISTING_SECONDS, output_of

        return output_of(site, "--version", seconds=LISTING_SECONDS).strip().partition("\n")[0][:200]

    def split_model(self, model: str | None) -> tuple[str | None, str | None]:
        """A task's `model` as the catalog names it, and any effort that is part of it."""
        return model, None

    def configured_model(self, site: Site) -> str | None:
        """For an engine whose catalog does not say."""
        return None

    def catalog(self, site: Site) -> Catalog:
        """Ask the program for its models and agents. Raises `NoAnswer`."""
        return Catalog()

    def state_folders(self, site: Site) -> list[Path]:
        """Where it keeps logins, sessions and caches. A sandbox leaves these writable."""
        return []

    def settings_files(self, site: Site) -> list[Path]:
        """Those in its state folders that can name a command. A sandbox makes them read-only."""
        return []

    def needs(self, site: Site, task: Task) -> Needs | None:
        """What it must have when it is confined. An engine that does not say cannot be."""
        return None

    def hosts(self, site: Site, task: Task) -> list[str]:
        """Those of its provider and login, which a confined run may reach."""
        return []

    def state_variables(self, folder: Path) -> dict[str, str]:
        """For sessions that are no files of their own: what makes it keep them in that folder."""
        return {}

    def open_afresh(self, site: Site, context: Path) -> Command:
        """What puts a person into a new session that knows this file's text, asking the model nothing.

        The file's folder is the engine's to use.
        """
        raise self._no_terminal()

    def open_command(self, site: Site, session_id: str) -> list[str]:
        """What puts a person into that session."""
        raise self._no_terminal()

    def _no_terminal(self) -> RunbellError:
        return RunbellError(
            f"The {self.name} engine has no terminal interface. `runbell show` has the answer."
        )

    def deliver(self, request: Request, record: Callable[[Event], None]) -> Verdict:
        """Queue the prompt into a session. For engines with `deliver` among their keys."""
        raise NotImplementedError
