"""What is kept with a run besides its columns."""

import msgspec


class Choice(msgspec.Struct, frozen=True):
    engine: str
    model: str | None


class PromptSource(msgspec.Struct, frozen=True):
    source: str  # project, global or snapshot
    path: str
    sha256: str
    fallback: str | None = None  # why the snapshot was used


class Origin(msgspec.Struct, frozen=True):
    """Where a worktree came from."""

    repository: str
    subdirectory: str
    remote: str | None
    base: str
    base_commit: str


class Verification(msgspec.Struct, frozen=True):
    command: str
    passed: bool
    exit_code: int | None
    output: str
    tries: int


class Step(msgspec.Struct, frozen=True):
    """A run's part in a continued branch."""

    start: str  # the commit from which its own changes count
    own_branch: str  # where it worked, which goes with its worktree
    is_good: bool  # or else its work is left out
    all_changes: str | None = None  # with those of the earlier steps


class Details(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is kept with a run and needs no column of its own."""

    cwd: str | None = None
    prompt_source: PromptSource | None = None
    message_id: str | None = None
    attachments: tuple[str, ...] = ()
    output_path: str | None = None
    origin: Origin | None = None
    worktree: str | None = None  # only one that was kept
    changes: str | None = None
    caution: str | None = None  # why its commit is neither applied nor pushed
    verify: Verification | None = None
    pull_request: str | None = None
    revision: str | None = None  # for `only_if: changed`
    requested: Choice | None = None
    worker: str | None = None
    applied: str | None = None  # the commit at which `apply` left the person's branch
    checkout: str | None = None  # of which it took a snapshot
    undone: str | None = None  # when
    other_branches: tuple[str, ...] = ()  # pushed to or changed; its notes say how
    step: Step | None = None
    goal_met: bool = False  # `stop_when` succeeded after it
    own_state: str | None = None  # the folder where a confined engine may have kept its session
    asks: tuple[str, ...] = ()  # the commands for which it ended as a question
    went_unheard: bool = False  # it ended before the agent had its prompt, so a reply passes over it
    may_meet_hooks: bool = False  # its worktree is known to have been neither confined nor in the sandbox
    memory_diff: str | None = None
    account: str | None = None
