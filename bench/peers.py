"""What Runbell is measured beside. `python -m bench.peers FUNCTION ARGUMENT...` runs one."""

import sqlite3
import subprocess
import sys
import time
from datetime import UTC, datetime
from typing import Any


def job(script: str, slot: str) -> None:
    subprocess.run(["bash", script, slot], check=True)


def floor(database: str, script: str, *slots: str) -> None:
    """The least that a scheduler which remembers its starts can do."""
    db = sqlite3.connect(database, isolation_level=None)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE starts (slot)")
    children = []
    for slot in slots:
        time.sleep(max(int(slot) - time.time(), 0))
        db.execute("INSERT INTO starts VALUES (?)", (slot,))
        children.append(subprocess.Popen(["bash", script, slot]))
    for child in children:
        child.wait()


def _scheduler(database: str, *, paused: bool) -> Any:
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
    from apscheduler.schedulers.background import BackgroundScheduler

    scheduler = BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(f"sqlite:///{database}")},
        job_defaults={"misfire_grace_time": None},
        timezone=UTC,
    )
    scheduler.start(paused=paused)
    return scheduler


def apscheduler(database: str, script: str, *slots: str) -> None:
    scheduler = _scheduler(database, paused=False)
    for slot in slots:
        scheduler.add_job(
            "bench.peers:job", run_date=datetime.fromtimestamp(int(slot), UTC), args=[script, slot]
        )
    time.sleep(3600)


def apscheduler_fill(database: str, count: str) -> None:
    scheduler = _scheduler(database, paused=True)
    for number in range(int(count)):
        scheduler.add_job(
            "bench.peers:job", "cron", hour=number // 60 % 18, minute=number % 60, args=["", ""]
        )


def apscheduler_list(database: str) -> None:
    _scheduler(database, paused=True).print_jobs()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
