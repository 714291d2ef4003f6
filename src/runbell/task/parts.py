"""The values of keys that have keys of their own."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

EngineName = Literal["opencode", "codex", "copilot", "gemini", "claude", "builtin", "vscode", "shell"]
Text = Annotated[str, Meta(min_length=1)]


class _Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Worktree(_Part, frozen=True):
    base: Text | None = None
    setup: Text | None = None
    copy: tuple[Text, ...] = ()
    keep: bool = False
    pr: bool | Literal["draft"] = False


class Verify(_Part, frozen=True):
    command: Text
    retries: Annotated[int, Meta(ge=0, le=100)] = 0
