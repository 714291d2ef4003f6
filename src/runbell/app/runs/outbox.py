"""Delivering the notices that are due."""

import os
from concurrent.futures import ThreadPoolExecutor

from runbell.app.context import App
from runbell.base.environment import read_env_file
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.notify import sending
from runbell.notify.addresses import filled
from runbell.store import notices

RETRY_SECONDS = (5, 15, 60, 300, 900, 1800, 3600, 7200, 14400, 28800)


def deliver_due(app: App, now: float) -> bool:
    """False when nothing was due."""
    due = notices.due(app.db, now)
    # Counted first, so that one which kills this process is not tried without end.
    for notice in due:
        notices.begin_attempt(
            app.db, notice, retry_at=now + RETRY_SECONDS[min(notice.attempts, len(RETRY_SECONDS) - 1)]
        )
    with ThreadPoolExecutor(4) as pool:
        errors = pool.map(lambda each: deliver(app.home, each.address, each.title, each.body, each.kind), due)
        for notice, error in zip(due, errors, strict=True):
            notices.end_attempt(app.db, notice, error, is_last=notice.attempts >= len(RETRY_SECONDS))
    return bool(due)


def deliver(home: Home, written: str, title: str, body: str, kind: str) -> str | None:
    """Returns what went wrong."""
    try:
        env = dict(os.environ) | read_env_file(home.env)
        address = filled(written, env)
        if kind == "ping":
            sending.ping(address)
        else:
            sending.send(address, title, body, kind, env)
    except RunbellError as error:
        return str(error)
    except Exception as error:  # its message may hold the address
        return f"It could not be sent ({type(error).__name__})."
    return None
