"""Whether runs can be confined on this machine and, if not, what to do about it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_SEATBELT = "/usr/bin/sandbox-exec"
_PROFILE = "profile bwrap {} flags=(unconfined) {{ userns, }}"


def why_unavailable(env: Mapping[str, str]) -> str | None:
    """The cause and then its fix, or None where confinement works. Starts one short process."""
    if why := why_not_installed(env):
        return why
    if sys.platform == "darwin":
        trial = [_SEATBELT, "-p", "(version 1) (allow default)"]
    else:
        trial = [str(bubblewrap_on(env)), "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev"]
        trial += ["--proc", "/proc"]
    tried = subprocess.run(
        [*trial, "/bin/sh", "-c", ":"], env={}, stdin=subprocess.DEVNULL, capture_output=True
    )
    if not tried.returncode:
        return None
    said = " ".join(tried.stderr.decode(errors="replace").split()).rstrip(".")
    return f"Runs cannot be confined here: {said}. {fix_for_this_system(trial[0])}"


def why_not_installed(env: Mapping[str, str]) -> str | None:
    if sys.platform not in ("linux", "darwin"):
        return "Runs can be confined only on Linux and macOS. On Windows, run Runbell in WSL 2."
    if sys.platform == "linux" and not bubblewrap_on(env):
        return (
            "Confining a run needs `bwrap`, which is not on the PATH. "
            "Install the package bubblewrap, as with `sudo apt install bubblewrap`."
        )
    return None


def bubblewrap_on(env: Mapping[str, str]) -> str | None:
    return shutil.which("bwrap", path=env.get("PATH", os.defpath))


def fix_for_this_system(program: str, root: Path = Path("/")) -> str:
    def setting(name: str) -> str:
        with suppress(OSError):
            return (root / "proc/sys" / name).read_text("utf-8").strip()
        return ""

    if sys.platform == "darwin":
        return "Start Runbell outside any other sandbox, such as an agent's: Seatbelt cannot be nested."
    if setting("kernel/osrelease").endswith("-Microsoft"):
        return "Convert this distribution with `wsl --set-version NAME 2`: WSL 1 has no user namespaces."
    if (root / ".dockerenv").exists() or (root / "run/.containerenv").exists():
        return (
            "Start this container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
            "--security-opt systempaths=unconfined`, or run Runbell outside it."
        )
    if setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        profile = _PROFILE.format(os.path.realpath(program))
        return (
            "Exempt bubblewrap from Ubuntu's limit on user namespaces: "
            f"`echo 'abi <abi/4.0>, {profile}' | sudo tee /etc/apparmor.d/bwrap && "
            "sudo apparmor_parser -r /etc/apparmor.d/bwrap`."
        )
    if setting("kernel/unprivileged_userns_clone") == "0":
        return "Allow user namespaces with `sudo sysctl kernel.unprivileged_userns_clone=1`."
    return "Allow unprivileged user namespaces, as with `sudo sysctl user.max_user_namespaces=15000`."
