"""systemd without a running manager, which containers and CI machines seldom have.

The real `systemd-analyze` reads units and the real `systemctl` enables them. Run as a script, this file is
the `systemctl` on a test user's PATH, and plays only the manager's part of starting and signalling a process.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import psutil


class Unit(NamedTuple):
    complaints: str
    argv: list[str]
    env: dict[str, str]
    settings: dict[str, str]


def read_unit(analyze, file, home):
    """The unit as systemd understands it."""
    runtime = Path(home, "runtime")
    runtime.mkdir(mode=0o700, exist_ok=True)
    env = {"HOME": str(home), "XDG_RUNTIME_DIR": str(runtime), "LANG": "C.UTF-8"}
    command = [analyze, "--user", "verify", file]
    verdict = subprocess.run(command, env=env, capture_output=True, text=True)
    # Debian's own user units, which are loaded too, are not ours to judge.
    complaints = "".join(line for line in verdict.stderr.splitlines(True) if Path(file).name in line)
    if verdict.returncode:
        return Unit(verdict.stderr or "failed", [], {}, {})
    dump = subprocess.run(command, env=env | {"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True)
    pairs = re.findall(r"(?m)^\t+([A-Za-z ]+): (.*)$", dump.stdout)
    # The dump quotes as for a shell. The manager turns `$$` into `$` only as it starts the command.
    words = shlex.split(dict(pairs)["Command Line"])
    argv = [re.sub(r"\\([$`])", r"\1", word).replace("$$", "$") for word in words]
    variables = dict(value.split("=", 1) for key, value in pairs if key == "Environment")
    return Unit(complaints, argv, variables, dict(pairs))


def _systemctl(real, analyze, _user_flag, verb, *names):
    home = Path.home()
    if (home / f"refuse-{verb}").exists():
        sys.exit(f"Failed to {verb}: refused by the test")
    if verb in ("enable", "disable", "is-enabled"):
        os.execve(real, [real, "--user", verb, *names], {"HOME": str(home), "SYSTEMD_OFFLINE": "1"})
    if verb in ("show", "daemon-reload"):
        return
    pid_file = home / f"{names[0]}.pid"
    pid = int(pid_file.read_text()) if pid_file.exists() else None
    is_active = pid and psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    if verb == "is-active":
        sys.exit(0 if is_active else 3)
    elif verb == "stop" and is_active:
        os.kill(pid, signal.SIGTERM)
    elif verb == "start" and not is_active:
        unit = read_unit(analyze, home / ".config/systemd/user" / names[0], home)
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        child = subprocess.Popen(unit.argv, env=unit.env, cwd=home, start_new_session=True, **quiet)
        pid_file.write_text(str(child.pid))


if __name__ == "__main__":
    _systemctl(*sys.argv[1:])
