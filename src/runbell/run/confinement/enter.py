"""The first program in a private network: `enter.py SOCKET ADDRESS:PORT,... COMMAND...`.

It listens at each address, hands the listeners to the supervisor, and becomes the command. So nothing
inside relays traffic. It runs before every command, and so imports only what is built in.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys


def hand_over(path: str, endpoints: list[str]) -> None:
    # A socket's path may have only 107 bytes.
    folder = os.open(os.path.dirname(path), os.O_PATH)
    for endpoint in endpoints:
        address, _, port = endpoint.rpartition(":")
        try:
            listener = _socket.socket(_socket.AF_INET6 if ":" in address else _socket.AF_INET)
            listener.bind((address, int(port)))
        except OSError as error:
            if ":" not in address:  # many machines have no IPv6
                print(f"runbell: {endpoint} is out of this run's reach: {error.strerror}.", file=sys.stderr)
            continue
        listener.listen(_socket.SOMAXCONN)
        supervisor = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
        supervisor.connect(f"/proc/self/fd/{folder}/{os.path.basename(path)}")
        descriptor = listener.fileno().to_bytes(4, sys.byteorder)
        supervisor.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])


def become(command: list[str]) -> None:
    # Python ignores these signals and may set LC_CTYPE, and the command would inherit both.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as file:
        env = dict(entry.split(b"=", 1) for entry in file.read().split(b"\0") if b"=" in entry[1:])
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    hand_over(sys.argv[1], sys.argv[2].split(","))
    become(sys.argv[3:])
