"""Closing an attempt whose supervisor died before it wrote a result."""

import os
import time
from contextlib import suppress

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from runbell.base.environment import RUN_MARKER
from runbell.base.home import Home
from runbell.base.processes import end_processes, find_strays
from runbell.base.vocabulary import Status
from runbell.engines.events import Verdict
from runbell.run.confinement.planted import clear_up_after
from runbell.run.execution.watchdog import HEARTBEAT_SECONDS
from runbell.run.folder import RunFolder
from runbell.run.inputs.request import for_outside
from runbell.run.recording.logs import EventReader
from runbell.run.recording.meter import Meter
from runbell.run.recording.tally import Tally
from runbell.run.spec import Result
from runbell.run.traces import with_traces
from runbell.run.worktree.finishing import finish_worktree

_UNKNOWN = Verdict(
    Status.UNKNOWN,
    None,
    "The run's supervisor was killed, or the machine went down, before it ended. "
    "It may have had effects, so it is not tried again.",
)


def recover(folder: RunFolder, marker: str) -> Result | None:
    """The result of a started attempt; None while its supervisor lives.

    Call it only once `started` exists: holding the lock any earlier would turn the supervisor away.
    """
    if not folder.path.is_dir():
        end_processes(lambda: find_strays((RUN_MARKER, marker)))
        return Tally().result(_UNKNOWN, finished_at=time.time())
    try:
        with FileLock(folder.lock, timeout=0):
            # It may have finished since the caller last looked.
            return folder.read_result() or _clean_up(folder, marker)
    except Timeout:
        return None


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
        return replace(result, notes=[*result.notes, note.encode(errors="replace").decode()])
