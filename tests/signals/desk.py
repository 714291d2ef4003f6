"""The computer's side of a phone: scheduler and notifier in this process, and the listener beside it."""

import subprocess
import time
from contextlib import contextmanager

from runbell.app.requests import phone_answers, phone_links, run_control
from runbell.app.runs import outbox, phone_receipts
from runbell.base.processes import own_command
from tests.support import wait_for


class Desk:
    def __init__(self, clock):
        self.clock, self.app = clock, clock.app
        clock.now = time.time()

    def link(self, phone):
        phone_links.link(self.app, phone.address, print)

    def run(self, script="false", name="job", **keys):
        self.clock.save(name, script, **keys)
        run_control.run_now(self.app, name, self.clock.now)
        self.work()

    def work(self):
        clock = self.clock
        while phone_answers.act_on_next(self.app, clock.now):
            pass
        clock.run_through(None)
        phone_receipts.post_outcomes(self.app, clock.now)
        while outbox.deliver_due(self.app, clock.now):
            pass

    @contextmanager
    def listening(self):
        command = own_command("runbell.daemon.phone_listener", str(self.app.home.root))
        with subprocess.Popen(command, stdin=subprocess.PIPE):
            yield

    def hear(self, count=1):
        """Wakes up, fetches that many new answers, and acts on them."""
        with self.listening():
            self.wait_for_answers(count)
        self.work()

    def wait_for_answers(self, count):
        query = "SELECT count(*) FROM answers WHERE NOT is_settled"
        wait_for(lambda: self.app.db.execute(query).fetchone()[0] >= count, "answers")
