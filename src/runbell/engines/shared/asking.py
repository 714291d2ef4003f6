"""Putting questions to an agent's program, with a deadline."""

import json
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from runbell.base.clock import awake_seconds
from runbell.base.processes import end_tree_of
from runbell.base.programs import startable
from runbell.base.vocabulary import Reason, Status
from runbell.engines.events import Verdict
from runbell.engines.protocol import Halt, Site
from runbell.engines.shared.draining import drained
from runbell.engines.shared.json_attempt import MAX_LINE_BYTES, as_record, without_colour

LISTING_SECONDS = 30.0
# Long enough for an MCP server that has to be downloaded first.
START_UP_SECONDS = 180.0


class NoAnswer(Halt):
    def __init__(self, message: str) -> None:
        super().__init__(Verdict(Status.BLOCKED, Reason.ENGINE, message))


class Peer:
    """A process that takes and gives one JSON object a line."""

    def __init__(self, child: subprocess.Popen[bytes], name: str) -> None:
        assert child.stdin
        assert child.stdout
        self.child, self.name = child, name
        self._stdin, self._stdout = child.stdin, child.stdout
        self._timed_out_after: float | None = None
        if child.stderr:  # nobody reads it while an answer is awaited
            child.stderr = drained(child.stderr)

    @contextmanager
    def deadline(self, seconds: float) -> Iterator[None]:
        def end() -> None:
            self._timed_out_after = seconds
            end_tree_of(self.child)

        timer = threading.Timer(seconds, end)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def send(self, message: object) -> None:
        with suppress(OSError, ValueError):  # it has ended, which reading from it will tell
            self._stdin.write(json.dumps(message).encode() + b"\n")
            self._stdin.flush()

    def hang_up(self) -> None:
        with suppress(OSError):
            self._stdin.close()

    def last_words(self) -> tuple[bytes, bytes]:
        """All that it prints until it exits, on standard output and on standard error."""
        self.hang_up()
        printed = self._stdout.read(), self.child.stderr.read() if self.child.stderr else b""
        self.child.wait()
        return printed

    def receive(self, wanted: Callable[[dict[str, Any]], object]) -> dict[str, Any]:
        while line := self._stdout.readline(MAX_LINE_BYTES):
            if (record := as_record(line.decode(errors="replace"))) and wanted(record):
                return record
        raise self.silence()

    def silence(self, complaints: bytes | None = None) -> NoAnswer:
        if self._timed_out_after:
            return NoAnswer(f"`{self.name}` gave no answer in {self._timed_out_after:.0f} s.")
        if complaints is None:
            end_tree_of(self.child)
            complaints = self.child.stderr.read() if self.child.stderr else b""
        said = without_colour(complaints.decode(errors="replace")).strip()[-1000:]
        return NoAnswer(f"`{self.name}` ended without an answer. {said}".strip())


@contextmanager
def started(
    site: Site, *arguments: str, seconds: float = START_UP_SECONDS, env: Mapping[str, str] | None = None
) -> Iterator[Peer]:
    try:
        child = subprocess.Popen(
            startable([*site.wrapper, site.program, *arguments], site.env),
            cwd=site.cwd,
            env=site.env | dict(env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except OSError as error:
        raise NoAnswer(f"{site.program} could not be started: {error.strerror}.") from None
    peer = Peer(child, " ".join([site.program.name, *arguments[:2]]))
    with peer.deadline(seconds if site.deadline is None else max(0.1, site.deadline - awake_seconds())):
        try:
            yield peer
            peer.hang_up()
            with suppress(subprocess.TimeoutExpired):
                child.wait(3)
        finally:
            end_tree_of(child)


def output_of(
    site: Site,
    *arguments: str,
    seconds: float = START_UP_SECONDS,
    env: Mapping[str, str] | None = None,
    with_stderr: bool = False,
) -> str:
    with started(site, *arguments, seconds=seconds, env=env) as peer:
        output, complaints = peer.last_words()
        if peer.child.returncode:
            raise peer.silence(complaints)
    return without_colour((output + complaints * with_stderr).decode(errors="replace"))
