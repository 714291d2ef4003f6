"""Processes that edit tasks through `app.editing`, as `runbell update` does, and write down each edit.

Usage: python -m tests.reliability.writers LEDGER STOP_FILE SEED
"""

import multiprocessing
import random
import sys
import time
from pathlib import Path

from runbell.app.context import App
from runbell.app.edits import task_edits
from runbell.app.tasks import index
from runbell.base.errors import VersionConflict
from runbell.base.home import Home

WRITERS = 20
CONTENDERS = 6
TASKS = [f"task-{number:02}" for number in range(20)]
CONTESTED = TASKS[0]
LULL = "lull"  # while this file is beside the ledger, nobody edits or sends
_LONGEST_REST_SECONDS = 6


def count_up(app, name, key, *, guarded):
    """Add one to a variable of the task's `env`. An edit that is lost shows as a number given twice."""
    row = index.find_row(app, name, time.time())
    number = int(row.task.env.get(key, 0)) + 1
    if guarded:
        time.sleep(0.5)  # long enough for a rival to get in between
    version = row.parsed.version if guarded else None
    try:
        task_edits.update(app, name, {("env", key): str(number)}, None, time.time(), if_version=version)
    except VersionConflict:
        return f"refused {name} {key} {number}"
    return f"edit {name} {key} {number}"


def keep_editing(writer, ledger, stop, seed):
    app, dice = App(Home()), random.Random(f"{seed} {writer}")
    while not stop.exists():
        if ledger.with_name(LULL).exists():
            time.sleep(dice.uniform(0, 1))
            continue
        if writer < CONTENDERS:
            line = count_up(app, CONTESTED, "SHARED", guarded=True)
        else:
            line = count_up(app, dice.choice(TASKS), f"WRITER_{writer}", guarded=False)
        with ledger.open("a") as file:
            file.write(line + "\n")
        time.sleep(dice.uniform(0, _LONGEST_REST_SECONDS))


def main(ledger, stop, seed):
    fork = multiprocessing.get_context("fork")
    writers = [
        fork.Process(target=keep_editing, args=(writer, Path(ledger), Path(stop), seed))
        for writer in range(WRITERS)
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    sys.exit(any(writer.exitcode for writer in writers))


if __name__ == "__main__":
    main(*sys.argv[1:])
