"""From a slot to the start of a process, which records that itself."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from bench.stage import Stage, percentile, stage, until

_SINGLES, _BURSTS, _AT_ONCE = 40, 3, 200
_CONTENDERS = ("floor", "apscheduler", "runbell")


def one_due() -> Iterator[str]:
    yield from _compared("One due", _spaced, 1)


def burst() -> Iterator[str]:
    yield from _compared(f"{_AT_ONCE} due at once", _together, _BURSTS)


def _spaced(first: int) -> list[int]:
    return list(range(first, first + _SINGLES))


def _together(first: int) -> list[int]:
    return [first + 6] * _AT_ONCE


def _compared(title: str, slots_from: Callable[[int], list[int]], rounds: int) -> Iterator[str]:
    """The contenders take turns, and the rounds are pooled."""
    found: dict[str, list[float]] = {name: [] for name in _CONTENDERS}
    for _ in range(rounds):
        for name in _CONTENDERS:
            found[name] += _lateness(name, slots_from(int(time.time()) + 5))
    for name, late in found.items():
        figures = ", ".join(
            f"p{each} {percentile(late, each):.1f} ms "
            f"({percentile(late, each) / percentile(found['floor'], each):.2f}x)"
            for each in (50, 99)
        )
        started = (
            f"{len(late)} of {rounds * len(slots_from(0))} started, the earliest after {min(late):.1f} ms"
        )
        yield f"{title}, {name}: {figures}; {started}"


def _lateness(name: str, slots: list[int]) -> list[float]:
    with stage() as scene:
        (starts := scene.folder / "starts").touch()
        with _contender(name, scene, starts, slots):
            time.sleep(slots[-1] + 3 - time.time())  # asleep, so that looking costs nobody anything
            until(lambda: starts.read_text().count("\n") >= len(slots))
            if name == "runbell":
                until(lambda: '"runs_running": 0' in scene.run("status", "--json"))
        return [
            1000 * (float(at) - int(slot)) for slot, at in map(str.split, starts.read_text().splitlines())
        ]


@contextmanager
def _contender(name: str, scene: Stage, starts: Path, slots: list[int]) -> Iterator[None]:
    record = f"echo {{}} $EPOCHREALTIME >> {starts}"
    if name == "runbell":
        (scene.home / "config.toml").write_text(f"max_concurrent = {_AT_ONCE}\n")
        for number, slot in enumerate(slots):
            moment = datetime.fromtimestamp(slot, UTC).isoformat()
            scene.save(f"task-{number}", record.format(slot), schedule=f"at {moment}")
        with scene.daemon():
            yield
        return
    (script := scene.folder / "script").write_text(record.format("$1"))
    command = [sys.executable, "-m", "bench.peers", name, scene.folder / "db", script, *map(str, slots)]
    with subprocess.Popen(command, env=scene.env) as peer:
        try:
            yield
        finally:
            peer.terminate()
