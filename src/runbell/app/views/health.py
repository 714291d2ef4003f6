"""Whether a daemon that is up can do its work."""

import os
import re

from runbell.base.home import Home

_SCHEDULING = re.compile(
    r"^[\d-]+ [\d:,]+ (?:scheduling is held up: (.*)|scheduling goes on|Runbell \S+ is serving)", re.MULTILINE
)
# Little else is logged while it is held up.
_TAIL_BYTES = 256 * 1024


def why_held_up(home: Home) -> str | None:
    """From its log, since the cause may be that the database cannot be written."""
    try:
        with home.daemon_log.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            changes = _SCHEDULING.findall(log.read().decode(errors="replace"))
    except FileNotFoundError:
        return None
    return (changes and changes[-1]) or None
