"""A program as it was written for version 0.1, where rows were flat and runs were dictionaries."""

import subprocess
import sys

import pytest

PROGRAM = """
import copy, time
import msgspec
from runbell.app import editing, running, views
from runbell.app.context import App
from runbell.app.feed import Feed
from runbell.base.home import Home
from runbell.store import tasks
from runbell.store.database import transaction

app, now = App(Home()), time.time()
feed = Feed(App(Home()))
(row,) = editing.create(app, "a", {("schedule",): "manual", ("engine",): "shell"}, "true", now)
assert isinstance(row, tasks.TaskRow) and msgspec.structs.asdict(row)["schedule"] == "manual"
copy.copy(row).failures = 9
assert row.failures == 0
with transaction(app.db):
    tasks.save(app.db, msgspec.structs.replace(row, paused=True, failures=2))
assert tasks.get(app.db, "a").failures == 2
run = running.run_now(app, "a", now)
news = dict(feed.news())
print([views.task_list(app, now)[0]["state"], views.run_view(app, run)["status"], news["run"].get("task")])
"""


@pytest.mark.slow
def test_it_gives_what_it_gave(offline_user):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=offline_user.env, capture_output=True, text=True
    )
    assert done.stdout + done.stderr == "['paused', 'pending', 'a']\n"
