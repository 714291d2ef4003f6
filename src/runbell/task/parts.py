"""The values of keys that have keys of their own."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from runbell.task.engines import ENGINE_NAMES, NAME_PATTERN

# Which names there are depends on the settings, so `engines/registry.py` checks that.
EngineName = Annotated[str, Meta(pattern=NAME_PATTERN, examples=list(ENGINE_NAMES))]
Text = Annotated[str, Meta(min_length=1)]


class _Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Worktree(_Part, frozen=True):
    base: Text | None = None
    setup: Text | None = None
    copy: tuple[Text, ...] = ()
    keep: bool = False
    pr: bool | Literal["draft"] = False
    continues: bool = msgspec.field(default=False, name="continue")


class Verify(_Part, frozen=True):
    command: Text
    retries: Annotated[int, Meta(ge=0, le=100)] = 0


class Output(_Part, frozen=True):
    path: Text
    append: bool = False


Dollars = Annotated[float, Meta(gt=0, le=1_000_000_000)]
Tokens = Annotated[int, Meta(ge=1, le=10**15)]


class Budget(_Part, frozen=True):
    usd: Dollars | None = None
    tokens: Tokens | None = None
    daily_usd: Dollars | None = None
    daily_tokens: Tokens | None = None
    total_usd: Dollars | None = None
    total_tokens: Tokens | None = None

    @property
    def is_in_dollars(self) -> bool:
        return bool(self.usd or self.daily_usd or self.total_usd)


class Fallback(_Part, frozen=True):
    engine: EngineName | None = None
    model: Text | None = None
    effort: Text | None = None


TaskNames = Annotated[tuple[Text, ...], Meta(min_length=1)]


class After(_Part, frozen=True):
    task: Text | TaskNames
    on: Literal["completed", "failed", "any"] = "completed"

    @property
    def names(self) -> tuple[str, ...]:
        return (self.task,) if isinstance(self.task, str) else self.task


class Webhook(_Part, frozen=True):
    secret: Text | None = None  # else Runbell makes one up


class Watch(_Part, frozen=True):
    files: Text | None = None
    command: Text | None = None
    every: Text = "5m"


class Notify(_Part, frozen=True):
    to: tuple[Text, ...] = ()
    on: tuple[Literal["success", "change", "failure"], ...] = ()  # failures are always told
    ping: Text | None = None
