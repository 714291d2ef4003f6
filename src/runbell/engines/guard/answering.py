"""The supervisor's end of `ask.py`."""

import os
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

from runbell.engines.guard import hook

_ASK = Path(__file__).with_name("ask.py")
_LONGEST_CALL_BYTES = 32 * 1024 * 1024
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
            with suppress(OSError), peer, peer.makefile("rb") as call:
                code, text = hook.answer(policy, call.read(_LONGEST_CALL_BYTES))
                peer.sendall(f"{code}{text}".encode(errors="replace"))
