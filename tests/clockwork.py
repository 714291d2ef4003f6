"""The scheduler in this process, on a clock that the test moves. Supervisors and scripts are real."""

from datetime import UTC, datetime

from runbell.app.context import App
from runbell.app.runs import results
from runbell.app.runs.runner import LocalRunner
from runbell.app.scheduler.rounds import tick
from runbell.app.tasks import index
from runbell.app.views import task_views
from runbell.base.home import Home
from runbell.store import history
from tests.support import wait_for

MONDAY = "2030-01-07"


def at(text):
    """`09:00` is on a Monday, in UTC."""
    moment = datetime.fromisoformat(text if "-" in text else f"{MONDAY}T{text}")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


class Clockwork:
    def __init__(self, user):
        self.user = user
        self.now = at("08:00")
        self.restart()

    def restart(self, time=None):
        self.now = self.up_since = at(time) if time else self.now
        self.app = App(Home(self.user.home), is_daemon=True)
        self.runner = LocalRunner(self.app.home)

    def configure(self, text):
        self.app.home.config.write_text(text)
        self.app.reload_settings()

    def save(self, name, body="true", **keys):
        path = self.user.save(name, body, **keys)
        index.refresh(self.app, self.now)
        return path

    def save_held(self, name, **keys):
        """A task whose runs last until `release`."""
        gate = self.user.project / f"{name}.go"
        return self.save(name, f'until [ -e "{gate}" ]; do sleep 0.02; done', **keys)

    def release(self, name):
        (self.user.project / f"{name}.go").touch()
        self.settle(name)

    def tick(self, time=None):
        self.now = at(time) if time else self.now
        index.refresh(self.app, self.now)
        wake_at = tick(self.app, self.runner, self.now, up_since=self.up_since)
        # The clock may leap next, and a supervisor that has not started by then would be given up on.
        for run in history.running(self.app.db):
            wait_for((self.app.home.runs / run.folder_name / str(run.attempt) / "started").exists, "a start")
        return wake_at

    def settle(self, name=None):
        def idle():
            results.collect(self.app, self.now, self.runner)
            return not [run for run in history.running(self.app.db) if name in (None, run.task)]

        wait_for(idle, "runs to end")

    def run_through(self, *times):
        for time in times:
            self.tick(time)
            self.settle()

    def runs(self, name=None):
        """Oldest first."""
        return history.recent(self.app.db, name, 1000)[::-1]

    def story(self, name=None):
        """Such as `["09:00 completed", "10:00 skipped: missed x3"]`."""
        return [
            f"{datetime.fromtimestamp(run.scheduled_at, UTC):%H:%M} {run.status}"
            + (f": {run.reason}" if run.reason else "")
            + (f" x{run.count}" if run.count > 1 else "")
            for run in self.runs(name)
        ]

    def task(self, name):
        return next(task for task in task_views.task_list(self.app, self.now) if task["name"] == name)
