"""What every measure needs: a throwaway home, its daemon, and percentiles."""

import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("runbell")
NO_CODEX = "Codex is not installed. Run `scripts/test` once."


def codex_programs() -> dict[str, Path]:
    """The pinned Codex and its Node, by name. Empty if either is missing."""
    codex, node = Path(__file__).parents[1] / "tests/agents/node_modules/.bin/codex", shutil.which("node")
    return {"codex": codex.resolve(), "node": Path(node)} if codex.exists() and node else {}


class Stage:
    def __init__(self, folder: Path) -> None:
        self.folder, self.home = folder, folder / ".runbell"
        (self.home / "tasks").mkdir(parents=True)
        self.env = {"HOME": str(folder), "PATH": os.defpath, "LANG": "C.UTF-8", "TZ": "UTC"}
        self.env["RUNBELL_NO_AUTOSTART"] = "1"

    def save(self, name: str, body: str, **keys: object) -> None:
        lines = "".join(f"{key}: {value}\n" for key, value in ({"engine": "shell"} | keys).items())
        (self.home / "tasks" / f"{name}.md").write_text(f"---\n{lines}---\n{body}\n")

    def put_on_path(self, programs: dict[str, Path]) -> None:
        (links := self.folder / "bin").mkdir()
        for name, program in programs.items():
            (links / name).symlink_to(program)
        self.env["PATH"] = f"{links}:{self.env['PATH']}"

    def fill(self, count: int) -> None:
        """With tasks that are not due for hours, on a thousand or so different schedules."""
        hour = time.gmtime().tm_hour + 3
        for number in range(count):
            schedule = f"daily at {(hour + number // 60 % 18) % 24}:{number % 60:02}"
            self.save(f"task-{number}", "true", schedule=schedule, description="One of many")
        time.sleep(0.1)  # a file that has only just been written is read twice
        self.run("list")

    def run(self, *arguments: str) -> str:
        return subprocess.run(
            [PROGRAM, *arguments], env=self.env, check=True, capture_output=True, text=True
        ).stdout

    @contextmanager
    def daemon(self) -> Iterator[subprocess.Popen[bytes]]:
        with subprocess.Popen(
            [PROGRAM, "serve", "--port", "0"], env=self.env, stderr=subprocess.DEVNULL
        ) as daemon:
            try:
                yield daemon
            finally:
                daemon.terminate()


@contextmanager
def stage() -> Iterator[Stage]:
    with tempfile.TemporaryDirectory(prefix="runbell-bench-", ignore_cleanup_errors=True) as folder:
        yield Stage(Path(folder))


def until(condition: Callable[[], object], seconds: float = 120, pause: float = 0.2) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
    return bool(is_met)


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def median_ms(work: Callable[[], object], times: int = 11) -> float:
    """After one go that is not counted."""
    took = []
    for _ in range(times + 1):
        began = time.perf_counter()
        work()
        took.append(1000 * (time.perf_counter() - began))
    return percentile(took[1:], 50)
