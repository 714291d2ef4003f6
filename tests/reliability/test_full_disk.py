"""A full disk fails loudly and loses nothing. Mounting a small tmpfs takes root; a size limit does not."""

import errno
import os
import resource
import shutil
import subprocess
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import pairwise

import httpx2
import pytest

from runbell.app.context import App
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.store import database
from tests.support import is_alive, wait_for
from tests.user import PROGRAM

pytestmark = pytest.mark.slow


@pytest.fixture
def small_home(user):
    command = ["mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", user.home]
    if (mounted := subprocess.run(command, capture_output=True, text=True)).returncode:
        pytest.skip(f"No tmpfs can be mounted: {mounted.stderr}")
    try:
        user.tasks.mkdir()
        yield user
    finally:
        user.end_everything()
        subprocess.run(["umount", "--lazy", user.home], check=True)


@contextmanager
def disk_full(user):
    ballast = user.home / "ballast"
    with pytest.raises(OSError, match=rf"\[Errno {errno.ENOSPC}\]"):
        ballast.write_bytes(bytes(8 * 1024**2))
    yield
    ballast.unlink()


CHANGES = [
    ("create", "b", "--every", "1h", "--engine", "shell", "--prompt", "true"),
    ("update", "a", "--prompt", "echo changed"),
    ("config", "set", "max_concurrent", "3"),
    ("env", "set", "B", "2"),
]


def settled(user):
    """With a task, a run, a setting and a variable."""
    user.save("a")
    user("config", "set", "max_concurrent", "2")
    user("env", "set", "A", "1")
    user("run", "a", "--wait")
    return everything(user)


def everything(user):
    files = [*user.tasks.iterdir(), user.home / "config.toml", user.home / "env"]
    return user.json("runs"), {path.name: path.read_text() for path in files}


@pytest.mark.parametrize("daemon_is_up", [True, False])
def test_on_a_full_disk_changes_are_refused_and_what_was_stored_stays(small_home, daemon_is_up):
    user = small_home
    before = settled(user)
    if not daemon_is_up:
        user("stop")
    with disk_full(user):
        for change in CHANGES:
            assert "space" in user(*change, expect=1).stderr
        assert "Only 0 MB is free" in user("doctor", expect=1).stdout
    assert everything(user) == before
    assert "Passed SQLite's integrity check" in user("doctor", expect=None).stdout


@pytest.mark.parametrize("daemon_is_up", [True, False])
def test_on_a_full_disk_health_fails_and_runs_can_be_read_and_forgotten(small_home, daemon_is_up):
    user = small_home
    user.save("a")
    run, url = user.json("run", "a", "--wait")["id"], user.json("status")["url"]

    def health():
        return httpx2.get(f"{url}/healthz", trust_env=False, timeout=60).status_code

    if daemon_is_up:
        assert health() == 200
    else:
        user("stop")
    user.save("b")
    with disk_full(user):
        assert not daemon_is_up or health() == 503
        listed = user("list", "--json")
        assert '"a"' in listed.stdout
        assert '"b"' in listed.stdout or "latest edits and results may be missing" in listed.stderr
        assert "hello" in user("show", run).stdout
        assert user.json("forget", run) == {"forgotten": [run]}
    assert (user.json("runs"), list(user.home.glob("runs/*"))) == ([], [])
    wait_for(lambda: not daemon_is_up or health() == 200, "health to return")


def test_a_migration_without_room_is_refused_before_it_changes_anything(small_home, monkeypatch):
    home = Home(small_home.home)
    App(home).db.close()
    before = home.database.read_bytes()
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, "ALTER TABLE runs ADD COLUMN extra"])
    (ballast := home.root / "ballast").write_bytes(bytes(shutil.disk_usage(home.root).free - 2 * len(before)))
    with pytest.raises(RunbellError, match="needs 1 MB of free space"):
        App(home)
    assert (home.database.read_bytes(), list(home.root.glob("*.bak"))) == (before, [])
    ballast.unlink()
    with closing(App(home).db) as db:
        assert db.execute("SELECT extra FROM runs").fetchall() == []


def test_where_no_file_may_grow_changes_are_refused_and_what_was_stored_stays(user):
    before = settled(user)
    for change in CHANGES:
        done = subprocess.run(
            [PROGRAM, *change],
            env=user.env,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
        )
        assert done.returncode == 1
        assert "File too large" in done.stderr or "free space" in done.stderr
    assert everything(user) == before


def end_on_a_full_disk(user, last_command):
    # The answer is long, so that it does not fit in the room that the run's own scratch files give back.
    job = f"printf %50000s 'the answer'; echo $$ > pid; until [ -e go ]; do sleep 0.02; done; {last_command}"
    user.save("a", job, cwd=user.project)
    user("run", "a")
    script = int(user.appeared("pid"))
    wait_for(lambda: "the answer" in user("logs", "a").stdout, "the answer to be logged")
    with disk_full(user):
        (user.project / "go").touch()
        wait_for(lambda: not is_alive(script), "the script to end")
        assert "Only 0 MB is free" in user("doctor", expect=1).stdout
        assert not list(user.home.glob("runs/*/*/result.json"))
    return user.finished("a")


def test_a_result_is_held_until_there_is_room_for_it(small_home):
    run = end_on_a_full_disk(small_home, "true")
    assert (run["status"], run["output"]) == ("completed", "the answer".rjust(50000))


def test_a_run_whose_log_cannot_be_written_fails_and_says_why(small_home):
    run = end_on_a_full_disk(small_home, "printf %99999s more; sleep 900")
    assert (run["status"], run["output"].split()) == ("failed", ["the", "answer"])
    assert "No space left" in run["error"]


def test_slots_that_fall_due_on_a_full_disk_are_accounted_for(small_home):
    user = small_home
    user.save("a", "echo $RUNBELL_DATETIME >> ledger", schedule="every 1s", pause_after=0, cwd=user.project)
    user("start")
    user.finished("a")
    with disk_full(user):
        wait_for(lambda: "held up" in user("doctor", expect=1).stdout, "the daemon to say so")
    ran = len(user.appeared("ledger").split())
    wait_for(lambda: len(user.appeared("ledger").split()) > ran + 1, "runs to go on")
    user("stop")
    runs, ledger = user.json("runs", "a", "--limit", 1000), user.appeared("ledger").split()
    slots = [datetime.fromisoformat(run["scheduled_at"]).timestamp() for run in reversed(runs)]
    assert [later - slot for slot, later in pairwise(slots)] == [run["count"] for run in runs[:0:-1]]
    assert len(ledger) == len(set(ledger))


def test_a_snapshot_that_does_not_fit_leaves_the_run_alone(small_home):
    user = small_home
    user.git("init", "-q")
    (user.project / "draft").write_bytes(os.urandom(8 * 1024**2))
    user.save("a", "echo done", cwd=user.project)
    run = user.json("run", "a", "--wait")
    assert (run["status"], run["output"].strip(), "no snapshot" in run["notes"][0]) == (
        "completed",
        "done",
        True,
    )
