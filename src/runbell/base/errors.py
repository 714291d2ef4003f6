"""Errors meant for people: each message names the cause and the fix."""

from collections.abc import Iterable


class RunbellError(Exception):
    exit_code = 1


class BadInput(RunbellError):
    exit_code = 2


class NotFound(BadInput):
    pass


class AlreadyExists(BadInput):
    pass


class VersionConflict(RunbellError):
    pass


class Forbidden(RunbellError):
    """Whoever asks may not do that."""


class NeedsApproval(Forbidden):
    def __init__(self, name: str) -> None:
        import shlex

        super().__init__(
            f"`{name}` waits for a person's approval, and nothing starts it until then. "
            f"They give it with `runbell approve {shlex.quote(name)}` in a terminal, or in the dashboard."
        )


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the nearest choice, with a leading space; empty when none is near."""
    import difflib

    by_lowercase = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_lowercase, n=1)
    return f" Did you mean `{by_lowercase[nearest[0]]}`?" if nearest else ""
