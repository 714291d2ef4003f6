"""Stops an attempt from the side, whatever its main thread is waiting for."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from runbell.base.clock import awake_seconds
from runbell.base.processes import descendants, end_processes
from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Verdict
from runbell.run.folder import RunFolder
from runbell.timing.durations import describe_duration

POLL_SECONDS = 0.1
HEARTBEAT_SECONDS = 2.0
_SLEEP_THRESHOLD_SECONDS = 10.0
_LONGEST_HOLD_SECONDS = 30.0


class Watchdog:
    """Once `stop` is called, every process under the supervisor is ended, again and again, until `close`."""

    def __init__(self, folder: RunFolder, timeout: timedelta) -> None:
        self.stopped = False
        self.verdict: Verdict | None = None
        self._folder = folder
        self._timeout = timeout
        self._began = awake_seconds()
        self._began_on_wall = time.time()
        self._stopped_at = 0.0
        self._hold_seconds = 0.0
        self._closed = threading.Event()
        self._look_now = threading.Event()  # an agent may ask its model again between two polls
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def start(self) -> None:
        self._began, self._began_on_wall = awake_seconds(), time.time()
        interrupted = Verdict(Status.CANCELLED, None, "The run was told to stop by a signal, as at shutdown.")
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop(interrupted))
        self._thread.start()

    def stop(self, verdict: Verdict) -> None:
        if not self.stopped and not self._closed.is_set():
            self.verdict, self._stopped_at = verdict, awake_seconds()
            self.stopped = True
            self._look_now.set()

    def should_stop(self) -> bool:
        if self._folder.cancel.exists():
            self.stop(Verdict(Status.CANCELLED))
        elif awake_seconds() - self._began > self._timeout.total_seconds():
            limit = describe_duration(self._timeout)
            self.stop(
                Verdict(
                    Status.FAILED, Reason.TIMEOUT, f"Stopped after {limit}. Raise `timeout` to allow more."
                )
            )
        return self.stopped

    @contextmanager
    def holding_off(self) -> Iterator[None]:
        """For a short step that must not be cut: a stop waits for it, though not for ever."""
        self._hold_seconds = _LONGEST_HOLD_SECONDS
        try:
            yield
        finally:
            self._hold_seconds = 0.0

    def close(self) -> None:
        self._closed.set()
        self._look_now.set()
        self._thread.join()

    @property
    def machine_slept(self) -> bool:
        asleep = (time.time() - self._began_on_wall) - (awake_seconds() - self._began)
        return asleep > _SLEEP_THRESHOLD_SECONDS

    def _watch(self) -> None:
        last_beat = self._began
        while True:
            self._look_now.wait(POLL_SECONDS)
            self._look_now.clear()
            if self._closed.is_set():
                return
            if self.should_stop() and awake_seconds() >= self._stopped_at + self._hold_seconds:
                end_processes(descendants)
            if awake_seconds() - last_beat > HEARTBEAT_SECONDS:
                last_beat = awake_seconds()
                with suppress(OSError):
                    os.utime(self._folder.started)  # tells recovery when the supervisor last lived
