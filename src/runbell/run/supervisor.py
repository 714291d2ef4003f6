"""One attempt from start to result, in a process that outlives the daemon."""

import os
import shutil
import time
import traceback
from collections.abc import Iterable
from contextlib import suppress

from filelock import FileLock, Timeout
from msgspec.structs import replace

from runbell.base.doorbell import ring
from runbell.base.environment import RUN_MARKER
from runbell.base.home import Home
from runbell.base.processes import adopt_orphans, end_own_tree
from runbell.engines.events import Event, Note, Verdict
from runbell.engines.protocol import Attempt, Blocked, Stream
from runbell.engines.registry import get_engine
from runbell.run.folder import RunFolder, Started
from runbell.run.logs import RunLogs
from runbell.run.process import EngineProcess
from runbell.run.request import build_request
from runbell.run.spec import Result, RunSpec
from runbell.run.tally import Tally
from runbell.run.watchdog import Watchdog
from runbell.timing.durations import parse_duration

_WAIT_FOR_DISK_SECONDS = 600


def supervise(folder: RunFolder) -> None:
    with suppress(Timeout), FileLock(folder.lock, timeout=0):
        spec = folder.read_spec()
        started = Started(os.getpid(), time.time())
        if folder.claim_start(started):
            adopt_orphans()
            result = _Supervisor(folder, spec).run()
            _save(folder, replace(result, started_at=started.at))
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


class _Supervisor:
    def __init__(self, folder: RunFolder, spec: RunSpec) -> None:
        self._folder = folder
        self._spec = spec
        self._tally = Tally()
        self._watchdog = Watchdog(folder, parse_duration(spec.task.timeout))
        self._attempt: Attempt | None = None
        self._prompt: str | None = None

    def run(self) -> Result:
        self._watchdog.start()
        try:
            self._logs = RunLogs(self._folder)
            try:
                verdict = self._run_engine()
            finally:
                self._logs.close()
        except Blocked as blocked:
            verdict = Verdict("blocked", blocked.reason, str(blocked))
        except OSError as error:
            verdict = Verdict("failed", "error", f"The run could not go on: {error}.")
        except Exception as error:
            with suppress(OSError):
                traceback.print_exc()
            where = self._folder.supervisor_log
            verdict = Verdict("failed", "error", f"A fault in Runbell: {error!r}. Details are in {where}.")
        self._end_tree()
        shutil.rmtree(self._folder.scratch, ignore_errors=True)
        # A stop explains whatever else went wrong, such as a check whose helper it killed.
        result = self._tally.result(self._watchdog.verdict or verdict, finished_at=time.time())
        output = self._attempt.output if self._attempt else ""
        return replace(result, prompt=self._prompt, output=output, slept=self._watchdog.machine_slept)

    def _run_engine(self) -> Verdict:
        self._folder.scratch.mkdir(mode=0o700)
        request = build_request(self._spec, self._folder.scratch, os.environ)
        self._prompt = request.prompt
        engine = get_engine(self._spec.engine)
        attempt = self._attempt = engine.prepare(request)
        if self._watchdog.should_stop():
            return Verdict("cancelled")
        process = EngineProcess(attempt, request, self._watchdog)
        idle_timeout = parse_duration(request.task.idle_timeout) if engine.is_agent else None
        self._read(attempt, process.until_exit(idle_timeout))
        self._end_tree()
        self._read(attempt, process.remainder())
        self._record(attempt.closing_events())
        verdict = attempt.verdict(None if self._watchdog.stopped else process.exit_code)
        return self._tally.second_opinion(verdict, attempt.output) if engine.is_agent else verdict

    def _read(self, attempt: Attempt, pieces: Iterable[tuple[Stream, bytes]]) -> None:
        for stream, data in pieces:
            self._logs.write_raw(stream, data)
            self._record(attempt.feed(stream, data))

    def _record(self, events: Iterable[Event]) -> None:
        for event in events:
            self._tally.add(event)
            self._logs.write_event(event)

    def _end_tree(self) -> None:
        self._watchdog.close()
        if survivors := end_own_tree((RUN_MARKER, self._spec.marker)):
            self._tally.add(Note(f"These processes could not be ended: {', '.join(map(str, survivors))}."))
