"""One attempt from start to result, in a process that outlives the daemon."""

import socket
import time
import traceback
from contextlib import suppress

from filelock import FileLock, Timeout
from msgspec.structs import replace

from runbell.base.doorbell import ring
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.base.processes import adopt_orphans
from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Verdict
from runbell.engines.protocol import Halt
from runbell.run.execution.start import NotStarted, Start
from runbell.run.execution.watchdog import Watchdog
from runbell.run.folder import RunFolder
from runbell.run.inputs.memory import with_memory
from runbell.run.recording.recorder import Recorder
from runbell.run.spec import Result, RunSpec
from runbell.run.traces import with_traces
from runbell.run.work import Work
from runbell.timing.durations import parse_duration

_WAIT_FOR_DISK_SECONDS = 600


def supervise(folder: RunFolder, gate: socket.socket | None = None) -> None:
    with suppress(Timeout, NotStarted), FileLock(folder.lock, timeout=0):
        spec = folder.read_spec()
        adopt_orphans()
        watchdog = Watchdog(folder, parse_duration(spec.task.timeout))
        start = Start(folder, gate, spec.scheduled_at, then=watchdog.start)
        if not gate:
            start.claim()
        result = _attempt(folder, spec, watchdog, start)
        _save(folder, replace(result, started_at=start.at))
        ring(Home(spec.home).doorbell)


def _save(folder: RunFolder, result: Result) -> None:
    """On a full disk the result exists only here, so hold on to it for a while."""
    for _ in range(_WAIT_FOR_DISK_SECONDS):
        try:
            return folder.write_result(result)
        except FileNotFoundError:
            return None  # the home was removed
        except OSError:
            time.sleep(1)
    return folder.write_result(result)


def _attempt(folder: RunFolder, spec: RunSpec, watchdog: Watchdog, start: Start) -> Result:
    if spec.task.worktree_plan:
        # Now, since by the run's end an upgrade may have put another release's in their place.
        import runbell.run.pull_request
        import runbell.run.worktree.finishing  # noqa: F401
    recorder = Recorder(folder)
    work = Work(spec, folder, recorder, watchdog, start)
    try:
        try:
            recorder.open()
            verdict = work.do()
        finally:
            start.begin()  # also for one that was blocked while it prepared
            recorder.close()
    except NotStarted:
        folder.remove_scratch()
        raise
    except Halt as halt:
        verdict = halt.verdict
    except (OSError, RunbellError) as error:
        verdict = Verdict(Status.FAILED, Reason.ERROR, f"The run could not go on: {str(error).rstrip('.')}.")
    except Exception as error:
        with suppress(OSError):
            traceback.print_exc()
        where = folder.supervisor_log
        verdict = Verdict(
            Status.FAILED, Reason.ERROR, f"A fault in Runbell: {error!r}. Details are in {where}."
        )
    watchdog.close()
    work.driver.end_tree()
    # A stop explains whatever else went wrong, such as a check whose helper it killed. It cannot take back
    # a prompt that a session may have accepted.
    if verdict.status not in (Status.DELIVERED, Status.UNKNOWN):
        verdict = watchdog.verdict or verdict
    result = recorder.tally.result(verdict, finished_at=time.time())
    result = replace(result, usage=work.driver.meter.usage, input=None if result.worked else work.input)
    if result.reason == Reason.QUESTION:
        work.details = replace(work.details, asks=tuple(recorder.tally.asks))
    texts = {"prompt": work.prompt, "output": work.driver.output}
    result = replace(result, **texts, details=work.details, slept=watchdog.machine_slept)
    result = with_memory(spec, work.memory_file, result)
    result = recorder.secrets.hide(with_traces(folder, work.env, result))
    folder.remove_scratch()
    if folder.worktree.exists():
        from runbell.run.pull_request import propose_if_asked
        from runbell.run.worktree.finishing import finish_worktree

        with suppress(OSError):
            folder.write_uncommitted(replace(result, started_at=start.at))
        result = propose_if_asked(spec, work.env, finish_worktree(folder, work.env, result))
        work.driver.end_tree()
    return replace(result, finished_at=time.time())
