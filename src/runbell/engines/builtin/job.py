"""What the engine and the agent's process tell each other, besides events."""

from typing import Any

import msgspec

from runbell.engines.builtin.providers import Choice
from runbell.engines.events import Verdict
from runbell.engines.guard.judge import Policy

TITLE = "The built-in agent"


class Job(msgspec.Struct, kw_only=True):
    """Sent on standard input, since it holds secrets."""

    choice: Choice
    effort: str | None
    prompt: str
    images: list[tuple[str, str]]  # media type and base64
    zone: str
    max_turns: int
    idle_seconds: float
    policy: Policy
    servers: dict[str, dict[str, Any]]
    sessions: str  # their folder
    session_id: str | None
    keeps_session: bool


class Ending(msgspec.Struct, tag_field="type", tag="ending"):
    verdict: Verdict
    answer: str = ""


class Alive(msgspec.Struct, tag_field="type", tag="alive"):
    """A long reply is still arriving, so the run is not idle."""
