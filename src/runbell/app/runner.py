"""Attempts on this machine: start, poll, cancel."""

import subprocess
from typing import Literal

from runbell.base.home import Home
from runbell.run.folder import RunFolder
from runbell.run.launch import launch
from runbell.run.spec import Result, RunSpec
from runbell.store.history import Run

# A supervisor that has not started its attempt by now is given up on. That is always safe: see `fence`.
START_PATIENCE_SECONDS = 60


def attempt_folder(home: Home, run: Run, attempt: int | None = None) -> RunFolder:
    return RunFolder(home.runs / run.folder_name / str(attempt or run.attempt))


def marker_of(run: Run, attempt: int | None = None) -> str:
    return f"{run.folder_name}/{attempt or run.attempt}"


class LocalRunner:
    """`patience` is how long to leave an unstarted attempt that another process launched."""

    def __init__(self, home: Home, patience: float = 0) -> None:
        self._home = home
        self._patience = patience
        self._supervisors: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, run: Run, spec: RunSpec) -> None:
        self._supervisors[spec.marker] = launch(attempt_folder(self._home, run))

    def poll(self, run: Run, now: float) -> Result | Literal["running", "never_started"]:
        folder = attempt_folder(self._home, run)
        if result := folder.read_result():
            return result
        if run.cancel_requested:
            self.cancel(run)
        # Without its folder nothing proves that it never started, so it is recovered as if it had.
        if folder.path.is_dir() and not folder.started.is_file():
            if not run.cancel_requested and self._is_starting(run, now):
                return "running"
            if folder.fence():
                return "never_started"
        from runbell.run.recovery import recover

        return recover(folder, marker_of(run)) or "running"

    def cancel(self, run: Run) -> None:
        attempt_folder(self._home, run).request_cancel()

    def reap(self) -> None:
        self._supervisors = {key: child for key, child in self._supervisors.items() if child.poll() is None}

    def _is_starting(self, run: Run, now: float) -> bool:
        patience = START_PATIENCE_SECONDS if marker_of(run) in self._supervisors else self._patience
        return abs(now - (run.started_at or now)) < patience
