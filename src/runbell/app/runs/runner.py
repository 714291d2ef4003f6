"""Attempts on this machine: start, poll, cancel."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from runbell.base.clock import awake_seconds
from runbell.base.home import Home
from runbell.base.power import DarkWake
from runbell.base.vocabulary import Trigger
from runbell.run.execution.start import LONGEST_WAIT_SECONDS
from runbell.run.folder import RunFolder
from runbell.run.launch import Fork, fork_server, launch_soonest
from runbell.run.spec import Result, RunSpec
from runbell.store.history import Run

# A supervisor that has not started its attempt by now is given up on. That is always safe: see `fence`.
START_TIMEOUT_SECONDS = 60


def attempt_folder(home: Home, run: Run, attempt: int | None = None) -> RunFolder:
    return RunFolder(home.runs / run.folder_name / str(attempt or run.attempt))


def marker_of(run: Run, attempt: int | None = None) -> str:
    return f"{run.folder_name}/{attempt or run.attempt}"


def is_only_prepared(home: Home, run: Run, now: float) -> bool:
    """It is `running` ahead of its slot, so an edit or a pause still calls it off."""
    return (run.started_at or now) > now and not attempt_folder(home, run).started.exists()


class Held(NamedTuple):
    slot: float
    gated: list[tuple[Run, Fork]]
    others: list[tuple[Run, RunSpec]]


class LocalRunner:
    """`start_timeout` is how long to leave an unstarted attempt that another process launched."""

    def __init__(self, home: Home, start_timeout: float = 0, *, forks: bool = False) -> None:
        self.forks = fork_server() if forks else None
        self.dark_wake = DarkWake()
        self._home = home
        self._start_timeout = start_timeout
        self._supervisors: dict[str, subprocess.Popen[bytes] | Fork] = {}
        self._awaited_since: dict[str, float] = {}
        self._held: Held | None = None

    def start(self, run: Run, spec: RunSpec) -> None:
        folder, held = attempt_folder(self._home, run), self._held
        if not held:
            self._supervisors[spec.marker] = launch_soonest(folder, self.forks)
        # Only a folder that no other attempt can come to use, should this one be called off.
        elif (run.attempt, run.trigger, run.scheduled_at) == (1, Trigger.SCHEDULE, held.slot) and (
            fork := self.forks and self.forks.fork(folder, gated=True)
        ):
            held.gated.append((run, fork))
        else:
            held.others.append((run, spec))

    @contextmanager
    def holding(self, slot: float) -> Iterator[None]:
        """Runs that are started inside only prepare. They go ahead at the slot, unless it raises."""
        self._held = held = Held(slot, [], [])
        try:
            yield
        except BaseException:
            for _, fork in held.gated:
                fork.close()
            raise
        finally:
            self._held = None
        for run, fork in held.gated:
            self._supervisors[marker_of(run)] = fork
            fork.open_gate()
        time.sleep(min(max(slot - time.time(), 0), LONGEST_WAIT_SECONDS))
        for run, spec in held.others:
            self.start(run, spec)

    def poll(self, run: Run, now: float) -> Result | Literal["running", "never_started"]:
        folder = attempt_folder(self._home, run)
        if result := folder.read_result():
            return result
        if run.cancel_requested:
            self.cancel(run)
        if run.worker and folder.path.is_dir():  # the bridge starts it, and brings its result
            return "never_started" if run.cancel_requested and folder.fence() else "running"
        # Without its folder nothing proves that it never started, so it is recovered as if it had.
        if folder.path.is_dir() and not folder.started.is_file():
            if not run.cancel_requested and self._is_starting(run, now):
                return "running"
            if folder.fence():
                return "never_started"
        from runbell.run.recovery import recover

        return recover(folder, marker_of(run), self._home) or "running"

    def cancel(self, run: Run) -> None:
        attempt_folder(self._home, run).request_cancel()

    def reap(self) -> None:
        if self.forks:
            self.forks.tidy()
        self._supervisors = {key: child for key, child in self._supervisors.items() if child.poll() is None}
        self._awaited_since = {key: at for key, at in self._awaited_since.items() if key in self._supervisors}

    def _is_starting(self, run: Run, now: float) -> bool:
        if (marker := marker_of(run)) in self._supervisors:
            since = self._awaited_since.setdefault(marker, awake_seconds())
            return awake_seconds() - since < START_TIMEOUT_SECONDS
        return abs(now - (run.started_at or now)) < self._start_timeout
