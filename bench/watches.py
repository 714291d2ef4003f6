"""What watching costs while nothing happens."""

import time
from collections.abc import Iterator

import psutil

from bench.stage import stage, until

_WATCHES, _FILES = 100, 20
_MINUTES = 5  # so that it takes in one scan of every folder


def watches() -> Iterator[str]:
    """The same tasks without and with `watch`, side by side."""
    with stage() as plain, stage() as watching:
        for number in range(_WATCHES):
            (folder := watching.folder / f"inbox-{number}").mkdir()
            for each in range(_FILES):
                (folder / f"{each}.txt").touch()
            plain.save(f"task-{number}", "true", schedule="manual")
            watching.save(f"task-{number}", f"touch {folder}/ran", watch=f"{{files: {folder}/*.txt}}")
        with plain.daemon() as first, watching.daemon() as second:
            time.sleep(20)
            trees = [[root := psutil.Process(each.pid), *root.children()] for each in (first, second)]
            before = list(map(_cpu_ms, trees))
            time.sleep(60 * _MINUTES)
            for label, tree, began in zip(("no watch", "each watching a folder"), trees, before, strict=True):
                used = (_cpu_ms(tree) - began) / _MINUTES
                memory = sum(each.memory_full_info().pss for each in tree) / 1e6
                yield f"Idle, {_WATCHES} tasks, {label}: {memory:.1f} MB PSS, {used:.0f} ms of CPU a minute"
            (folder / "new.txt").touch()
            landed = time.monotonic()
            assert until((folder / "ran").exists, pause=0.05), "the watches were not working"
            yield f"From a file's landing to its run: {time.monotonic() - landed:.1f} s"


def _cpu_ms(tree: list[psutil.Process]) -> float:
    """With threads that have ended, which the scheduler's finer counters leave out."""
    return 1000 * sum(sum(each.cpu_times()[:2]) for each in tree)
