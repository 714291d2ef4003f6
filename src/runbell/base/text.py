"""What text from users and agents must not bring into a terminal, a page or a notification."""

COLOUR_CODE = r"\x1b\[[0-9;]*m"
# Control characters but tab and newline, those that reorder what is shown, and those that UTF-8 cannot hold.
CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
