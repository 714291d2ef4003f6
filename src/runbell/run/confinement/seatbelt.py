"""A view as a Seatbelt profile, on macOS.

Seatbelt judges paths and mounts nothing. So a run is sent to its stand-ins by variables, and finds links
there to the real files that it may see.
"""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from runbell.run.confinement.view import View

PROGRAM = "/usr/bin/sandbox-exec"
# Not /System whole: the disk with the users' files is mounted under it.
SYSTEM = (
    "/usr /bin /sbin /opt /etc /nix/store /System/Library /System/Cryptexes /System/Volumes/Preboot "
    "/Applications /Library/Apple /Library/Developer /Library/Frameworks /Library/Java /Library/Preferences "
    "/var/db/dyld /var/db/timezone /var/db/xcode_select_link /var/select"
)
# Of the system's services only those for user names, logging and checking certificates: no keychain, and
# nothing that opens an application.
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* (target same-sandbox))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.logger")
  (global-name "com.apple.system.opendirectoryd.membership") (global-name "com.apple.logd")
  (global-name "com.apple.system.notification_center") (global-name "com.apple.trustd.agent"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))"""


def confining(view: View, ports: Iterable[int]) -> list[str]:
    network = (f'(allow network-outbound (remote ip "localhost:{port}"))' for port in ports)
    return [PROGRAM, "-p", "\n".join([_BASE, *_file_rules(view), *network])]


def redirect(view: View, env: dict[str, str]) -> dict[str, str]:
    """`env` with the folders that have stand-ins replaced, once those hold their links."""
    leads = {path: mount.source for path, mount in view.mounts().items() if mount.source}
    leads |= {link: link.resolve() for link in view.links}
    for path, source in sorted(leads.items()):
        view.link_in_stand_in(path, source)
    folders = {name: Path(value) for name, value in env.items() if name != "PATH" and os.path.isabs(value)}
    moved = {name: view.behind(folder.resolve()) for name, folder in folders.items()}
    return env | {name: str(folder) for name, folder in moved.items() if folder}


def _file_rules(view: View) -> Iterator[str]:
    """The last rule that matches a path decides."""
    for target, source, is_writable in sorted(
        view.mounts().values(), key=lambda each: each.source or each.target
    ):
        path = json.dumps(str(source or target), ensure_ascii=False)
        reading = "allow" if source else "deny"
        yield f"({reading} file-read* file-map-executable (subpath {path}))"
        yield f"({'allow' if source and is_writable else 'deny'} file-write* (subpath {path}))"
        if is_writable:
            yield f"(deny file-write-unlink (literal {path}))"
    yield "(allow file-read-metadata)"  # or no path could be resolved
