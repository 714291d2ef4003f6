"""The Task model. A key is declared here once; validation, the schema and the docs derive from it."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from runbell.task.parts import (
    After,
    Budget,
    EngineName,
    Fallback,
    Notify,
    Output,
    TaskNames,
    Text,
    Verify,
    Watch,
    Webhook,
    Worktree,
)
from runbell.task.permissions import Permissions, Preset
from runbell.task.servers import Servers

Action = Literal["allow", "ask", "deny"]
Duration = str | int | float
Count = Annotated[int, Meta(ge=0, le=1_000_000_000)]


def key(description: str, example: str, *, agents_only: bool = False, harmless: bool = False) -> Meta:
    """`example` is YAML, and is offered as the fix when a value is wrong.

    An agent may give a `harmless` key any value. For the others, see `ceiling.py`.
    """
    facts = {"example": example, "agents_only": agents_only, "harmless": harmless}
    return Meta(description=description, extra=facts)


class Task(msgspec.Struct, frozen=True, kw_only=True):
    description: Annotated[str | None, key("A note for people.", "Morning summary", harmless=True)] = None
    enabled: Annotated[bool, key("Whether the schedule fires.", "false", harmless=True)] = True

    schedule: Annotated[
        str | tuple[str, ...],
        key("When to run: one form or a list of them.", "weekdays at 9:00", harmless=True),
    ]
    timezone: Annotated[
        Text | None,
        key(
            "IANA zone for the schedule, window, daily limit and dates; else the machine's.",
            "Europe/Paris",
            harmless=True,
        ),
    ] = None
    start_now: Annotated[bool, key("Also run when first seen.", "true", harmless=True)] = False
    hosts: Annotated[
        tuple[Text, ...], key("Run only on machines with these names.", "[laptop, nas]", harmless=True)
    ] = ()
    until: Annotated[
        Duration | None,
        key("The task is done at this time, or after this long.", "2030-09-26T21:00", harmless=True),
    ] = None
    max_runs: Annotated[
        Annotated[int, Meta(ge=1, le=1_000_000_000)] | None,
        key("The task is done after this many scheduled runs.", "10", harmless=True),
    ] = None
    stop_when: Annotated[
        Text | None,
        key("The task is done once this command succeeds; tried before each slot.", "test -e deployed"),
    ] = None
    when_done: Annotated[
        Literal["disable", "delete"],
        key("Keep the file of a done task, or remove it.", "delete", harmless=True),
    ] = "disable"
    missed: Annotated[
        Literal["run", "skip", "ask", "skip_if_stopped"],
        key("What to do about a slot found over 2 minutes late.", "skip", harmless=True),
    ] = "run"
    missed_within: Annotated[
        Duration, key("A missed slot older than this is skipped; or `any`.", "12h", harmless=True)
    ] = "7d"
    overlap: Annotated[
        Literal["skip", "wait", "queue"],
        key(
            "What a slot does while the previous run is going. `queue` also keeps every event.",
            "queue",
            harmless=True,
        ),
    ] = "skip"
    jitter: Annotated[
        Duration | None, key("Delay each slot at random by up to this.", "5m", harmless=True)
    ] = None
    window: Annotated[
        Text | None, key("Hours in which to run, end excluded.", '"22:00-06:00"', harmless=True)
    ] = None
    max_runs_per_day: Annotated[Count, key("Cap on automatic runs a day; 0 is none.", "4", harmless=True)] = 0
    manual_run: Annotated[
        Literal["keep", "advance", "from_now"],
        key("What `runbell run` does to the next slot.", "advance", harmless=True),
    ] = "keep"
    pause_after: Annotated[
        Count, key("Failures in a row that pause the task; 0 is never.", "5", harmless=True)
    ] = 3

    only_if: Annotated[
        Text | None,
        key("A command to run first: exit 1 skips, and its output is `{{input}}`. Or `changed`.", "changed"),
    ] = None
    after: Annotated[
        Text | TaskNames | After | None,
        key(
            "Also start when that task, or all of a list, have completed. Or `{task, on}`: failed or any.",
            "build",
            harmless=True,
        ),
    ] = None
    webhook: Annotated[bool | Webhook, key("Also start on a POST: true, or `{secret}`.", "true")] = False
    watch: Annotated[
        Watch | None,
        key(
            "Also start for each new file or printed line: `{files}` or `{command, every}`.",
            '{files: "~/Inbox/*.pdf"}',
        ),
    ] = None
    engine: Annotated[
        EngineName | None,
        key("What runs the task; else the first agent found.", "shell"),
    ] = None
    model: Annotated[
        Text | None,
        key("The engine's model; else its default.", "openai/gpt-5", agents_only=True, harmless=True),
    ] = None
    effort: Annotated[
        Text | None, key("The model's reasoning effort.", "high", agents_only=True, harmless=True)
    ] = None
    agent: Annotated[Text | None, key("A custom agent of the engine.", "reviewer", agents_only=True)] = None
    fallback: Annotated[
        Annotated[tuple[EngineName | Fallback, ...], Meta(max_length=8)],
        key(
            "What to try if the engine is limited, logged out or lacks the model: `{engine, model, effort}`.",
            "[{engine: codex}]",
            agents_only=True,
        ),
    ] = ()
    cwd: Annotated[
        Text | Annotated[tuple[Text, ...], Meta(min_length=1)] | None,
        key(
            "Working directory; else a private folder. A list or glob makes a task of each.",
            "~/projects/my-app",
        ),
    ] = None
    session_name: Annotated[
        Text | None,
        key(
            "Continue one session, shared by tasks with this name and engine.",
            "standup",
            agents_only=True,
            harmless=True,
        ),
    ] = None
    session_id: Annotated[
        Text | None, key("Continue this existing session.", "ses_4b1d07", agents_only=True)
    ] = None
    deliver: Annotated[
        Literal["run", "queue"],
        key(
            "Run the agent, or queue the prompt into a session that a terminal owns.",
            "queue",
            agents_only=True,
        ),
    ] = "run"

    prompt_file: Annotated[
        Text | None,
        key("Read at run time, in place of the body.", ".github/prompts/review.prompt.md", harmless=True),
    ] = None
    prompt_fallback: Annotated[
        Literal["block", "snapshot"],
        key("If `prompt_file` is gone: block, or use the body.", "snapshot", harmless=True),
    ] = "block"
    attachments: Annotated[
        tuple[Text, ...],
        key("Up to 10 files to send with the prompt.", "[docs/style.md]", agents_only=True, harmless=True),
    ] = ()
    skills: Annotated[
        tuple[Text, ...], key("Skills to send with the prompt.", "[review]", agents_only=True, harmless=True)
    ] = ()
    context: Annotated[
        Text | None,
        key(
            "Notes for the agent, up to 2,000 characters.",
            "We ship on Fridays.",
            agents_only=True,
            harmless=True,
        ),
    ] = None
    memory: Annotated[
        bool, key("Keep notes that each run is shown and may change.", "true", harmless=True)
    ] = False
    auto_mode: Annotated[
        bool,
        key("Tell the agent first that nobody is there to ask.", "true", agents_only=True, harmless=True),
    ] = False
    mcp: Annotated[
        Servers, key("MCP servers: names of configured ones, or definitions.", "[github]", agents_only=True)
    ] = ()

    permissions: Annotated[
        Preset | Permissions | None,
        key(
            "A preset, or `{preset, allow_commands, deny_commands, allow_dirs, ...}`; else `workspace`.",
            "read_only",
        ),
    ] = None
    opencode_permission: Annotated[
        dict[str, Action | dict[str, Action]] | Action | None,
        key("OpenCode's own rules, applied in order after the preset.", "{edit: deny}", agents_only=True),
    ] = None
    worktree: Annotated[
        bool | Worktree,
        key("Run in a throwaway git worktree: true, or `{base, setup, copy, keep, pr, continue}`.", "true"),
    ] = False
    verify: Annotated[
        Text | Verify | None,
        key("A command that must pass afterwards, or `{command, retries}`.", "make test"),
    ] = None
    output: Annotated[
        Text | Output | None,
        key(
            "Also write the answer here, or `{path, append}`; takes `{slug}` and `{date}`.",
            "reports/{date}.md",
        ),
    ] = None
    timeout: Annotated[Duration, key("Longest a run may take, in time awake.", "30m", harmless=True)] = "1h"
    idle_timeout: Annotated[
        Duration,
        key(
            "Longest an agent may go with no event and no live tool process.",
            "5m",
            agents_only=True,
            harmless=True,
        ),
    ] = "15m"
    max_turns: Annotated[
        Annotated[int, Meta(ge=1, le=1_000_000_000)] | None,
        key("Most replies of the model that may call tools.", "50", agents_only=True, harmless=True),
    ] = None
    budget: Annotated[
        Budget | None,
        key(
            "Caps: `{usd, tokens}` on a run; also as `daily_usd`, `total_tokens` and so on.",
            "{daily_usd: 5}",
            agents_only=True,
        ),
    ] = None
    notify: Annotated[
        tuple[Text, ...] | Notify | None,
        key("Who hears of trouble: URLs, or `{to, on, ping}`; `on` adds success or change.", "[desktop]"),
    ] = None
    worker: Annotated[Text | None, key("Run on a machine with this label.", "gpu")] = None
    repo: Annotated[
        Text | None, key("A repository for the worker to clone.", "git@example.com:team/app.git")
    ] = None
    env: Annotated[dict[str, str], key("Extra environment variables.", "{LOG_LEVEL: debug}")] = {}
    may_schedule: Annotated[
        bool, key("A run may create, change and start tasks, up to its own permissions.", "true")
    ] = False
    prompt: Annotated[str, key("The body of the file.", "Summarize yesterday's commits.", harmless=True)] = ""

    @property
    def rules(self) -> Permissions:
        """`permissions` in its long form."""
        if isinstance(self.permissions, Permissions):
            return self.permissions
        return Permissions(self.permissions or "workspace")

    @property
    def worktree_plan(self) -> Worktree | None:
        return Worktree() if self.worktree is True else self.worktree or None

    @property
    def continues_branch(self) -> bool:
        return isinstance(self.worktree, Worktree) and self.worktree.continues

    @property
    def verify_plan(self) -> Verify | None:
        return Verify(self.verify) if isinstance(self.verify, str) else self.verify

    @property
    def after_plan(self) -> After | None:
        return After(self.after) if isinstance(self.after, str | tuple) else self.after

    @property
    def output_plan(self) -> Output | None:
        return Output(self.output) if isinstance(self.output, str) else self.output

    @property
    def notify_plan(self) -> Notify:
        return Notify(self.notify) if isinstance(self.notify, tuple) else self.notify or Notify()

    @property
    def fallbacks(self) -> list[Fallback]:
        return [Fallback(each) if isinstance(each, str) else each for each in self.fallback]

    def choices(self, engine: EngineName) -> list["Task"]:
        """The task as each attempt may run it. A model and an effort belong to the choice that names them."""
        return [self] + [
            replace(
                self,
                engine=each.engine or engine,
                model=None if each.model == "default" else each.model,
                effort=each.effort,
            )
            for each in self.fallbacks
        ]

    @property
    def schedule_text(self) -> str:
        return (self.schedule if isinstance(self.schedule, str) else "\n".join(self.schedule)).strip()


ALIASES = {"permission": "opencode_permission"}
