"""Closing an attempt whose supervisor died before it wrote a result."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil
from filelock import FileLock, Timeout
from msgspec.structs import replace

from runbell.base.doorbell import ring
from runbell.base.environment import RUN_MARKER
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.base.processes import end_processes, find_strays, own_command, spawn_detached
from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Verdict
from runbell.engines.protocol import Halt
from runbell.run.confinement.planted import clear_up_after
from runbell.run.execution.watchdog import HEARTBEAT_SECONDS
from runbell.run.folder import RunFolder
from runbell.run.inputs.request import for_outside, run_environment
from runbell.run.pull_request import propose_if_asked
from runbell.run.recording.logs import EventReader
from runbell.run.recording.meter import Meter
from runbell.run.recording.tally import Tally
from runbell.run.spec import Result
from runbell.run.traces import with_traces
from runbell.run.worktree.finishing import finish_worktree, with_lost_worktree

_UNKNOWN = Verdict(
    Status.UNKNOWN,
    None,
    "The run's supervisor was killed, or the machine went down, before it ended. "
    "It may have had effects, so it is not tried again.",
)
_WITHOUT_FOLDER = Verdict(
    Status.UNKNOWN,
    None,
    "The run's folder was deleted before its result was read. "
    "It may have had effects, so it is not tried again.",
)
_KILLED_WHILE_COMMITTING = "Its supervisor was killed after the answer, so its changes were committed later."


def recover(folder: RunFolder, marker: str, home: Home | None = None) -> Result | None:
    """The result of a started attempt; None while its supervisor lives, or its worktree is being committed.

    Call it only once `started` exists: holding the lock any earlier would turn the supervisor away.
    """
    if not folder.path.is_dir():
        end_processes(lambda: find_strays((RUN_MARKER, marker)))
        result = Tally().result(_WITHOUT_FOLDER, finished_at=time.time())
        return with_lost_worktree(folder, home.worktrees, result) if home else result
    try:
        with FileLock(folder.lock, timeout=0):
            # It may have finished since the caller last looked.
            if written := folder.read_result():
                return written
            if folder.worktree.exists() and _has_finisher(folder, marker):
                return None
            return _failed_if_unproposed(folder, _clean_up(folder, marker))
    except Timeout:
        return None


def _has_finisher(folder: RunFolder, marker: str) -> bool:
    """A commit may be slow, so a process of its own makes it. If that one dies too, the caller does."""
    with suppress(OSError, ValueError, psutil.Error):
        if folder.finisher.exists():
            return marker in psutil.Process(int(folder.finisher.read_text())).cmdline()
        folder.finisher.touch()
        command = own_command("runbell.run.recovery", str(folder.path), marker)
        child = spawn_detached(command, log=folder.supervisor_log)
        threading.Thread(target=child.wait, daemon=True).start()
        folder.finisher.write_text(str(child.pid))
        return True
    return False


def _finish(folder: RunFolder, marker: str) -> None:
    with FileLock(folder.lock):
        if folder.read_result():
            return
        result, spec = _clean_up(folder, marker), None
        with suppress(OSError, RunbellError, Halt):
            spec = folder.read_spec()
            result = propose_if_asked(spec, run_environment(spec, os.environ), result)
        folder.write_result(_failed_if_unproposed(folder, result))
    if spec:
        ring(Home(spec.home).doorbell)


def _failed_if_unproposed(folder: RunFolder, result: Result) -> Result:
    """Where `worktree.pr` could not even be tried, as by a caller who must not wait for the network."""
    if result.status == Status.COMPLETED and result.details.changes and not result.details.pull_request:
        with suppress(OSError, RunbellError, msgspec.DecodeError):
            if (plan := folder.read_spec().task.worktree_plan) and plan.pr:
                told = f"The changes are on {result.branch}, but may be in no pull request."
                fix = "Use `runbell apply --pr`."
                return replace(result, status=Status.FAILED, reason=Reason.ERROR, error=f"{told} {fix}")
    return result


def _clean_up(folder: RunFolder, marker: str) -> Result:
    last_alive = folder.started.stat().st_mtime
    started = folder.read_started()
    if started:
        lived = (started.at - 1, last_alive + HEARTBEAT_SECONDS + 1)
        end_processes(lambda: find_strays((RUN_MARKER, marker), started.pid, lived))
    tally = Tally()
    with suppress(OSError):
        for event in EventReader(folder).read():
            tally.add(event)
    began = started.at if started else last_alive
    result = replace(tally.result(_UNKNOWN, finished_at=max(began, last_alive)), started_at=began)
    env, place = dict(os.environ), ""
    with suppress(OSError, msgspec.DecodeError):  # a power cut may have emptied it
        env = for_outside(spec := folder.read_spec(), env)
        place = f" in {Home(spec.home).worktrees}"
        result = replace(result, usage=Meter(spec, tally).usage)  # with its price, for the budgets
    if answered := folder.read_uncommitted():
        result = replace(answered, notes=[*answered.notes, _KILLED_WHILE_COMMITTING])
    try:
        result = replace(result, notes=[*result.notes, *clear_up_after(folder)])
        result = with_traces(folder, env, result)
        folder.remove_scratch()
        return finish_worktree(folder, env, result)
    except Exception as error:  # it would be the same at each try, and the run would never end
        folder.remove_scratch()
        note = f"It could not be cleared up after: {str(error).rstrip('.')}."
        if folder.worktree.exists():
            note += f" Its worktree stays{place}; `git worktree list` in the repository shows it."
        status = Status.UNKNOWN if result.status == Status.COMPLETED else result.status
        return replace(result, status=status, notes=[*result.notes, note.encode(errors="replace").decode()])


if __name__ == "__main__":
    _finish(RunFolder(Path(sys.argv[1])), sys.argv[2])
