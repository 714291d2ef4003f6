"""Keeping the machine awake for runs, and runs from starting when it is about to sleep."""

import os
import subprocess
import sys

from runbell.base.clock import awake_seconds
from runbell.base.macos import is_in_dark_wake
from runbell.base.processes import own_command

# So that it takes nothing from a run's start, and a short run never pays for it.
_KEEP_AWAKE_AFTER_SECONDS = 2
# A Mac that stays in a dark wake is being kept there, and may never wake fully.
_LONGEST_DARK_WAKE_SECONDS = 300
_ASK_EVERY_SECONDS = 2
# Longer than the daemon ever waits between two rounds.
_SLEPT_SECONDS = 30


class KeepAwake:
    """A child holds the system's lock, so that its parent never loads the library."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._wanted_since: float | None = None

    def set(self, is_wanted: bool) -> None:
        """Call it again and again while runs are going."""
        has_desktop = sys.platform in ("darwin", "win32") or "DBUS_SESSION_BUS_ADDRESS" in os.environ
        if not (is_wanted and has_desktop):
            self.release()
        elif self._wanted_since is None:
            self._wanted_since = awake_seconds()
        elif not self._child and awake_seconds() - self._wanted_since >= _KEEP_AWAKE_AFTER_SECONDS:
            self._child = subprocess.Popen(own_command(__name__), stdin=subprocess.PIPE)

    def release(self) -> None:
        child, self._child, self._wanted_since = self._child, None, None
        if child:
            with child:
                child.kill()  # each system drops the lock with its holder


class DarkWake:
    def __init__(self) -> None:
        self._asked_at = 0.0
        self._since: float | None = None

    def holds_runs(self, now: float) -> bool:
        if (gap := abs(now - self._asked_at)) >= _ASK_EVERY_SECONDS:
            since = self._since if self._since and gap < _SLEPT_SECONDS else now
            self._asked_at, self._since = now, since if is_in_dark_wake() else None
        return self._since is not None and now - self._since < _LONGEST_DARK_WAKE_SECONDS


def _hold_until_parent_ends() -> None:
    from wakepy import keep

    if sys.platform == "darwin":  # for `caffeinate`, whatever PATH the daemon has
        os.environ["PATH"] = os.defpath
    with keep.running(on_fail="pass") as mode:
        if mode.active:
            sys.stdin.read()
        else:
            print("No desktop agreed to stay awake. `keep_awake = false` stops asking.", file=sys.stderr)


if __name__ == "__main__":
    _hold_until_parent_ends()
