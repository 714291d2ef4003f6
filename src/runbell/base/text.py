"""What text from users and agents must not bring into a terminal, a page or a notification."""

import unicodedata

COLOUR_CODE = r"\x1b\[[0-9;]*m"
# Control characters but tab and newline, those that reorder what is shown, and those that UTF-8 cannot hold.
CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def is_hidden(character: str) -> bool:
    """A model or a shell reads it, and a screen does not show it."""
    is_tag_or_selector = "\U000e0000" <= character <= "\U000e0fff"
    is_control = unicodedata.category(character) in ("Cc", "Cf", "Cs")
    return is_tag_or_selector or (is_control and character not in "\n\t")
