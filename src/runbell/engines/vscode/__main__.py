"""The attempt's process: it waits for the window's reply. When it is ended, the window stops Chat."""

import sys
from itertools import count

import msgspec

from runbell.base.home import Home
from runbell.engines.vscode.mailbox import Mailbox, Prompt
from runbell.engines.vscode.windows import Windows


def main(home: str, window_id: str) -> None:
    polls = count()

    def show_life() -> None:
        """Chat tells nothing until it has finished, which is not idling."""
        if not next(polls) % 50:
            print(end=" ", flush=True)

    prompt = msgspec.json.decode(sys.stdin.buffer.read(), type=Prompt)
    reply = Mailbox(Windows(Home(home)), window_id).ask(prompt, show_life)
    sys.stdout.buffer.write(msgspec.json.encode(reply) + b"\n")


main(*sys.argv[1:])
