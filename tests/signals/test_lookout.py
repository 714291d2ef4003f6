"""`watch` in a real daemon."""

import json

import psutil
import pytest

from tests.mcp.client import connected
from tests.support import wait_for, write

pytestmark = pytest.mark.slow
RECORD = 'echo "$RUNBELL_INPUT" >> ran'


def ran(user, *expected):
    file = user.project / "ran"
    wait_for(lambda: file.exists() and len(file.read_text().splitlines()) >= len(expected), "the runs")
    assert file.read_text().splitlines() == list(map(str, expected))


def has_looked(user, name):
    wait_for(lambda: user.json("get", name)["watch_looked_at"], "the baseline")


def daemon(user):
    return psutil.Process(json.loads((user.home / "daemon.json").read_text())["pid"])


def has_ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_files_are_noticed_as_they_land_and_after_a_stop(user):
    (inbox := user.project / "in").mkdir()
    user.save("w", RECORD, schedule=None, cwd=user.project, watch="{files: in/**/*.txt, every: 1d}")
    user("start")
    first = write(inbox / "a.txt", "a")
    ran(user, first)
    second = write(inbox / "new folder/b.txt", "b")  # only an event from the folder can tell of this one
    ran(user, first, second)
    user("stop")
    third = write(inbox / "c.txt", "c")
    user("start")
    ran(user, first, second, third)


def test_a_hung_command_holds_up_nothing_and_ends_with_the_daemon(user):
    lines = write(user.project / "lines", "old\n")
    user.save("hung", schedule=None, cwd=user.project, watch="{command: echo $$ > pid; sleep 600}")
    user.save("w", RECORD, schedule=None, cwd=user.project, watch="{command: cat lines, every: 1s}")
    user("start")
    hung = psutil.Process(int(user.appeared("pid")))
    has_looked(user, "w")
    lines.write_text("old\na\n")
    ran(user, "a")
    assert not has_ended(hung)

    daemon(user).kill()
    wait_for(lambda: has_ended(hung), "the command to end")
    lines.write_text("old\na\nb\n")
    user("start")
    ran(user, "a", "b")


def test_what_a_killed_lookout_left_is_ended_and_none_stays_without_a_watch(user):
    user.save("hung", schedule=None, cwd=user.project, watch="{command: echo $$ > pid; sleep 600; true}")
    user("start")
    hung = psutil.Process(int(user.appeared("pid")))
    hung.parent().kill()
    wait_for(lambda: has_ended(hung), "the command to end")
    wait_for(lambda: int(user.appeared("pid")) != hung.pid, "another look")
    again = psutil.Process(int(user.appeared("pid")))
    lookout = again.parent()
    user("disable", "hung")
    wait_for(lambda: has_ended(again) and has_ended(lookout), "both to end")


def test_a_repositorys_watch_waits_for_approval(user):
    user.git("init", "-q")
    keys = "engine: shell\npermissions: confined\nworktree: true\nwatch: {command: echo yes > looked}"
    write(user.project / ".runbell/tasks/w.md", f"---\n{keys}\n---\ntrue\n")
    user.save("other", schedule=None, watch="{command: 'true'}")
    user("source", "add", user.project, "--name", "app")
    user("start")
    has_looked(user, "other")
    assert not (user.project / "looked").exists()
    assert "`watch` runs without limits, every 5m: echo yes > looked" in " ".join(
        user.approve("app/w").split()
    )
    user.appeared("looked")


def test_an_agents_watch_waits_for_approval(offline_user):
    with connected(offline_user, "--client", "codex") as tools:
        for name, watch in {"lines": {"command": "ls"}, "files": {"files": "in/*"}}.items():
            tools("schedule_create", name=name, prompt="Look.", watch=watch)
    assert {(task["state"], *task["requested"]) for task in offline_user.json("list")} == {
        ("needs_approval", "`watch` is set")
    }
    assert "Whoever can write these files can start it: in/*" in offline_user.approve("files")
