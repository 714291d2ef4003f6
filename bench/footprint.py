"""What the daemon and a supervisor take of the machine."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from bench.stage import median_ms, percentile, stage, until

_TASKS = 10_000


def idle() -> Iterator[str]:
    with stage() as scene:
        scene.fill(_TASKS)
        with scene.daemon() as daemon:
            time.sleep(10)
            tree = [root := psutil.Process(daemon.pid), *root.children(recursive=True)]
            before = sum(map(_cpu_ms, tree))
            time.sleep(60)
            used, memory = sum(map(_cpu_ms, tree)) - before, sum(each.memory_full_info().pss for each in tree)
        yield f"Idle, {_TASKS:,} tasks: {memory / 1e6:.1f} MB PSS, {used:.1f} ms of CPU a minute"


def _cpu_ms(process: psutil.Process) -> float:
    """From the scheduler's nanoseconds, since the usual counters step by 10 ms."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(each.read_text().split()[0]) for each in threads) / 1e6


def restart() -> Iterator[str]:
    """Until a run that was waiting has started, which comes after every file has been looked at."""
    with stage() as scene:
        scene.fill(_TASKS)
        mark, took = scene.folder / "mark", []
        scene.save("waiting", f"echo $EPOCHREALTIME > {mark}", schedule="manual")
        for _ in range(5):
            mark.write_text("")
            scene.run("run", "waiting")
            began = time.time()
            with scene.daemon():
                until(mark.read_text)
                took.append(1000 * (float(mark.read_text()) - began))
                time.sleep(1)
        yield f"Restart, {_TASKS:,} tasks: {percentile(took, 50):.0f} ms"


def listing() -> Iterator[str]:
    bare = [sys.executable, "-c", "import click, gc, msgspec, sqlite3; gc.freeze()"]
    for count in (100, _TASKS):
        with stage() as scene:
            scene.fill(count)

            run = partial(subprocess.run, env=scene.env, check=True, capture_output=True)
            # In turns, since the machine's speed drifts.
            pairs = [
                (median_ms(partial(scene.run, "list"), 1), median_ms(partial(run, bare), 1))
                for _ in range(11)
            ]
            ours, python = (percentile(each, 50) for each in zip(*pairs, strict=True))
            yield (
                f"`list`, {count:,} tasks: {ours:.0f} ms, {ours / python:.2f}x "
                f"a Python with click, msgspec and SQLite ({python:.0f} ms)"
            )


def flood() -> Iterator[str]:
    for megabytes in (100, 1000):
        with stage() as scene, scene.daemon():
            mark = scene.folder / "supervisor"
            scene.save(
                "flood",
                f"echo $PPID > {mark}; yes 'a line of a very long log' | head -c {megabytes}000000",
                schedule="once",
            )
            until(lambda mark=mark: mark.exists() and mark.read_text(), pause=0.01)
            peak = 0
            with suppress(psutil.Error):
                supervisor = psutil.Process(int(mark.read_text()))
                while memory := supervisor.memory_info().rss:
                    peak = max(peak, memory)
                    time.sleep(0.02)
            status = json.loads(scene.run("show", "flood", "--json"))["status"]
            kept = sum(file.stat().st_size for file in (scene.home / "runs").rglob("*"))
            yield f"{megabytes:,} MB: {status}, peak RSS {peak / 1e6:.0f} MB, {kept / 1e6:.0f} MB kept"
