"""The supervisor's end of `ask.py`."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from runbell.base.processes import own_command
from runbell.engines.guard import hook
from runbell.engines.guard.ask import PATIENCE_SECONDS

_ASK = Path(__file__).with_name("ask.py")
_LONGEST_CALL_BYTES = 32 * 1024 * 1024
_LONGEST_QUICK_CALL_BYTES = 4096
_LONGEST_SILENCE_SECONDS = 10


def answer_calls(policy: Path, scratch: Path, is_enclosed: bool) -> list[str]:
    """For as long as this process lives. Returns the hook that asks it."""
    listener = socket.socket(socket.AF_UNIX)
    folder = os.open(scratch, os.O_PATH)
    listener.bind(f"/proc/self/fd/{folder}/guard")  # a socket's path may have only 107 bytes
    os.close(folder)
    listener.listen()
    threading.Thread(target=_serve, args=(listener, str(policy)), daemon=True).start()
    seen_as = 0 if is_enclosed else os.getpid()
    return [sys.executable, "-I", "-S", str(_ASK), str(scratch / "guard"), str(seen_as)]


def _serve(listener: socket.socket, policy: str) -> None:
    with listener:
        while True:
            peer, _ = listener.accept()
            peer.settimeout(_LONGEST_SILENCE_SECONDS)
            with suppress(OSError, subprocess.TimeoutExpired), peer, peer.makefile("rb") as call:
                data = call.read(_LONGEST_CALL_BYTES)
                is_quick = len(data) <= _LONGEST_QUICK_CALL_BYTES
                peer.sendall(_reply(policy, data) if is_quick else _reply_of_child(policy, data))


def _reply(policy: str, call: bytes) -> bytes:
    code, text = hook.answer(policy, call)
    return f"{code}{text}".encode(errors="replace")


def _reply_of_child(policy: str, call: bytes) -> bytes:
    """A pattern can take minutes over a long line, and would stop every thread here, the watchdog's too."""
    command = own_command(__name__, policy)
    return subprocess.run(command, input=call, stdout=subprocess.PIPE, timeout=PATIENCE_SECONDS).stdout


if __name__ == "__main__":
    sys.stdout.buffer.write(_reply(sys.argv[1], sys.stdin.buffer.read()))
