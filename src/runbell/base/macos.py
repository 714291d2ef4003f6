"""Where a Mac differs. Each of these gives the plain answer on another system."""

import os
import sys
from functools import cache
from pathlib import Path

_MAX_PATH_BYTES = 4096
_GUARDED = (
    "Desktop",
    "Documents",
    "Downloads",
    "Library/Mobile Documents",
    "Library/CloudStorage",
    "/Volumes",
)


def is_mac() -> bool:
    return sys.platform == "darwin"


def _answer_of(*command: str) -> str:
    """Empty if there is none."""
    import subprocess

    try:
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=5).decode().strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def is_in_dark_wake() -> bool:
    """Awake for upkeep, and about to sleep again. A display that is merely off still counts as Graphics."""
    capabilities = _answer_of("/usr/bin/pmset", "-g", "systemstate").split() if is_mac() else []
    return "CPU" in capabilities and "Graphics" not in capabilities


@cache
def lasting_host_name(current: str) -> str:
    """Unless its owner has set one, a Mac takes its `current` name from the network that it is on."""
    stated = (_answer_of("/usr/sbin/scutil", "--get", key) for key in ("HostName", "LocalHostName"))
    return next(filter(None, stated), current) if is_mac() else current


def real_path(path: str | Path) -> Path:
    """Without links, and in the disk's own letter case. On a Mac only the C library gives that."""
    real = Path(os.path.realpath(path))
    if not is_mac() or real == real.parent:
        return real
    import ctypes

    spelled = ctypes.create_string_buffer(_MAX_PATH_BYTES)
    realpath = ctypes.CDLL(None).realpath
    realpath.restype = ctypes.c_void_p
    if realpath(os.fsencode(real), spelled):
        return Path(os.fsdecode(spelled.value))
    return real_path(real.parent) / real.name


def is_privacy_guarded(folder: str | Path) -> bool:
    """Whether programs need leave to read it. A terminal's leave does not pass to a service."""
    return is_mac() and any(
        real_path(folder).is_relative_to(real_path(Path.home() / each)) for each in _GUARDED
    )


def privacy_fix(python: str) -> str:
    return (
        f"Add {os.path.realpath(python)} under System Settings, Privacy & Security, Full Disk Access, "
        "or move the folder."
    )
