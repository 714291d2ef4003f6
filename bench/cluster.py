"""One coordinator, four workers and Temporal's development server, all on this machine.

    .venv/bin/python bench/cluster.py [--runs 1000] [--samples 60] [--held 100]

Every run is a script that notes when and where it began. Prints JSON, and exits 1 if a run was lost or
doubled, or if the added start delay is 0.5 s or more at the median.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.cluster.site import Site
from tests.support import wait_for

WORKERS = 4
SCRIPT = 'echo "$RUNBELL_TASK $(date +%s.%N)" >> "$HOME/starts"; echo "$RUNBELL_TASK"'
SAMPLE_GAP_SECONDS = 1.5
HOLD_SECONDS = 40


def schedule(site, names, *, gap=0.0, script=SCRIPT):
    """Returns when each is due. A task whose name starts with `local` stays on the coordinator."""
    first = int(time.time() + 5 + len(names) / 50)
    due = {name: first + int(number * gap) for number, name in enumerate(names)}
    for name, moment in due.items():
        worker = None if name.startswith("local") else "pool"
        site.owner.save(
            name, script, schedule=f"at {datetime.fromtimestamp(moment, UTC).isoformat()}", worker=worker
        )
    time.sleep(max(0, first - time.time() - 1))
    return due


def starts(site, prefix):
    """The task, the time and the machine of each, from the scripts' own notes."""
    files = (machine.user_home / "starts" for machine in (site.owner, *site.workers))
    lines = (
        (line.split(), file) for file in files if file.exists() for line in file.read_text().splitlines()
    )
    return [(name, float(at), file.parents[1].name) for (name, at), file in lines if name.startswith(prefix)]


def wait_for_ends(site, prefix, count):
    query = "SELECT count(*) FROM runs WHERE task LIKE ? AND finished_at NOT NULL"
    wait_for(lambda: site.query(query, f"{prefix}%")[0] >= count, f"{count} runs to end", 120 + 5 * count)


def processes(site):
    daemon = psutil.Process(json.loads((site.owner.home / "daemon.json").read_text())["pid"])
    (bridge,) = (each for each in daemon.children() if "runbell.app.bridge" in each.cmdline())
    others = {"server": site.server.process.pid, "one_worker": site.workers[0].process.pid}
    return {"daemon": daemon, "bridge": bridge} | {name: psutil.Process(pid) for name, pid in others.items()}


@contextmanager
def metered(site, figures, unit, scale):
    """Adds the CPU time that the block cost each process, without its children, and the machine's load."""
    watched = processes(site)
    before = {name: sum(each.cpu_times()[:2]) for name, each in watched.items()}
    began, load = time.time(), os.getloadavg()[0]
    yield
    figures["seconds"] = round(time.time() - began, 1)
    figures[unit] = {
        name: round((sum(each.cpu_times()[:2]) - before[name]) * scale, 1) for name, each in watched.items()
    }
    figures["rss_mb"] = {name: round(each.memory_info().rss / 1e6) for name, each in watched.items()}
    figures["load_before_and_after"] = [round(load, 1), round(os.getloadavg()[0], 1)]


def with_free_slots(site, samples):
    """Local and remote runs in turn, so that both meet the same load."""
    figures = {"samples": samples}
    names = [f"{place}-{number}" for number in range(samples) for place in ("local", "remote")]
    due = schedule(site, names, gap=SAMPLE_GAP_SECONDS)
    with metered(site, figures, "cpu_ms_per_remote_run", 1000 / samples):
        wait_for_ends(site, "remote", samples)
    for place in ("local", "remote"):
        delays = [at - due[name] for name, at, _ in starts(site, place)]
        figures[f"{place}_delay_p50_s"] = round(statistics.median(delays), 3)
        figures[f"{place}_delay_p90_s"] = round(statistics.quantiles(delays, n=10)[-1], 3)
    figures["added_delay_p50_s"] = round(figures["remote_delay_p50_s"] - figures["local_delay_p50_s"], 3)
    return figures


def all_at_once(site, runs):
    figures = {"runs": runs}
    due = schedule(site, [f"burst-{number}" for number in range(runs)])
    with metered(site, figures, "cpu_ms_per_run", 1000 / runs):
        wait_for_ends(site, "burst", runs)
    begun = starts(site, "burst")
    counts = Counter(name for name, _, _ in begun)
    (right,) = site.query(
        "SELECT count(*) FROM runs JOIN run_texts ON run_id = id "
        "WHERE task LIKE 'burst%' AND status = 'completed' AND output = task || char(10)"
    )
    return figures | {
        "lost": len(due.keys() - counts.keys()),
        "doubled": sum(count > 1 for count in counts.values()),
        "completed_with_own_answer": right,
        "by_worker": Counter(machine for _, _, machine in begun),
    }


def in_flight(site, held):
    """What it costs to follow runs that print a line every 10 seconds."""
    figures = {"runs": held}
    script = f"{SCRIPT}; while :; do sleep 10; echo more; done"
    schedule(site, [f"held-{number}" for number in range(held)], script=script)
    wait_for(lambda: len(starts(site, "held")) == held, "all to be going", 120 + 5 * held)
    with metered(site, figures, "cpu_percent_of_a_core", 100 / HOLD_SECONDS):
        time.sleep(HOLD_SECONDS)
    return figures


def set_slots(site, slots):
    for worker in site.workers:
        worker.kill()
        worker.flags.append(f"--slots={slots}")
        worker.start()

    def offered():
        return [each["slots"] for each in site.owner.json("status")["workers"] if each["online"]]

    wait_for(lambda: offered() == [slots] * WORKERS, "the workers", 120)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=1000, help="due at one moment")
    parser.add_argument("--samples", type=int, default=60, help="of the start delay, local and remote each")
    parser.add_argument("--held", type=int, default=100, help="in flight together")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="runbell-bench-") as folder, closing(Site(Path(folder))) as site:
        site.server.start()
        for number in range(WORKERS):
            site.add_worker(f"worker-{number}", start=False)
        for machine in (site.owner, *site.workers):
            machine.install("date")
        site.owner("start")
        set_slots(site, 4)
        free, burst = with_free_slots(site, asked.samples), all_at_once(site, asked.runs)
        set_slots(site, asked.held // WORKERS + 1)
        figures = {"free_slots": free, "all_at_once": burst, "in_flight": in_flight(site, asked.held)}
    print(json.dumps({"cores": os.cpu_count(), "workers": WORKERS} | figures, indent=2))
    is_whole = not burst["lost"] and not burst["doubled"] and burst["completed_with_own_answer"] == asked.runs
    return 0 if is_whole and free["added_delay_p50_s"] < 0.5 else 1


if __name__ == "__main__":
    sys.exit(main())
