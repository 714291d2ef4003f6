"""A view as bubblewrap's arguments, on Linux."""

from collections.abc import Iterator
from pathlib import Path

from runbell.run.confinement.view import View, cover_of

# Without --new-session: a supervisor has no terminal to protect, and tells idleness by process group.
OWN_PROCESSES = (
    "--dev",
    "/dev",
    "--proc",
    "/proc",
    "--unshare-pid",
    "--die-with-parent",
    "--cap-drop",
    "ALL",
)
SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /snap /nix/store /gnu/store"


def confining(program: str, view: View) -> list[str]:
    return [program, "--unshare-all", *OWN_PROCESSES, *arguments(view), "--remount-ro", "/", "--"]


def arguments(view: View) -> Iterator[str]:
    """Also makes the links that belong in stand-ins."""
    mounts = view.mounts()
    for target, source, is_writable in mounts.values():
        if target == target.parent and not is_writable:
            continue  # it must come before /dev and /proc
        if not source:
            yield from ("--tmpfs", str(target))
        elif source.exists() and not _is_diverted(view, target):
            yield from ("--bind-try" if is_writable else "--ro-bind-try", str(source), str(target))
    for link, leads_to in view.links.items():
        if not (cover := cover_of(link, mounts)) or not cover.source:
            yield from ("--symlink", leads_to, str(link))
        elif cover.is_stand_in:
            view.link_in_stand_in(link, leads_to)
    for mount in mounts.values():
        if not mount.source and not mount.is_writable:
            yield from ("--remount-ro", str(mount.target))


def _is_diverted(view: View, target: Path) -> bool:
    """By a link that an earlier run left in the task's cache."""
    folder = view.behind(target.parent)
    return bool(folder and (folder / target.name).resolve() != folder / target.name)
