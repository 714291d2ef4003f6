"""Commands that wait for a person. The judge may start afresh for each call, so files remember."""

import os
from typing import TypedDict

WAIT = (
    "a person must allow that command first, and will be asked when you have ended. Call no more tools: "
    "end your turn now, and say what you have done and why the command is needed"
)


class Consent(TypedDict):
    patterns: list[str]
    allowed: list[str]  # whole lines, each for one use
    refused: list[str]
    asked: str  # a file: the line that waits, then an empty line for each later call


def has_asked(consent: Consent) -> bool:
    return os.path.exists(consent["asked"])


def ask(consent: Consent, line: str = "") -> None:
    with open(consent["asked"], "a", encoding="utf-8") as file:
        file.write(line + "\n")


def use_up(consent: Consent, line: str) -> bool:
    """Whether a person has allowed the line, and it has not been run since. Safe for calls made at once."""
    if line not in consent["allowed"]:
        return False
    try:
        os.mkdir(f"{consent['asked']}-used-{consent['allowed'].index(line)}")
    except FileExistsError:
        return False
    return True
