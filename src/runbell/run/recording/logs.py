"""An attempt's logs: written under a size cap, and read back while they grow."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from runbell.engines.events import Event, Note
from runbell.engines.protocol import Stream
from runbell.run.folder import RunFolder
from runbell.run.spec import FORMAT

MB = 1000**2


class CappedLog:
    """Keeps the head and the tail. The tail waits in memory until `close`."""

    def __init__(self, path: Path, cap: int, gap: Callable[[int], bytes]) -> None:
        self._file = path.open("ab")
        self._gap = gap
        self._head_room = cap - cap // 4
        self._tail_cap = cap // 4
        # Small writes are joined into blocks, or their overhead would dwarf the cap.
        self._tail: deque[bytearray] = deque()
        self._tail_size = self._dropped = 0

    def write(self, data: bytes) -> None:
        if not self._tail and not self._dropped and len(data) <= self._head_room:
            self._head_room -= len(data)
            self._file.write(data)
            self._file.flush()
            return
        if not self._tail or len(self._tail[-1]) > self._tail_cap // 16:
            self._tail.append(bytearray())
        self._tail[-1] += data
        self._tail_size += len(data)
        while self._tail_size > self._tail_cap:
            size = len(self._tail.popleft())
            self._tail_size -= size
            self._dropped += size

    def close(self) -> None:
        with self._file:
            if self._dropped:
                self._file.write(self._gap(self._dropped))
            self._file.writelines(self._tail)


def _event_line(event: Event) -> bytes:
    return msgspec.json.encode({"format": FORMAT} | msgspec.to_builtins(event)) + b"\n"


def _left_out(size: int) -> str:
    return f"{size:,} bytes of this log were left out"


class RunLogs:
    """Under 50 MB in all."""

    def __init__(self, folder: RunFolder) -> None:
        def text_gap(size: int) -> bytes:
            return f"\n[{_left_out(size)}]\n".encode()

        self._events = CappedLog(folder.events, 20 * MB, lambda size: _event_line(Note(_left_out(size))))
        self._raw = {
            "stdout": CappedLog(folder.stdout, 20 * MB, text_gap),
            "stderr": CappedLog(folder.stderr, 9 * MB, text_gap),
        }

    def write_raw(self, stream: Stream, data: bytes) -> None:
        self._raw[stream].write(data)

    def write_event(self, event: Event) -> None:
        self._events.write(_event_line(event))

    def close(self) -> None:
        for log in (self._events, *self._raw.values()):
            log.close()


class EventReader:
    """Each `read` yields the events that were appended since the last."""

    def __init__(self, folder: RunFolder) -> None:
        self._path = folder.events
        self._offset = 0
        self._decoder = msgspec.json.Decoder(Event)

    def read(self) -> Iterator[Event]:
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                try:
                    yield self._decoder.decode(line)
                except ValueError:
                    continue  # a kind of event from a later version, or a line cut by a full disk
