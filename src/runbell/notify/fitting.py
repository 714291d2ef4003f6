"""Making a text fit a service's limit, however that is counted."""

import re
from bisect import bisect_left
from collections.abc import Callable

from runbell.base.text import CONTROL

CUT = "… [cut]"
NTFY_MESSAGE_BYTES = 4095  # a longer one becomes an attachment, or is refused
_CONTROL = re.compile(CONTROL)


def cleaned(title: str, body: str) -> tuple[str, str]:
    title = " ".join(_CONTROL.sub(" ", title).split())
    return title, _CONTROL.sub("", body) or title


def fitted(text: str, fits: Callable[[str], bool]) -> str:
    """`text`, or as much of its start as fits."""
    if fits(text):
        return text
    too_long = bisect_left(range(len(text)), True, key=lambda length: not fits(text[:length] + CUT))
    return text[: max(too_long - 1, 0)] + CUT
