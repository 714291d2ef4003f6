"""One thing that the doctor found."""

import re
from typing import Literal

import msgspec


class Finding(msgspec.Struct, frozen=True):
    level: Literal["ok", "note", "error"]
    topic: str
    message: str
    fix: str | None = None
    subject: str | None = None  # the task or engine

    @classmethod
    def from_error(cls, topic: str, error: object, subject: str | None = None) -> "Finding":
        """Runbell's errors give the cause in their first sentence, and go on with the fix."""
        if isinstance(error, OSError):
            fix = "Check that it is yours, readable and writable, and that the disk has room."
            return cls("error", topic, f"{error.filename or 'A file'}: {error.strerror}.", fix, subject)
        cause, *rest = re.split(r"(?<=\.) (?=[A-Z])", str(error), maxsplit=1)
        return cls("error", topic, cause, rest[0] if rest else "Correct that, then check again.", subject)
