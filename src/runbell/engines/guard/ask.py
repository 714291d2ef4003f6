"""The pre-tool hook on Linux: `python -I -S ask.py SOCKET PID` passes the call to the supervisor to judge.

It exits as `hook.py` does. It starts for every tool call, so it imports only what is built in.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys

# An agent lets a call through when its hook runs out of time, which the quickest does after 30 seconds.
PATIENCE_SECONDS = 20


def _give_up(*_: object) -> None:
    raise TimeoutError("the supervisor did not answer")


def _ask(path: str, supervisor: int) -> bytes:
    # One limit for all the steps together.
    _signal.signal(_signal.SIGALRM, _give_up)
    _signal.alarm(PATIENCE_SECONDS)
    folder, _, name = path.rpartition("/")
    posix.chdir(folder)  # a socket's path may have only 107 bytes
    peer = _socket.socket(_socket.AF_UNIX)
    peer.connect(name)
    # The run could put a socket of its own there. From inside a sandbox, any process outside is 0.
    if peer.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED) not in (supervisor, 0):
        raise PermissionError("the answer would not be the supervisor's")
    peer.sendall(sys.stdin.buffer.read())
    peer.shutdown(_socket.SHUT_WR)
    return b"".join(iter(lambda: peer.recv(65536), b""))


if __name__ == "__main__":
    try:
        reply = _ask(sys.argv[1], int(sys.argv[2]))
        code, text = int(reply[:1]), reply[1:]
    except BaseException as error:
        code, text = 2, f"Refused by Runbell: the call could not be checked ({error!a}).\n".encode()
    posix.write(2 if code else 1, text)
    posix._exit(code)  # Python's own way out would add a fifth to the time
