"""The tool that runs a command."""

import os
import subprocess
import threading
from pathlib import Path

from runbell.agent.tools.calling import MAX_RESULT_CHARACTERS
from runbell.base.errors import RunbellError
from runbell.base.programs import INSTALL_BASH, find_on_path, through_shell

_KEPT_AT_EACH_END = MAX_RESULT_CHARACTERS // 2 - 200


class Commands:
    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd

    def run_shell_command(self, command: str) -> str:
        """Run a shell command in the working directory, with no input. The task may allow only some."""
        # The guard reads a command as these shells do, so no other may run it.
        if not (shell := find_on_path("bash") or find_on_path("sh")):
            raise RunbellError(f"Neither bash nor sh is on the PATH. Install one: {INSTALL_BASH}")
        argv, variables = through_shell(shell, command)
        child = subprocess.Popen(
            argv,
            env=os.environ | variables,
            cwd=self._cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # By a group of its own, the supervisor tells a slow command from an idle agent.
            start_new_session=os.name == "posix",
        )
        assert child.stdout
        with child.stdout:
            printed = _Printed(os.dup(child.stdout.fileno()))
        printed.start()
        code = child.wait()
        printed.join(2)  # what the command left in the background may keep the pipe open
        if code:
            raise RunbellError(f"{printed.text}\n[Exit code {code}]".lstrip())
        return printed.text


class _Printed(threading.Thread):
    """The start and the end of what comes through a pipe."""

    def __init__(self, pipe: int) -> None:
        super().__init__(daemon=True)
        self._pipe = pipe
        self._kept, self._dropped = b"", 0

    def run(self) -> None:
        with open(self._pipe, "rb", buffering=0) as pipe:
            while data := pipe.read(65536):
                kept = self._kept + data
                excess = max(0, len(kept) - 2 * _KEPT_AT_EACH_END)
                self._kept = kept[:_KEPT_AT_EACH_END] + kept[_KEPT_AT_EACH_END + excess :]
                self._dropped += excess

    @property
    def text(self) -> str:
        gap = f"\n[{self._dropped:,} bytes left out]\n".encode() if self._dropped else b""
        return (self._kept[:_KEPT_AT_EACH_END] + gap + self._kept[_KEPT_AT_EACH_END:]).decode(
            errors="replace"
        )
