"""The settings of a home, as they stood when last read."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from runbell import __version__
from runbell.base.config import Config
from runbell.base.errors import BadInput


@dataclass(frozen=True)
class Settings:
    """What a task's meaning depends on besides its file."""

    config: Config
    zone: str
    host: str
    # While set, no task is valid: the defaults that could not be read may hold a restriction.
    error: str | None
    config_name: str

    @cached_property
    def fingerprint(self) -> str:
        meaning = repr((self.config.defaults, self.zone, self.host, self.error, __version__))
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
