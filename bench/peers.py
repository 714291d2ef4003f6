"""What Runbell is measured beside. `python -m bench.peers FUNCTION ARGUMENT...` runs one."""

import sqlite3
import subprocess
import sys
import time
from datetime import UTC, datetime
from queue import SimpleQueue
from threading import Thread


def _start(folder: str, slot: str) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    child = subprocess.Popen(["bash", f"{folder}/script", slot], stdin=pipe, stdout=pipe)
    assert child.stdin
    with child.stdin:
        child.stdin.write(b"Do the job.")
    return child


def _answer(child: subprocess.Popen[bytes]) -> bytes:
    assert child.stdout
    with child:
        return child.stdout.read()


def _note_result(folder: str, slot: str) -> None:
    with open(f"{folder}/recorded", "a") as file:
        file.write(f"{slot} {time.time()}\n")


def job(folder: str, slot: str) -> None:
    """APScheduler stores no result, so it has one as soon as the job has ended."""
    _answer(_start(folder, slot))
    _note_result(folder, slot)


def floor(folder: str, *slots: str) -> None:
    """The least that a scheduler which remembers its starts and results can do."""
    db = _synced(folder)
    db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE starts (slot); CREATE TABLE results (answer)")
    started: SimpleQueue[tuple[str, subprocess.Popen[bytes]]] = SimpleQueue()

    def record() -> None:
        own = _synced(folder)
        while True:
            slot, child = started.get()
            own.execute("INSERT INTO results VALUES (?)", (_answer(child),))
            _note_result(folder, slot)

    Thread(target=record).start()
    for slot in slots:
        time.sleep(max(int(slot) - time.time(), 0))
        db.execute("INSERT INTO starts VALUES (?)", (slot,))
        started.put((slot, _start(folder, slot)))


def _synced(folder: str) -> sqlite3.Connection:
    db = sqlite3.connect(f"{folder}/db", isolation_level=None)
    db.execute("PRAGMA synchronous = FULL")
    return db


def apscheduler(folder: str, *slots: str) -> None:
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
    from apscheduler.schedulers.background import BackgroundScheduler

    scheduler = BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(f"sqlite:///{folder}/db")},
        executors={"default": {"type": "threadpool", "max_workers": len(slots)}},
        job_defaults={"misfire_grace_time": None},
        timezone=UTC,
    )
    scheduler.start()
    for slot in slots:
        scheduler.add_job(
            "bench.peers:job", run_date=datetime.fromtimestamp(int(slot), UTC), args=[folder, slot]
        )
    time.sleep(3600)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
