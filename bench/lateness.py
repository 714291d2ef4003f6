"""From a slot until its job has the prompt, and until its result is recorded."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple

from bench.stage import Stage, percentile, stage, until
from runbell.app.context import App
from runbell.base.home import Home
from runbell.store.database import transaction

_SINGLES, _BURSTS, _AT_ONCE = 20, 3, 200
_CONTENDERS = ("floor", "apscheduler", "runbell")
# No agent answers at once. This second is taken off the time to the result.
_WORK_SECONDS = 1
# Like an agent, it reads its input to the end. It waits on a pipe, since `sleep` would be a second process.
_JOB = f"""read -rd ''
echo {{slot}} $EPOCHREALTIME >> {{folder}}/prompted
read -t {_WORK_SECONDS} <> {{folder}}/silent
echo Done."""
# For the contender to start, and for Runbell to prepare.
_NOTICE_SECONDS = 11


class Lateness(NamedTuple):
    prompt: list[float]
    result: list[float]


def one_due() -> Iterator[str]:
    yield from _compared("One due", _spaced, 1)


def burst() -> Iterator[str]:
    yield from _compared(f"{_AT_ONCE} due at once", _together, _BURSTS)


def writes() -> Iterator[str]:
    """Each in a burst of its own, so that neither is in the other's way."""
    for title, measure in (("`create`", _creating), ("The wait for the write lock", _locking)):
        with stage() as scene, _contender("runbell", scene, slots := _together()):
            once = measure(scene)
            took = _until_recorded(scene, slots, once)
            quiet = percentile([once() for _ in range(5)], 50)
        yield (
            f"{title} around a burst, {len(took)} times: p50 {percentile(took, 50):.1f} ms, "
            f"worst {max(took):.1f} ms; {quiet:.1f} ms after it"
        )


def _creating(scene: Stage) -> Callable[[], float]:
    numbers = count()

    def once() -> float:
        began = time.perf_counter()
        scene.run("create", f"new-{next(numbers)}", "--engine=shell", "--schedule=manual", "--prompt=true")
        return 1000 * (time.perf_counter() - began)

    return once


def _locking(scene: Stage) -> Callable[[], float]:
    until(Home(scene.home).daemon_info.exists)
    db = App(Home(scene.home)).db

    def once() -> float:
        time.sleep(0.02)
        began = time.perf_counter()
        with transaction(db):
            return 1000 * (time.perf_counter() - began)

    return once


def _until_recorded(scene: Stage, slots: list[int], once: Callable[[], float]) -> list[float]:
    time.sleep(max(slots[0] - 7 - time.time(), 0))  # just before the daemon begins to prepare
    took: list[float] = []
    while len(_results("runbell", scene, slots)) < len(slots):
        assert time.time() < slots[0] + 120, "the burst did not end"
        took.append(once())
    return took


def _spaced() -> list[int]:
    first = int(time.time()) + 5
    return list(range(first, first + _SINGLES))


def _together() -> list[int]:
    return [int(time.time()) + _NOTICE_SECONDS] * _AT_ONCE


def _compared(title: str, coming_slots: Callable[[], list[int]], rounds: int) -> Iterator[str]:
    """The contenders take turns, and the rounds are pooled."""
    found = {name: Lateness([], []) for name in _CONTENDERS}
    for _ in range(rounds):
        for name in _CONTENDERS:
            for pooled, late in zip(found[name], _lateness(name, coming_slots()), strict=True):
                pooled.extend(late)
    for at, moment in enumerate(Lateness._fields):
        for name in _CONTENDERS:
            late, floor = found[name][at], found["floor"][at]
            figures = ", ".join(
                f"p{each} {percentile(late, each):.1f} ms "
                f"({percentile(late, each) / percentile(floor, each):.2f}x)"
                for each in (50, 99)
            )
            counted = f"{len(late)} of {rounds * len(coming_slots())}, the earliest {min(late):.1f} ms"
            yield f"{title}, slot to {moment}, {name}: {figures}; {counted}"


def _lateness(name: str, slots: list[int]) -> Lateness:
    with stage() as scene:
        with _contender(name, scene, slots):
            time.sleep(slots[-1] + 3 - time.time())  # asleep, so that looking costs nobody anything
            until(lambda: len(_results(name, scene, slots)) >= len(slots))
        return Lateness(
            [1000 * late for late in _noted(scene.folder / "prompted")],
            [1000 * (late - _WORK_SECONDS) for late in _results(name, scene, slots)],
        )


def _noted(file: Path) -> list[float]:
    return [float(at) - int(slot) for slot, at in map(str.split, file.read_text().splitlines())]


def _results(name: str, scene: Stage, slots: list[int]) -> list[float]:
    if name != "runbell":
        return _noted(scene.folder / "recorded")
    # The daemon logs a result as it enters the history, which is when notices and followers get it.
    log = Home(scene.home).daemon_log
    lines = re.findall(
        r"(?m)^(.{23}) run \d+ of 'task-(\d+)': completed", log.read_text() if log.exists() else ""
    )
    return [datetime.fromisoformat(f"{at}Z").timestamp() - slots[int(number)] for at, number in lines]


@contextmanager
def _contender(name: str, scene: Stage, slots: list[int]) -> Iterator[None]:
    os.mkfifo(scene.folder / "silent")
    if name == "runbell":
        (scene.home / "config.toml").write_text(f"max_concurrent = {_AT_ONCE}\n")
        for number, slot in enumerate(slots):
            moment = datetime.fromtimestamp(slot, UTC).isoformat()
            scene.save(f"task-{number}", _JOB.format(slot=slot, folder=scene.folder), schedule=f"at {moment}")
        with scene.daemon():
            yield
        return
    (scene.folder / "script").write_text(_JOB.format(slot="$1", folder=scene.folder))
    (scene.folder / "recorded").touch()
    command = [sys.executable, "-m", "bench.peers", name, scene.folder, *map(str, slots)]
    with subprocess.Popen(command, env=scene.env) as peer:
        try:
            yield
        finally:
            peer.terminate()
