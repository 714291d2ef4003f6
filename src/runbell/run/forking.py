"""The fork server's process: it loads the supervisor once, then forks one for each folder that it is sent.

A fresh interpreter takes a hundred times as long.
"""

import ctypes  # noqa: F401
import gc
import os
import signal
import socket
import sys
import traceback
from pathlib import Path

import msgspec
import psutil  # noqa: F401

import runbell.engines.shell
import runbell.run.confinement.enclosure  # noqa: F401
from runbell.run.folder import RunFolder
from runbell.run.launch import GATED
from runbell.run.spec import RunSpec
from runbell.run.supervisor import supervise


def serve(requests: socket.socket) -> None:
    """Until the daemon closes its end, or dies."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel collects them
    msgspec.json.Decoder(RunSpec)  # worked out once here, and not in every fork
    gc.freeze()  # or each fork's first collection copies every page
    while True:
        message, lines, *_ = socket.recv_fds(requests, 65536, 1)
        if not message:
            return
        with socket.socket(fileno=lines[0]) as line:
            line.set_inheritable(False)
            if not os.fork():
                requests.detach()
                _be_supervisor(
                    RunFolder(Path(os.fsdecode(message[1:]))), line if message[:1] == GATED else None
                )


def _be_supervisor(folder: RunFolder, gate: socket.socket | None) -> None:
    try:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        with open(os.devnull, "rb") as nothing, folder.supervisor_log.open("ab") as log:
            for number, file in enumerate((nothing, log, log)):
                os.dup2(file.fileno(), number)
        supervise(folder, gate)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


if __name__ == "__main__":
    serve(socket.socket(fileno=sys.stdin.fileno()))
