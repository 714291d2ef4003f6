"""Tasks fire, writers edit and webhooks queue up while the real daemon and its processes get kill -9."""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import psutil

from runbell.app.runs.runner import marker_of
from runbell.store import history
from runbell.store.database import open_database
from runbell.task.file import parse_task
from tests.reliability.faults import Tripwires
from tests.reliability.judge import Evidence, Row
from tests.reliability.sender import FOLLOWER, HOOKED, Sender
from tests.reliability.steps import STEPS
from tests.reliability.writers import LULL, TASKS
from tests.support import is_alive, wait_for
from tests.user import PROGRAM

# It leaves two processes behind, and fails one time in four.
JOB = """\
echo "start $RUNBELL_TASK $RUNBELL_DATETIME $RUNBELL_RUN_KEY" >> ledger
sleep 900 &
setsid sleep 900 &
answer=$RANDOM-$$ code=$((RANDOM % 4 ? 0 : 3))
printf %s "$answer"
sleep {seconds}
echo "end $RUNBELL_TASK $RUNBELL_DATETIME $code $answer" >> ledger
exit $code"""
_ARMED_AT_ONCE = 3
_TIMEOUT_SECONDS = 120
_STALLED_SECONDS = 3


class Storm:
    def __init__(self, user, seed):
        self._user, self._seed, self._dice = user, seed, random.Random(seed)
        self._tripwires = Tripwires(user, STEPS)
        self._ledger = user.project / "ledger"
        self._lull = self._ledger.with_name(LULL)
        self._daemon = None
        self._random_kills = []
        user.env["RUNBELL_NO_AUTOSTART"] = "1"

    def kills(self):
        """How many at each step, or `ROLE at random`."""
        return Counter(step for step, _ in [*self._tripwires.fired(), *self._random_kills])

    def run(self, *, rounds, kills):
        """Kill at every step `rounds` times, and at random moments until there have been `kills` in all."""
        timetables = self._add_tasks()
        stop = self._user.project / "stop"
        command = [sys.executable, "-m", "tests.reliability.writers", self._ledger, stop, str(self._seed)]
        writers = subprocess.Popen(command, env=self._user.env, cwd=Path(__file__).parents[2])
        sender = Sender(self._user, self._ledger, self._seed)
        sender.start()
        self._rage(rounds, kills)
        stop.touch()
        sender.calm.set()
        calm_since = int(time.time())
        self._drain(calm_since, sender)
        assert writers.wait(_TIMEOUT_SECONDS) == 0, "a writer failed"
        return Evidence(
            ledger=self._ledger.read_text().splitlines(),
            rows=self._rows(TASKS),
            events=self._rows([HOOKED, FOLLOWER])[::-1],
            slots={name: range(first, calm_since + 1, step) for name, (first, step) in timetables.items()},
            variables={path.stem: parse_task(path.read_text(), path, {}).env for path in self._task_files()},
            killed={victim for _, victim in [*self._tripwires.fired(), *self._random_kills]},
            strays=self._strays(),
        )

    def _task_files(self):
        return [self._user.tasks / f"{name}.md" for name in TASKS]

    def _add_tasks(self):
        """By task, its first slot and its interval."""
        (self._user.home / "config.toml").write_text("max_concurrent = 10\nkeep_runs = 1000000\n")
        intervals = {name: self._dice.randint(3, 8) for name in TASKS} | {TASKS[-1]: 1}
        for name, interval in intervals.items():
            self._user.save(
                name,
                # The one that fires every second outlasts its interval, so there are always overlaps.
                JOB.format(seconds=2.5 if interval == 1 else self._dice.choice([0, 0.2, 1])),
                schedule=f"every {interval}s",
                cwd=self._user.project,
                overlap=self._dice.choice(["skip", "wait"]),
                jitter=self._dice.choice([None, None, "2s"]),
                pause_after=0,
            )
        first_slots = {task["name"]: task["next_run"] for task in self._user.json("list")}
        return {
            name: (int(datetime.fromisoformat(first_slots[name]).timestamp()), interval)
            for name, interval in intervals.items()
        }

    def _rage(self, rounds, kills):
        waiting = [step for _ in range(rounds) for step in self._dice.sample(list(STEPS), len(STEPS))]
        planned, random_kills = len(waiting), kills - len(waiting)
        hits, last_hit = 0, time.monotonic()
        while waiting or self._tripwires.armed() or self.kills().total() < kills:
            self._keep_daemon_up()
            armed = self._tripwires.armed()
            if waiting and len(armed) < _ARMED_AT_ONCE and waiting[-1] not in armed:
                self._tripwires.arm(waiting.pop())
            elif armed and all(STEPS[step] for step in armed):
                self._tripwires.arm(STEPS[armed[0]])
            # The random kills are spread over the whole test.
            is_behind = len(self._random_kills) < random_kills * (1 - len(waiting) / planned)
            if is_behind and self._dice.random() < 0.25:
                self._kill_at_random()
            if hits != (hits := planned - len(waiting) + len(self._random_kills)):
                last_hit = time.monotonic()
            # A daemon with no time to spare prepares nothing ahead, and would never come to those steps.
            if time.monotonic() - last_hit > _STALLED_SECONDS and all(map(_needs_no_crowd, armed)):
                self._lull.touch()
            else:
                self._lull.unlink(missing_ok=True)
            assert time.monotonic() - last_hit < _TIMEOUT_SECONDS, f"never reached: {armed}"
            time.sleep(self._dice.uniform(0, 0.1))

    def _keep_daemon_up(self):
        if self._daemon is None or self._daemon.poll() is not None:
            log = self._user.user_home / "daemon-output"
            assert self._daemon is None or self._daemon.returncode == -9, log.read_text()[-2000:]
            with log.open("ab") as output:
                self._daemon = subprocess.Popen(
                    [PROGRAM, "serve"], env=self._user.env, stdout=output, stderr=output
                )

    def _kill_at_random(self):
        if self._dice.random() < 0.05:
            # Only one that has come up: killing it over and over while Python loads would show nothing.
            info = self._user.home / "daemon.json"
            if info.exists() and f'"pid":{self._daemon.pid},' in info.read_text():
                self._daemon.kill()
                self._daemon.wait()
                self._random_kills.append(("daemon at random", None))
        elif supervisors := self._supervisors():
            process, marker = self._dice.choice(supervisors)
            with suppress(psutil.NoSuchProcess):
                process.kill()
                self._random_kills.append(("supervisor at random", marker))

    def _supervisors(self):
        runs, found = f"{self._user.home.resolve()}/runs/", []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                log = os.readlink(f"/proc/{process.pid}/fd/2")
                if os.getsid(process.pid) == process.pid and log.startswith(runs) and "supervisor" in log:
                    found.append((process, os.path.dirname(log).removeprefix(runs)))
        return found

    def _drain(self, calm_since, sender):
        """Nothing but the daemon recovers anything: the history is only read."""

        def every_task_has_run_again():
            self._keep_daemon_up()
            ended = [row for row in self._rows(TASKS) if row.began and row.status != "running"]
            return {row.task for row in ended if row.first > calm_since} == set(TASKS)

        def is_idle(tasks):
            return not [row for row in self._rows(tasks) if row.status in ("pending", "running")]

        wait_for(every_task_has_run_again, "every task to run again", _TIMEOUT_SECONDS)
        sender.join(_TIMEOUT_SECONDS)
        assert not sender.is_alive(), "a webhook was never acknowledged"
        with suppress(AssertionError):  # the judge names what is stuck
            wait_for(lambda: is_idle([HOOKED, FOLLOWER]), "the queues to empty", 5 * _TIMEOUT_SECONDS)
            self._user("pause")
            wait_for(lambda: is_idle(TASKS), "the last runs to end")
        self._daemon.terminate()
        self._daemon.wait()

    def _rows(self, tasks):
        with closing(open_database(self._user.home / "runbell.db")) as db:
            return [
                Row(
                    task=run.task,
                    first=int(run.scheduled_at),
                    last=int(run.last_scheduled_at or run.scheduled_at),
                    count=run.count,
                    status=run.status,
                    marker=marker_of(run),
                    began=run.started_at is not None,
                    output=history.texts(db, run.id).output,
                )
                for run in history.recent(db, None, 10**9)
                if run.task in tasks
            ]

    def _strays(self):
        def find():
            return [
                " ".join(process.info["cmdline"] or ())
                for process in psutil.process_iter(["environ", "cmdline"])
                if (process.info["environ"] or {}).get("HOME") == str(self._user.user_home)
                and is_alive(process.pid)
            ]

        with suppress(AssertionError):  # a supervisor exits a moment after its result
            wait_for(lambda: not find(), "the last supervisors to exit", 20)
        return find()


def _needs_no_crowd(step):
    """The others are reached only by an edit or a webhook."""
    return not any(word in step for word in ("listener", "add_run", "reindex"))
