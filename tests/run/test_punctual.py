"""A slot's work done ahead of it, on the real clock, with real forks."""

import sys
import time
from contextlib import closing
from datetime import UTC, datetime

import psutil
import pytest
from click.testing import CliRunner

from runbell.app.runs.runner import LocalRunner, attempt_folder
from runbell.app.scheduler import early_starts
from runbell.app.tasks import index
from runbell.base.vocabulary import Trigger
from runbell.cli.main import runbell
from runbell.store import global_pause, history, runs, task_rows
from runbell.store.database import open_database, transaction
from tests.support import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")]


@pytest.fixture
def slot(clock, monkeypatch):
    """Of the task `job`. The lead is long enough for its supervisor to reach the gate on a busy machine."""
    monkeypatch.setattr(early_starts, "_LEAD_SECONDS", (60, 0))
    monkeypatch.setattr(early_starts, "_WARM_SECONDS", 60)
    clock.now, clock.runner = time.time(), LocalRunner(clock.app.home, forks=True)
    slot = int(clock.now) + 4
    moment = datetime.fromtimestamp(slot, UTC).isoformat()
    path = clock.save("job", "echo $EPOCHREALTIME >> began", schedule=f"at {moment}", cwd=clock.user.project)
    wait_for(lambda: time.time() - path.stat().st_ctime > 0.1, "the file to settle")
    clock.tick()
    yield slot
    clock.runner.forks.close()


def meet(clock, slot):
    early_starts.meet_next_slot(clock.app, clock.runner, slot, up_since=clock.now)
    clock.now = time.time()


def meanwhile(monkeypatch, event):
    dispatch = early_starts.dispatch
    monkeypatch.setattr(
        early_starts, "dispatch", lambda *given, **named: (dispatch(*given, **named), event())
    )


def test_a_prepared_run_starts_once_and_not_before_its_slot(clock, slot, monkeypatch):
    seen = []
    meanwhile(monkeypatch, lambda: seen.append(list(clock.app.home.runs.glob("*/1/started"))))
    meet(clock, slot)
    clock.run_through(None)

    (run,) = clock.runs()
    (began,) = (clock.user.project / "began").read_text().split()
    assert (seen, run.status, run.attempt) == ([[]], "completed", 1)
    assert min(float(began), run.started_at) >= slot


@pytest.mark.parametrize("edited", ["tasks/job.md", "config.toml"])
def test_an_edit_in_the_last_moment_calls_the_run_off(clock, slot, monkeypatch, edited):
    def switch_off():
        wait_for(lambda: list(clock.app.home.runs.glob("*/1/scratch")), "the supervisor to prepare")
        path = clock.user.home / edited
        is_task = path.suffix == ".md"
        path.write_text(
            path.read_text().replace("---", "---\nenabled: no", 1) if is_task else "defaults.enabled = false"
        )

    meanwhile(monkeypatch, switch_off)
    meet(clock, slot)

    assert (history.running(clock.app.db), clock.runs()) == ([], [])
    wait_for(lambda: not list(clock.app.home.runs.glob("*/1/scratch")), "the supervisor to leave")
    assert not [*clock.app.home.runs.glob("*/1/started"), *clock.user.project.glob("began")]


def test_others_can_write_meanwhile_and_a_slot_that_is_called_off_is_still_owed(clock, slot, monkeypatch):
    def pause():
        other = open_database(clock.app.home.database)
        other.execute("PRAGMA busy_timeout = 0")
        with closing(other), transaction(other):
            assert [run.task for run in history.running(other)] == ["job"]
            global_pause.put(other, global_pause.Pause(time.time()))

    meanwhile(monkeypatch, pause)
    meet(clock, slot)
    row = task_rows.get(clock.app.db, "job")
    assert (clock.runs(), row.next_slot, row.progress.runs_started) == ([], slot, 0)

    global_pause.put(clock.app.db, None)
    clock.now = slot
    clock.run_through(None)
    assert [run.status for run in clock.runs()] == ["completed"]
    assert len((clock.user.project / "began").read_text().split()) == 1


def test_a_schedule_that_a_command_changes_meanwhile_is_the_one_that_holds(clock, slot, monkeypatch):
    def put_off():
        clock.save("job", "true", schedule="at 2099-01-01T00:00:00Z")
        index.refresh(clock.app, time.time())

    meanwhile(monkeypatch, put_off)
    meet(clock, slot)
    assert (clock.runs(), task_rows.get(clock.app.db, "job").next_slot) == ([], 4070908800)


def test_an_edit_just_after_the_slot_does_not_lose_a_run_that_was_late(clock, slot, monkeypatch):
    def reword():
        wait_for(lambda: time.time() > slot + 0.1, "the slot to pass")
        clock.now = time.time()
        clock.save("job", "echo reworded", schedule="at 2099-01-01T00:00:00Z")

    meanwhile(monkeypatch, reword)
    meet(clock, slot)
    clock.run_through(None)
    assert [(run.status, run.scheduled_at) for run in clock.runs()] == [("completed", slot)]


def test_a_daemon_that_ends_while_it_prepares_leaves_one_run_for_the_slot(clock, slot, monkeypatch):
    meanwhile(monkeypatch, sys.exit)
    with pytest.raises(SystemExit):
        meet(clock, slot)
    clock.now = slot - 1
    clock.tick()
    assert [run.status for run in clock.runs()] == ["pending"]

    clock.now = slot
    clock.run_through(None)
    assert [(run.status, run.attempt) for run in clock.runs()] == [("completed", 2)]
    assert len((clock.user.project / "began").read_text().split()) == 1


@pytest.mark.parametrize("command", [["pause"], ["delete", "job"]])
@pytest.mark.parametrize("has_started", [False, True])
def test_a_run_that_is_only_prepared_is_not_said_to_go_on(clock, monkeypatch, command, has_started):
    clock.now = time.time()
    clock.save("job", schedule="at 2099-01-01T00:00:00Z")
    monkeypatch.setattr(clock.runner, "start", lambda *_: None)
    monkeypatch.setattr(LocalRunner, "poll", lambda *_: "running")
    early_starts.claim_due(clock.app, 4070908800)
    early_starts.dispatch(clock.app, clock.runner, 4070908800, up_since=clock.now)
    (run,) = history.running(clock.app.db)
    if has_started:
        attempt_folder(clock.app.home, run).started.touch()

    done = CliRunner().invoke(runbell, ["--home", str(clock.app.home.root), *command])
    assert (done.exit_code, f"Run {run.id} " in done.output) == (0, has_started)


def test_a_task_with_a_run_under_way_is_not_judged_before_its_slot(clock, slot):
    runs.add_pending(clock.app.db, "job", trigger=Trigger.MANUAL, scheduled_at=clock.now, not_before=slot)
    meet(clock, slot)
    assert (len(clock.runs()), task_rows.get(clock.app.db, "job").next_slot) == (1, slot)


def test_a_daemon_whose_fork_server_was_killed_goes_on(user):
    user.save("job", "echo done")
    user("run", "job", "--wait")
    daemon = psutil.Process(user.json("status")["pid"])
    (server,) = (child for child in daemon.children() if "runbell.run.forking" in child.cmdline())
    server.kill()
    assert user.json("run", "job", "--wait")["output"] == "done\n"
