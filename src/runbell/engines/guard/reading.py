"""Commands that only read files, for agents that have no other way to read or to search."""

import re

from runbell.engines.guard.shell_words import Line

# Each with the options by which it would write, run something, follow links or take paths from a file.
_READERS = {
    **dict.fromkeys(("cat", "head", "nl", "pwd", "tail"), ""),
    "find": r"-(exec|ok|delete|fprint|fls|files0|follow|L|H).*",
    "grep": r"--der.*|-\w*R\w*",
    "ls": r"--der.*|-\w*L\w*",
    "rg": r"--(pre|hostname-bin|search-zip|follow)(=.*)?|-\w*[zL]\w*",
    "sed": r"(?!-n$)-.*",
    "wc": r"--f.*",
}
READERS = tuple(sorted(_READERS))
_PRINTS_LINES = re.compile(r"(\d+(,(\d+|\$))?p;?)+")


def paths_read(line: Line) -> list[str] | None:
    """Whatever may be a path in a plain line that only reads files. None for any other line."""
    program, *rest = line.commands[0]
    if program not in _READERS or line.may_expand_to_option:
        return None
    options = [word for word in rest if word.startswith("-")]
    operands = [word for word in rest if word not in options]
    if any(re.fullmatch(_READERS[program], each, re.S) or "/" in each for each in options):
        return None
    if program == "sed" and not (operands and _PRINTS_LINES.fullmatch(operands.pop(0))):
        return None
    return [".", *operands]
