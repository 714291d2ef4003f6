"""The settings of a home, as they stood when last read."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from runbell import __version__
from runbell.base.config import Config
from runbell.base.errors import BadInput

if TYPE_CHECKING:
    from runbell.task.model import Task


@dataclass(frozen=True)
class Settings:
    """What a task's meaning depends on besides its file."""

    config: Config
    zone: str
    host: str
    # While set, no task is valid: the defaults that could not be read may hold a restriction.
    error: str | None
    config_name: str
    loosened: tuple[str, ...] = ()  # the restrictions that were lifted by something other than Runbell

    @property
    def warning(self) -> str | None:
        if not self.loosened:
            return None
        return (
            f"{self.config_name} has become looser: {', '.join(self.loosened)}. If that is an accident, "
            "copy config.accepted.toml over it. Otherwise delete that copy, or wait a day. "
            "Nothing is pruned meanwhile."
        )

    @property
    def may_prune(self) -> bool:
        """Limits that could not be read, or were lost, are not the default ones."""
        return not self.error and not self.loosened

    @cached_property
    def fingerprint(self) -> str:
        meaning = repr(
            (
                self.config.defaults,
                self.config.engines,
                self.config.overrides,
                self.zone,
                self.host,
                self.error,
                __version__,
            )
        )
        return f"{zlib.crc32(meaning.encode()):x}"

    @cached_property
    def defaults(self) -> dict[str, Any]:
        from runbell.task.validate import checked_defaults

        if self.error:
            raise BadInput(self.error)
        try:
            return checked_defaults(self.config.defaults)
        except BadInput as error:
            raise BadInput(f"{self.config_name}: [defaults] {error}") from None

    def overrides_of(self, name: str) -> dict[str, Any]:
        if not (written := self.config.overrides.get(name)):
            return {}
        from runbell.engines.registry import engine_names
        from runbell.task.overrides import checked_overrides

        try:
            return checked_overrides(name, written, engine_names(self.config))
        except BadInput as error:
            raise BadInput(f"{self.config_name}: {error}") from None

    @cached_property
    def usual_task(self) -> "Task":
        """One that states nothing of its own."""
        from runbell.task.model import Task

        return msgspec.convert({"schedule": "manual"} | self.defaults, Task)
