"""The machine's clocks and zone."""

import sys
import time
from collections.abc import Coroutine
from datetime import UTC, datetime
from typing import Any


def from_epoch(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def awake_seconds() -> float:
    """A steady clock that stands still while the machine sleeps."""
    if sys.platform == "win32":
        import ctypes

        ticks = ctypes.c_ulonglong()
        ctypes.windll.kernel32.QueryUnbiasedInterruptTime(ctypes.byref(ticks))
        return ticks.value / 1e7
    return time.monotonic()


def run_while_awake(main: Coroutine[Any, Any, None]) -> None:
    """As `asyncio.run`, whose timeouts on Windows count the time that the machine sleeps."""
    import asyncio

    with asyncio.Runner() as runner:
        runner.get_loop().time = awake_seconds  # type: ignore[method-assign]
        runner.run(main)


def machine_zone_name() -> str:
    import warnings
    from zoneinfo import ZoneInfoNotFoundError

    import tzlocal

    from runbell.base.errors import BadInput

    try:
        with warnings.catch_warnings(action="ignore"):
            tzlocal.reload_localzone()
            return tzlocal.get_localzone_name() or "UTC"
    except (ZoneInfoNotFoundError, ValueError) as error:
        raise BadInput(
            f"The machine's time zone is unclear ({error.args[0]}). Set TZ to a name such as Europe/Paris."
        ) from None


def iso(moment: float | datetime | None, zone: str) -> str | None:
    if moment is None:
        return None
    from zoneinfo import ZoneInfo  # slow to load, and `list` needs none

    seconds = moment.timestamp() if isinstance(moment, datetime) else moment
    local = datetime.fromtimestamp(seconds, ZoneInfo(zone))
    return local.isoformat(timespec="milliseconds" if local.microsecond else "seconds")
