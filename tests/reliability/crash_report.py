"""The long crash test, as `scripts/crash-test` runs it."""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.reliability.judge import KINDS, judge
from tests.reliability.steps import STEPS
from tests.reliability.storm import Storm
from tests.user import User


def figures(evidence, kills, faults):
    began = [row for row in evidence.rows if row.began]
    by_status = Counter()
    for row in evidence.rows:
        by_status[row.status if row.began else f"{row.status} without a start"] += row.count
    yield "kills", kills.total()
    for role in ("daemon", "supervisor"):
        yield f"  {role} at a step", sum(kills[step] for step in STEPS if step.startswith(role))
        yield f"  {role} at random", kills[f"{role} at random"]
    yield "  webhook listener at a step", sum(kills[step] for step in STEPS if step.startswith("listener"))
    yield f"  fewest at one of the {len(STEPS)} steps", min(kills[step] for step in STEPS)
    yield "slots", by_status.total()
    yield from ((f"  {status}", count) for status, count in by_status.most_common())
    yield "starts in the ledger", len(evidence.entries("start"))
    yield "runs whose supervisor lived", sum(row.marker not in evidence.killed for row in began)
    yield "runs that needed another attempt", sum(not row.marker.endswith("/1") for row in began)
    yield "webhooks acknowledged", len(evidence.entries("sent"))
    yield "runs of those and of their follower", len(evidence.events)
    yield from (
        (f"  {status}", count)
        for status, count in Counter(row.status for row in evidence.events).most_common()
    )
    yield "edits accepted", len(evidence.entries("edit"))
    yield "edits refused as stale", len(evidence.entries("refused"))
    yield from ((kind, sum(found == kind for found, _ in faults)) for kind in KINDS)


def main():
    parser = argparse.ArgumentParser(prog="scripts/crash-test")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1, help="fixes the tasks and the order of the steps")
    options = parser.parse_args()
    folder, began = Path(tempfile.mkdtemp(prefix="runbell-crash-")), time.monotonic()
    print(f"Working in {folder}, which is kept if the test fails.", flush=True)
    user = User(folder)
    storm = Storm(user, options.seed)
    try:
        evidence = storm.run(rounds=max(1, options.kills // 2 // len(STEPS)), kills=options.kills)
    finally:
        user.end_everything()
    faults = judge(evidence)
    for label, figure in figures(evidence, storm.kills(), faults):
        print(f"{label:36}{figure:>7,}")
    print(f"Seed {options.seed}, {time.monotonic() - began:.0f} s.")
    if faults:
        sys.exit("\n".join(f"{kind}: {particulars}" for kind, particulars in faults))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
