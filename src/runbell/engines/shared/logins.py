"""Keeping an agent on its own login, and that login whole.

A refresh token is good once. Two processes that use it together are signed out, and so is one that is ended
before it has saved the new one.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from runbell.base.clock import awake_seconds
from runbell.base.errors import BadInput
from runbell.base.vocabulary import Reason, Setback, Status
from runbell.engines.events import Verdict
from runbell.engines.protocol import Halt, Site
from runbell.engines.shared.hosts import json_settings

POLL_SECONDS = 0.05
_DUE_SECONDS = 300  # agents renew a token this long before it expires
_LONGEST_TURN_SECONDS, _LONGEST_WAIT_SECONDS = 60, 180
_KEPT = "RUNBELL_KEPT_"


def read_login(file: Path) -> dict[str, Any]:
    """Empty while the agent is writing it. One that stays broken is the agent's to report."""
    with suppress(BadInput):
        return json_settings(file)
    return {}


def is_due(expires_at: object, per_second: int = 1) -> bool:
    return isinstance(expires_at, int | float) and 0 < expires_at / per_second < time.time() + _DUE_SECONDS


@contextmanager
def turn_to_renew(site: Site, file: Path, is_still_due: Callable[[], bool]) -> Iterator[None]:
    """Others wait here until the login is renewed or the block is left, for a minute at most."""
    lock, over = FileLock(file.with_name(".runbell-login.lock"), thread_local=False), threading.Event()
    if not _await_turn(site, lock, is_still_due):
        yield
        return

    def release_when_renewed() -> None:
        deadline = awake_seconds() + _LONGEST_TURN_SECONDS
        while is_still_due() and awake_seconds() < deadline and not over.wait(POLL_SECONDS):
            pass
        lock.release()

    (thread := threading.Thread(target=release_when_renewed, daemon=True)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _await_turn(site: Site, lock: FileLock, is_still_due: Callable[[], bool]) -> bool:
    """False once none is needed. A holder may be frozen, and going ahead of it could cost the login."""
    deadline = site.deadline or awake_seconds() + _LONGEST_WAIT_SECONDS
    while is_still_due():
        if site.should_stop():
            raise Halt(Verdict(Status.CANCELLED))
        with suppress(Timeout):
            lock.acquire(timeout=POLL_SECONDS)
            return True
        if awake_seconds() > deadline:
            error = f"Another process is still renewing the agent's login, and holds {lock.lock_file}."
            raise Halt(Verdict(Status.FAILED, Reason.ERROR, error, Setback.UNREACHABLE))
    return False


def unused_keys_note(keys: Sequence[str], fix: str) -> str | None:
    return f"The agent has a login, so it did not use {' or '.join(keys)}. {fix}" if keys else None


def set_aside(env: Mapping[str, str], changes: Mapping[str, str]) -> tuple[dict[str, str], str]:
    """Variables that make those changes for the agent, and a script that undoes them for its commands."""
    kept = {_KEPT + name: env.get(name, "") for name in changes}
    return {**kept, **changes}, "".join(f'export {name}="${_KEPT}{name}"\n' for name in changes)
