"""Endings that every agent has, worded once."""

from collections.abc import Sequence

from runbell.base.errors import did_you_mean
from runbell.base.vocabulary import Reason, Setback, Status
from runbell.engines.events import Verdict

_MOST_LISTED = 25

EMPTY = Verdict(Status.FAILED, Reason.EMPTY, "The agent ended without an answer.")


def no_hooks(title: str) -> Verdict:
    error = f"{title} runs no hooks here, so no rule would hold. Allow them, or use another engine."
    return Verdict(Status.BLOCKED, Reason.PERMISSIONS, error)


def bad_login(title: str, detail: str, login_command: str, variable: str | None = "NAME") -> Verdict:
    """`variable` is None where the agent's login would be used in spite of a key."""
    or_key = f", or save its API key with `runbell env set {variable}`" if variable else ""
    fix = f"Sign in with `{login_command}`{or_key}."
    return Verdict(
        Status.BLOCKED,
        Reason.AUTH,
        f"{title} is not signed in, or its key was refused ({detail.strip()}). {fix}",
    )


def unreachable(title: str, detail: str) -> Verdict:
    return Verdict(
        Status.FAILED,
        Reason.ERROR,
        f"{title} could not reach its model: {detail.strip()}",
        retry=Setback.UNREACHABLE,
    )


def lost_session(title: str) -> Verdict:
    error = f"{title} does not have the session here. Check `session_id` and `cwd`."
    return Verdict(Status.FAILED, Reason.ERROR, error, retry=Setback.SESSION_LOST)


def refused_model(title: str, detail: str) -> Verdict:
    error = f"{title} cannot use the model ({detail.strip()}). `runbell models` lists those it offers."
    return Verdict(Status.BLOCKED, Reason.MODEL, error)


def dead_server(title: str, name: str, cause: str) -> Verdict:
    fix = f"Correct it. If it needs OAuth, use `runbell authorize TASK`, or {title} for one of its own."
    return Verdict(
        Status.BLOCKED, Reason.MCP, f"The MCP server `{name}` did not connect: {cause.rstrip('. ')}. {fix}"
    )


def unknown_server(title: str, name: str, configured: Sequence[str]) -> Verdict:
    listing = f"It has: {', '.join(configured)}." if configured else "It has none here."
    error = f"{title} has no MCP server `{name}`.{did_you_mean(name, configured)} {listing}"
    return Verdict(Status.BLOCKED, Reason.MCP, f"{error} Add it there, or define it under `mcp` in the task.")


def unknown_choice(title: str, key: str, asked: str, valid: Sequence[str]) -> Verdict:
    """`key` is model, effort or agent."""
    more = f", and {len(valid) - _MOST_LISTED} more" if len(valid) > _MOST_LISTED else ""
    listing = (
        f"It has: {', '.join(valid[:_MOST_LISTED])}{more}."
        if valid
        else f"It offers none here; remove `{key}`."
    )
    error = f"{title} has no {key} `{asked}`.{did_you_mean(asked, valid)} {listing}"
    return Verdict(Status.BLOCKED, Reason.AGENT if key == "agent" else Reason.MODEL, error)
