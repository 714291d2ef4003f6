"""A run's public fields. The JSON, the API's schema and the manual's table all come from here."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from runbell.app.runs.reports import Goal
from runbell.base.vocabulary import Reason, Status, Trigger
from runbell.engines.events import Denial, Usage
from runbell.run.details import Choice, Origin, PromptSource, Step, Verification


def _is(description: str, *, in_brief: bool = False) -> Meta:
    """`in_brief` fields are those that an agent gets in a list of runs."""
    return Meta(description=description, extra={"in_brief": in_brief})


class RunRecord(Struct, frozen=True, kw_only=True):
    id: Annotated[int, _is("Its number", in_brief=True)]
    task: Annotated[str, _is("Its task's name", in_brief=True)]
    status: Annotated[Status, _is("How it stands, or ended", in_brief=True)]
    reason: Annotated[Reason | None, _is("Why", in_brief=True)]
    trigger: Annotated[Trigger, _is("What started it", in_brief=True)]
    count: Annotated[int, _is("How many slots a skipped run stands for")]
    scheduled_at: Annotated[str, _is("Its slot, or when it was asked for", in_brief=True)]
    last_scheduled_at: Annotated[str, _is("The last of its slots")]
    not_before: Annotated[str | None, _is("Until when a pending run waits")]
    started_at: Annotated[str | None, _is("When its last attempt began", in_brief=True)]
    finished_at: Annotated[str | None, _is("When it ended", in_brief=True)]
    attempts: Annotated[int, _is("How often it was started")]
    engine: Annotated[str | None, _is("The engine that ran it", in_brief=True)]
    model: Annotated[str | None, _is("The model that answered", in_brief=True)]
    session_id: Annotated[str | None, _is("The agent's session")]
    usage: Annotated[Usage | None, _is("Tokens and cost, which is null when unknown", in_brief=True)]
    denials: Annotated[list[Denial], _is("The tool calls that were refused")]
    branch: Annotated[str | None, _is("The branch that holds its changes", in_brief=True)]
    commit: Annotated[str | None, _is("The last commit there")]
    error: Annotated[str | None, _is("What went wrong, and the fix", in_brief=True)]
    notes: Annotated[list[str], _is("What else its owner should know")]
    unread: Annotated[bool, _is("Whether it is in the inbox")]
    reply_to: Annotated[int | None, _is("The turn that a reply goes on from", in_brief=True)]
    waiting: Annotated[bool, _is("Whether it is a question that no reply has settled", in_brief=True)]
    input: Annotated[str | None, _is("How its event's text begins, until it has run", in_brief=True)]
    # From its result's `Details`.
    account: Annotated[str | None, _is("The login or key that paid for it")] = None
    asks: Annotated[tuple[str, ...], _is("The commands that it asks a person to allow")] = ()
    attachments: Annotated[tuple[str, ...], _is("The files sent with the prompt")] = ()
    cwd: Annotated[str | None, _is("Where it worked")] = None
    prompt_source: Annotated[PromptSource | None, _is("The `prompt_file` that was used")] = None
    message_id: Annotated[str | None, _is("Of a queued prompt")] = None
    output_path: Annotated[str | None, _is("Where `output` wrote the answer")] = None
    origin: Annotated[Origin | None, _is("Where its worktree came from")] = None
    worktree: Annotated[str | None, _is("The path of a worktree that was kept")] = None
    changes: Annotated[str | None, _is("Its diff in one line")] = None
    caution: Annotated[str | None, _is("Why its commit is neither applied nor pushed")] = None
    verify: Annotated[Verification | None, _is("The result of its check")] = None
    pull_request: Annotated[str | None, _is("The URL of its pull request")] = None
    requested: Annotated[Choice | None, _is("What a fallback stood in for")] = None
    revision: Annotated[str | None, _is("What `only_if: changed` saw")] = None
    worker: Annotated[str | None, _is("The worker that ran it")] = None
    applied: Annotated[str | None, _is("The commit that `apply` led to")] = None
    checkout: Annotated[str | None, _is("The checkout of which it took a snapshot")] = None
    undone: Annotated[str | None, _is("When `undo` took its changes back")] = None
    other_branches: Annotated[
        tuple[str, ...], _is("Branches pushed to, or changed besides its own, while it ran")
    ] = ()
    excerpt: Annotated[str, _is("Where the words are; only in the results of a search")] | UnsetType = UNSET
    step: Annotated[Step | None, _is("Its part in a continued branch")] = None
    # Left out of lists.
    goal: (
        Annotated[Goal | None, _is("How far its task has got; only of one run on its own, and in the inbox")]
        | UnsetType
    ) = UNSET
    prompt: Annotated[str | None, _is("As it was sent; only of one run on its own")] | UnsetType = UNSET
    output: (
        Annotated[str | None, _is("The answer; only of one run on its own, and in the inbox")] | UnsetType
    ) = UNSET
    memory_diff: (
        Annotated[str | None, _is("Its change to the task's memory; only of one run on its own")] | UnsetType
    ) = UNSET
    notifications: (
        Annotated[list[dict[str, Any]], _is("Who was told; only of one run on its own")] | UnsetType
    ) = UNSET
