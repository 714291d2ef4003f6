"""Paths that mean one thing to the agent and another to the process that judges its calls."""

import os


def at_home(path: str, home: str) -> str:
    return os.path.expanduser(home + path[1:] if path.partition("/")[0] == "~" else path)


def is_through_proc(path: str) -> bool:
    parts = path.split(os.sep)
    starts = (os.sep.join(parts[: at + 1]) for at, part in enumerate(parts) if part in ("proc", "fd"))
    return any(f"{os.path.realpath(each)}/".startswith(("/proc/", "/dev/fd/")) for each in starts)
