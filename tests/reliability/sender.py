"""Sends numbered webhooks in bursts, each again and again until it is acknowledged, and writes that down."""

import json
import random
import threading
import time
from contextlib import closing, suppress

import httpx2

from runbell.store import history
from runbell.store.database import open_database
from tests.reliability.writers import LULL

HOOKED, FOLLOWER = "hooked", "follower"
JOB = """\
number=${RUNBELL_INPUT%% *}
echo "took $RUNBELL_TASK $RUNBELL_RUN $number" >> ledger
printf %s "$number"
sleep 0.1"""
_SECRET = "of the crash test"
_LONGEST_BURST = 10


class Sender(threading.Thread):
    def __init__(self, user, ledger, seed):
        super().__init__(daemon=True)
        self._user, self._ledger, self._dice = user, ledger, random.Random(seed)
        self.calm = threading.Event()
        keys = {"schedule": None, "cwd": user.project, "overlap": "queue", "pause_after": 0}
        user.save(HOOKED, JOB, webhook=f"{{secret: {_SECRET}}}", **keys)
        user.save(FOLLOWER, JOB, after=f"{{task: {HOOKED}, on: any}}", **keys)

    def run(self):
        number = 0
        with httpx2.Client(trust_env=False, timeout=30) as client:
            while not self.calm.wait(0.5):
                if self._ledger.with_name(LULL).exists() or self._waiting() > _LONGEST_BURST:
                    continue
                for _ in range(self._dice.randint(1, _LONGEST_BURST)):
                    number += 1
                    while not (run_id := self._send(client, number)):
                        time.sleep(0.1)
                    with self._ledger.open("a") as file:
                        file.write(f"sent {number} {run_id}\n")
                self.calm.wait(self._dice.uniform(0, _LONGEST_BURST))

    def _waiting(self):
        with closing(open_database(self._user.home / "runbell.db")) as db:
            return sum(history.queue_lengths(db).values())

    def _send(self, client, number):
        headers = {"Authorization": f"Bearer {_SECRET}", "X-GitHub-Delivery": str(number)}
        with suppress(httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError):
            url = json.loads((self._user.home / "daemon.json").read_text()).get("hooks_url")
            return url and client.post(
                f"{url}/hooks/{HOOKED}", content=str(number), headers=headers
            ).json().get("run")
        return None
