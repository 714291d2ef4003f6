"""What goes into an attempt, and what comes out. Both outlive an upgrade, so they carry a format."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from runbell.base.vocabulary import Reason, Setback, Status
from runbell.engines.events import Denial, Usage
from runbell.run.details import Choice, Details, Origin
from runbell.task.model import Task

FORMAT = 1

# A worker takes these from its coordinator, so they can name nothing that is not Runbell's.
_Branch = Annotated[str, Meta(pattern=r"^schedule/")]
_Folder = Annotated[str, Meta(pattern=r"^[\w-]+\Z")]
_Marker = Annotated[str, Meta(pattern=r"^[\w-]+/\d+\Z")]


class Reply(msgspec.Struct, frozen=True):
    prompt: str  # in place of the task's
    cwd: str | None  # where the session was
    allowed: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()


class EarlierWork(msgspec.Struct, frozen=True, kw_only=True):
    """What a worktree goes on from. The diff still counts from the base of `origin`."""

    origin: Origin
    commit: str
    branch: _Branch | None = None  # is added to, from wherever it stands now
    folder: _Folder | None = None  # among the home's worktrees: some agents know a session by its path
    marker: _Marker | None = None  # of the attempt that may have kept its worktree there
    caution: str | None = None


class Allowance(msgspec.Struct, frozen=True):
    """Of a budget that spans runs."""

    unit: Literal["usd", "tokens"]
    left: float
    used_up: str  # what to say then


class RunSpec(msgspec.Struct, frozen=True, kw_only=True):
    """All that the supervisor cannot look up. The `env` file is read where the run is."""

    format: int = FORMAT
    run_id: int
    marker: str  # unique to this attempt, on any machine
    name: str
    task: Task
    engine: str
    program: str | None = None
    arguments: tuple[str, ...] | None = None
    cwd: str
    cwd_is_private: bool = False  # made on demand
    zone: str = "UTC"
    scheduled_at: float
    session_id: str | None = None
    last_run_at: float | None = None
    last_output: str = ""
    home: str
    prompt_dirs: tuple[str, ...] = ()
    url: str | None = None
    message_id: str = ""
    approved_prompts: tuple[str, ...] | None = None  # the hashes that `prompt_file` may have
    is_by_agent: bool = False  # so its `prompt_file` may not name a custom agent
    has_exact_grants: bool = False  # Runbell 0.1 offered to allow more than had been denied
    input: str = ""
    input_from: str = ""  # names it to the agent
    event: str = ""
    checks: tuple[str, ...] = ()  # which of `stop_when` and `only_if` to try first
    memory: str = ""
    memory_fault: str | None = None  # why the notes cannot be used
    reply: Reply | None = None
    earlier_work: EarlierWork | None = None
    earlier_answers: tuple[str, ...] = ()  # of its conversation, for the pull request
    last_revision: str | None = None
    starts_afresh: bool = False  # its named session was full
    earlier_steps: str = ""
    last_failure: str = ""
    conflicts: tuple[str, ...] = ()  # known once its worktree is made
    allowances: tuple[Allowance, ...] = ()
    has_overall_usd_cap: bool = False
    requested: Choice | None = None  # what the task names first, when this is a fallback
    last_queued: tuple[str, str] | None = None  # the session and the message


class MemoryChange(msgspec.Struct, frozen=True):
    before: str
    after: str


class Result(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    status: Status
    reason: Reason | None = None
    error: str | None = None
    retry: Setback | None = None  # set only when no work was done
    worked: bool = False
    resets_at: float | None = None
    is_own_limit: bool = False
    was_full: bool = False  # the conversation outgrew the model's context
    input: str | None = None  # what `only_if` gave, kept for another attempt
    slept: bool = False  # the machine was suspended during the attempt
    started_at: float | None = None
    finished_at: float
    model: str | None = None
    session_id: str | None = None
    usage: Usage | None = None
    denials: list[Denial] = []
    notes: list[str] = []
    prompt: str | None = None
    output: str = ""
    branch: str | None = None
    commit: str | None = None
    memory: MemoryChange | None = None
    details: Details = Details()
