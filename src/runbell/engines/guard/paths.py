"""Paths that mean one thing to the agent and another to the process that judges its calls."""

import os

_MOST_LINKS = 40  # in one path, as Linux has it


def at_home(path: str, home: str) -> str:
    return os.path.expanduser(home + path[1:] if path.partition("/")[0] == "~" else path)


def is_through_proc(path: str) -> bool:
    """Of an absolute path. It follows links step by step, since `realpath` hides what it passed."""
    place, parts, links = "/", path.split("/")[::-1], 0
    while parts and os.name == "posix":
        step = os.path.normpath(os.path.join(place, parts.pop()))
        if step in ("/proc", "/dev/fd") or links > _MOST_LINKS:
            return True
        if os.path.islink(step):
            target, links = os.readlink(step), links + 1
            parts += reversed(target.split("/"))
            step = "/" if os.path.isabs(target) else place
        place = step
    return False
