"""Runs the measures that are named, or all of them. docs/reasons/performance.md has the method."""

import os
import platform
import sys

from bench import (
    confinement,
    first_answer,
    footprint,
    history,
    lateness,
    overhead,
    search,
    snapshots,
    watches,
    webhooks,
)

MEASURES = {
    measure.__name__: measure
    for measure in (
        first_answer.quickstart,
        lateness.one_due,
        lateness.burst,
        lateness.writes,
        overhead.guard,
        overhead.codex,
        confinement.confinement,
        footprint.idle,
        watches.watches,
        webhooks.webhooks,
        footprint.restart,
        footprint.listing,
        history.history,
        search.search,
        footprint.flood,
        snapshots.snapshot,
    )
}

if unknown := set(sys.argv[1:]) - set(MEASURES):
    sys.exit(f"There is no measure `{unknown.pop()}`. Choose from {', '.join(MEASURES)}.")
print(f"Python {platform.python_version()}, {os.cpu_count()} processors, load {os.getloadavg()[0]:.1f}")
for name in sys.argv[1:] or MEASURES:
    for line in MEASURES[name]():
        print(line, flush=True)
