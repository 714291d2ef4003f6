"""Runs on other machines, through Temporal. Only `connection`, `link` and `worker` import its SDK."""

from importlib.util import find_spec

from runbell.base.errors import RunbellError


def require_extra() -> None:
    if not find_spec("temporalio"):
        raise RunbellError(
            "Workers need the `cluster` extra, which this copy of Runbell lacks. "
            "Install it again as `runbell[cluster]`."
        )
