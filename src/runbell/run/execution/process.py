"""The engine's process: fed its prompt, read as it prints, and ended when it falls silent."""

import os
import queue
import subprocess
import sys
from _thread import start_new_thread
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from io import BufferedReader
from typing import IO

from runbell.base.clock import awake_seconds
from runbell.base.processes import (
    descendants,
    end_processes,
    has_descendant_outside_group,
    wait_reaping_orphans,
)
from runbell.base.programs import startable
from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Event, Verdict
from runbell.engines.protocol import Attempt, Blocked, Site, Stream
from runbell.run.execution.watchdog import POLL_SECONDS, Watchdog
from runbell.timing.durations import describe_duration

LINGER_SECONDS = 10.0
_READY_SECONDS = 300.0
# How long to wait for a pipe that a process beyond reach still holds open.
_DRAIN_SECONDS = 5.0


class EngineProcess:
    def __init__(self, attempt: Attempt, request: Site, watchdog: Watchdog) -> None:
        self.exit_code: int | None = None
        self._attempt = attempt
        self._watchdog = watchdog
        self._open_streams = 2
        self._was_ended = False
        self._agent_itself: set[int] = set()
        # Bounded, so that a fast printer waits for the disk and does not fill memory. None is the exit.
        self._pieces: queue.Queue[tuple[Stream, bytes] | None] = queue.Queue(maxsize=16)
        command = attempt.command
        try:
            self._child = subprocess.Popen(
                startable([*request.wrapper, *command.argv], request.env),
                cwd=request.cwd,
                env=request.env | command.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                process_group=0 if os.name == "posix" else None,
            )
        except OSError as error:
            raise Blocked(
                Reason.ENGINE, f"{command.argv[0]} could not be started: {error.strerror}."
            ) from None

    def begin(self) -> Iterator[Event]:
        yield from self._attempt.after_start(self._child)
        self._in_background(self._receive, self._child.stdout, "stdout")
        self._in_background(self._receive, self._child.stderr, "stderr")
        self._in_background(self._await_exit)

    def until_exit(self, idle_timeout: timedelta | None) -> Iterator[tuple[Stream, bytes]]:
        last_heard, is_sent = awake_seconds(), False
        while True:
            if self._attempt.ready and not is_sent:
                is_sent = True
                self._in_background(self._send, self._child.stdin)
            with suppress(queue.Empty):
                if (piece := self._pieces.get(timeout=POLL_SECONDS)) is None:
                    return
                self._open_streams -= not piece[1]
                # Standard error is where agents log their retries, which are no sign of progress.
                if piece[0] == "stdout":
                    last_heard = awake_seconds()
                    if sys.platform == "win32" and not self._agent_itself:
                        self._agent_itself = {process.pid for process in descendants()}
                yield piece
            silence = awake_seconds() - last_heard
            if self._attempt.hopeless or (self._attempt.answered and silence > LINGER_SECONDS):
                self._end()
            elif not is_sent and silence > _READY_SECONDS:
                error = (
                    "The agent did not load Runbell's guard, so the prompt was not sent. Upgrade the agent."
                )
                self._watchdog.stop(Verdict(Status.BLOCKED, Reason.PERMISSIONS, error))
            elif idle_timeout and silence > idle_timeout.total_seconds():
                last_heard = awake_seconds()
                if not self._is_running_a_command():
                    limit = describe_duration(idle_timeout)
                    error = f"The agent did nothing for {limit}. Raise `idle_timeout` if its model is slow."
                    self._watchdog.stop(Verdict(Status.FAILED, Reason.IDLE, error))

    def remainder(self) -> Iterator[tuple[Stream, bytes]]:
        """What is still in the pipes. Ask after the tree has ended, since orphans keep them open."""
        with suppress(queue.Empty):
            while self._open_streams:
                if piece := self._pieces.get(timeout=_DRAIN_SECONDS):
                    self._open_streams -= not piece[1]
                    yield piece

    def _is_running_a_command(self) -> bool:
        if sys.platform == "win32":
            # It has no process groups. Launchers and the agent were there when the agent first printed.
            now = {process.pid for process in descendants()}
            return bool(self._agent_itself and now - self._agent_itself)
        return has_descendant_outside_group(self._child.pid)

    def _end(self) -> None:
        """The engine keeps its own verdict. In the background, since its pipes must still be read."""
        if not self._was_ended:
            self._was_ended = True
            tree = descendants()
            self._in_background(end_processes, lambda: tree, self._attempt.unguarded)

    def _in_background(self, job: Callable[..., object], *arguments: object) -> None:
        # A `Thread` waits to see itself begin, which on a busy machine holds up the prompt.
        start_new_thread(job, arguments)

    def _send(self, pipe: IO[bytes]) -> None:
        with suppress(OSError):
            if not self._watchdog.should_stop():
                self._attempt.send_prompt(pipe)

    def _receive(self, pipe: BufferedReader, stream: Stream) -> None:
        while data := pipe.read1(65536):
            self._pieces.put((stream, data))
        self._pieces.put((stream, b""))

    def _await_exit(self) -> None:
        # No child is left if the supervisor, failing, has already ended and collected the tree.
        with suppress(ChildProcessError):
            exit_code = wait_reaping_orphans(self._child)
            self.exit_code = None if self._was_ended else exit_code
        self._pieces.put(None)
