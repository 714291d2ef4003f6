"""The quickstart's task: scheduled a moment ahead, and gone afterwards."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from runbell.app.context import App
from runbell.app.edits import task_edits
from runbell.app.requests import run_control
from runbell.app.runs import progress
from runbell.base.clock import awake_seconds, iso
from runbell.base.errors import NotFound, RunbellError
from runbell.store import history
from runbell.store.history import Run
from runbell.task.engines import SCRIPTS

LEAD_SECONDS = 1
_TIMEOUT_SECONDS = 30

_PROMPT = """Summarize this directory for someone new to it, in at most eight lines: what it is, how it is
laid out and, if it is a git repository, what changed lately. Read only a few files, and change nothing."""

_SCRIPT = """echo "This is a plain shell job, not an agent."
count=0
for name in * .[!.]* ..?*; do if [ -e "$name" ] || [ -L "$name" ]; then count=$((count + 1)); fi; done
echo "$PWD holds $count entries."
git log -3 --format='Recent commit: %h %s' 2>/dev/null || true"""


@contextmanager
def scheduled_trial(app: App, engine: str, cwd: Path) -> Iterator[Run]:
    """Yields the run once its slot has come and the daemon has claimed it."""
    names = ("quickstart" if number == 1 else f"quickstart-{number}" for number in count(1))
    name = next(name for name in names if not os.path.lexists(app.home.tasks / f"{name}.md"))
    earlier, now = history.latest(app.db, name), time.time()
    slot = math.floor(now) + LEAD_SECONDS
    keys = {
        "schedule": f"at {iso(slot, app.settings.zone)}",
        "engine": engine,
        "cwd": str(cwd),
        "permissions": "full" if engine in SCRIPTS else "read_only",
        "timeout": "5m",
        "idle_timeout": "1m",
        # These two leave nothing behind even if this process is killed.
        "when_done": "delete",
        "missed": "skip",
    }
    unhindered = {"enabled": "true", "jitter": "0", "window": "00:00-24:00", "start_now": "false"}
    keys |= {key: value for key, value in unhindered.items() if key in app.settings.defaults}
    prompt = _SCRIPT if engine in SCRIPTS else _PROMPT
    task_edits.create(app, name, {(key,): value for key, value in keys.items()}, prompt, now)
    deadline = awake_seconds() + _TIMEOUT_SECONDS
    try:
        while (run := history.latest(app.db, name)) == earlier or not run or time.time() < slot:
            if awake_seconds() > deadline:
                raise RunbellError(f"The daemon did not start the task. See {app.home.daemon_log}.")
            time.sleep(0.05)
        yield run
    finally:
        if (going := history.unfinished_of(app.db, name)) and run_control.cancel(app, going.id, time.time()):
            progress.wait_for_end(app, going)
        with suppress(NotFound):
            task_edits.delete(app, name, time.time())
