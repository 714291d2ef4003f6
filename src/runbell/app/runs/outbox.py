"""Delivering the notices that are due."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from runbell.app.context import App
from runbell.app.runs.phone_notices import linked_phone, send_with_buttons
from runbell.base.environment import read_env_file
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.notify import sending
from runbell.notify.addresses import PHONE, filled
from runbell.notify.network import use_network_of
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
        others = {
            each.id: pool.submit(deliver, app.home, each.address, each.title, each.body, each.kind)
            for each in due
            if each.address != PHONE
        }
        for notice in due:
            # The phone's are sent from this thread, which has the database.
            to_phone = partial(send_with_buttons, app, notice, now)
            error = others[notice.id].result() if notice.id in others else _fault_of(to_phone)
            notices.end_attempt(app.db, notice, error, is_last=notice.attempts >= len(RETRY_SECONDS))
    return bool(due)


def deliver(home: Home, written: str, title: str, body: str, kind: str) -> str | None:
    """Returns what went wrong."""
    return _fault_of(partial(_send, home, written, title, body, kind))


def _send(home: Home, written: str, title: str, body: str, kind: str) -> None:
    use_network_of(saved := read_env_file(home.env))
    env = dict(os.environ) | saved
    if written == PHONE:
        linked_phone(home).send(title, body)
    elif kind == "ping":
        sending.ping(filled(written, env))
    else:
        sending.send(filled(written, env), title, body, kind, env)


def _fault_of(send: Callable[[], None]) -> str | None:
    try:
        send()
    except RunbellError as error:
        return str(error)
    except Exception as error:  # its message may hold the address
        return f"It could not be sent ({type(error).__name__})."
    return None
