"""Small pieces of English shared by summaries and error messages."""

from collections.abc import Iterable, Sequence

_LONGEST_QUOTE = 80


def quoted(text: str) -> str:
    """A person's text for a message: short, and with no control characters."""
    shown = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."
    return "`" + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in shown) + "`"


def listed(items: Iterable[str]) -> str:
    *leading, final = items
    return f"{', '.join(leading)} and {final}" if leading else final


def runs_of(numbers: Sequence[int], step: int = 1) -> list[tuple[int, int]]:
    """The first and the last of each unbroken run in rising numbers."""
    present = set(numbers)
    firsts = (number for number in numbers if number - step not in present)
    return list(zip(firsts, (number for number in numbers if number + step not in present), strict=True))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def ordinal(number: int) -> str:
    """1st, 2nd...; a negative number counts from the end."""
    if number < 0:
        return "last" if number == -1 else f"{ordinal(-number)} to last"
    suffix = "th" if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def with_zone(summary: str, zone: str) -> str:
    """A task's zone is left unsaid where its whole schedule names another."""
    return summary if all(part.endswith(")") for part in summary.split("; ")) else f"{summary} ({zone})"
