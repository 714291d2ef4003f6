"""Linux's own word of a change in a folder. `watchfiles` gets the same, but wakes each second to ask."""

import ctypes
import os
import select
import struct
import threading
from collections.abc import Collection, Iterator

# MODIFY, ATTRIB, MOVED_FROM, MOVED_TO, CREATE, DELETE, DELETE_SELF and MOVE_SELF, from <sys/inotify.h>.
_CHANGES = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
_EVENT = struct.Struct("iIII")  # the watch, what happened, a cookie, and the length of the name that follows
_OVERFLOW = -1


def changed_paths(
    folders: Collection[str], closing: int, closed: threading.Event, *, settle: float, timeout: float
) -> Iterator[set[str]]:
    """In batches, the first at once, and an empty one at each timeout. Ends once `closing` is readable."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open(_checked(libc.inotify_init1(os.O_CLOEXEC)), "rb", buffering=0) as events:
        descriptor = events.fileno()
        watches = {_checked(libc.inotify_add_watch(descriptor, os.fsencode(f), _CHANGES)): f for f in folders}
        waiting = select.poll()
        for each in (descriptor, closing):
            waiting.register(each, select.POLLIN)
        yield set()
        while True:
            is_ready = waiting.poll(timeout * 1000)
            if is_ready and closed.wait(settle):
                return
            yield set(_paths(events.read(1 << 20), watches)) if is_ready else set()


def _paths(events: bytes, watches: dict[int, str]) -> Iterator[str]:
    at = 0
    while at < len(events):
        watch, _, _, length = _EVENT.unpack_from(events, at)
        at += _EVENT.size + length
        if watch == _OVERFLOW:
            yield from watches.values()
        else:
            name = os.fsdecode(events[at - length : at].rstrip(b"\0"))
            yield os.path.join(watches[watch], name) if name else watches[watch]


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
