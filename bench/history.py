"""Reading, with 1,000 tasks and a long history."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

import httpx2

from bench.stage import Stage, median_ms, stage, until

_TASKS = 1000
_COMMANDS = (("runs",), ("runs", "task-7"))
_PAGES = (
    "/",
    "/outlook",
    "/tasks",
    "/tasks/task-7",
    "/new",
    "/runs",
    "/runs?task=task-7",
    "/runs?status=blocked",
    "/runs/1",
)


def history() -> Iterator[str]:
    with stage() as scene:
        scene.fill(_TASKS)
        with scene.daemon():
            until((scene.home / "daemon.json").exists)
            scene.run("run", "task-0", "--wait")
            with httpx2.Client(trust_env=False, follow_redirects=True, timeout=60) as browser:
                root = str(browser.get(json.loads(scene.run("ui", "--json"))["url"]).url).rstrip("/")

                def fetch(path: str) -> None:
                    browser.get(root + path).raise_for_status()

                for size in (100_000, 1_000_000):
                    grow(scene, size)
                    took = {" ".join(each): median_ms(partial(scene.run, *each)) for each in _COMMANDS}
                    took |= {path: median_ms(partial(fetch, path)) for path in _PAGES}
                    yield f"{size:,} runs: " + ", ".join(f"`{name}` {ms:.0f} ms" for name, ms in took.items())


def grow(scene: Stage, size: int) -> None:
    """Unread copies of the one real run, spread over the tasks and a year. One in twenty failed."""
    with closing(sqlite3.connect(scene.home / "runbell.db", timeout=60)) as db, db:
        moment = f"{time.time() - 365 * 86400} + n * 30"
        columns = {name: name for _, name, *_ in db.execute("PRAGMA table_info(runs)")} | {
            "id": "n",
            "task": f"'task-' || (n % {_TASKS})",
            "trigger": "'schedule'",
            "status": "iif(n % 20, 'completed', 'failed')",
            **dict.fromkeys(("scheduled_at", "started_at", "finished_at"), moment),
        }
        db.execute(
            "WITH RECURSIVE numbers (n) AS "
            "(SELECT max(id) + 1 FROM runs UNION ALL SELECT n + 1 FROM numbers WHERE n < ?) "
            f"INSERT INTO runs ({', '.join(columns)}) "
            f"SELECT {', '.join(columns.values())} FROM numbers, runs WHERE id = 1",
            (size,),
        )
