"""Delivering the outbox and acting on a phone's answers, apart from the daemon: both can be slow."""

import sys
import time
from contextlib import suppress

from filelock import FileLock, Timeout

from runbell.app.context import App
from runbell.app.requests.phone_answers import act_on_next
from runbell.app.runs.outbox import deliver_due
from runbell.base import doorbell
from runbell.base.home import Home


def main(home: Home) -> None:
    with suppress(Timeout), FileLock(home.courier_lock, timeout=30):
        app = App(home)
        while act_on_next(app, time.time()) | deliver_due(app, time.time()):
            pass
    doorbell.ring(home.doorbell)


if __name__ == "__main__":
    main(Home(sys.argv[1]))
