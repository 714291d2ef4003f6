"""Ways in which schedulers fail their users: crashes, sleep, and programs that misbehave."""

import json
import os
import shlex
import signal
from datetime import UTC, datetime, timedelta

import pytest

from tests.reliability.faults import ShiftedClock, Tripwires
from tests.reliability.steps import BEFORE_SPAWN
from tests.support import is_alive, wait_for

pytestmark = pytest.mark.slow

HELD = "echo $$ $PPID >> starts; until [ -e go ]; do sleep 0.02; done; echo the answer"
DAY = 86400

# Lines as OpenCode prints them with Runbell's plugin. The real one cannot be made to hang after its answer.
READY = {"type": "runbell.ready", "worktree": "/"}
TOKENS = {"input": 1, "output": 1, "reasoning": 0, "cache": {"read": 0, "write": 0}}
ANSWER = [
    {"type": "step_start"},
    {"type": "text", "part": {"text": "the answer"}},
    {"type": "step_finish", "part": {"reason": "stop", "tokens": TOKENS, "cost": 0}},
]
NO_NETWORK = {"type": "runbell.retry", "attempt": 2, "message": "getaddrinfo EAI_AGAIN"}


def replaying_agent(folder, *records, then=""):
    folder.mkdir(exist_ok=True)
    lines = shlex.join(map(json.dumps, (READY, *records)))
    (folder / "opencode").write_text(f"#!/bin/sh\necho $$ >> starts\nprintf '%s\\n' {lines}\n{then}\n")
    (folder / "opencode").chmod(0o755)
    return folder / "opencode"


def starts(user):
    return (user.project / "starts").read_text().splitlines()


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not is_alive(pid), "a killed process to die")


def test_a_kill_between_claim_and_spawn_is_not_taken_for_a_run(offline_user):
    user = offline_user
    Tripwires(user, [BEFORE_SPAWN]).arm(BEFORE_SPAWN)
    user.save("a", "echo $$ >> starts", schedule="once", cwd=user.project)
    user("serve", expect=-signal.SIGKILL)
    wait_for(lambda: user.json("runs")[0]["status"] == "pending", "the attempt to be given up")
    assert user.json("runs")[0]["started_at"] is None
    assert not (user.project / "starts").exists()
    user("start")
    assert user.finished("a")["status"] == "completed"
    assert (len(starts(user)), len(user.json("runs"))) == (1, 1)


def test_a_restart_loop_runs_a_slot_once(user):
    user.save("a", HELD, schedule="daily", start_now="true", cwd=user.project)
    for number in range(5):
        daemon = user.json("start")["pid"]
        user.appeared("starts")
        user.save(f"proof-{number}", schedule="once")  # that this daemon has looked at what is due
        user.finished(f"proof-{number}")
        kill(daemon)
    (user.project / "go").touch()
    assert user.finished("a")["output"] == "the answer\n"
    assert (len(starts(user)), len(user.json("runs", "a"))) == (1, 1)


def test_when_everything_dies_the_run_is_unknown_and_the_next_slot_fires(user):
    wall = ShiftedClock(user)
    user.save("a", HELD, schedule="daily", start_now="true", cwd=user.project)
    daemon = user.json("start")["pid"]
    script, supervisor = map(int, user.appeared("starts").split())
    for pid in (daemon, supervisor, script):
        kill(pid)
    (user.project / "go").touch()
    wall.shift(DAY)
    user("start")
    wait_for(lambda: user.json("runs")[0]["status"] == "completed", "the next slot")
    assert [run["status"] for run in user.json("runs")] == ["completed", "unknown"]
    assert len(starts(user)) == 2


def test_a_timeout_holds_up_neither_the_next_slot_nor_run_now(clock):
    clock.save_held("a", schedule="@hourly", timeout="1s")
    clock.run_through("09:00")
    clock.save("a", schedule="@hourly")
    clock.run_through("10:00")
    clock.user("run", "a")
    clock.run_through("10:01")
    assert [(run.status, run.reason) for run in clock.runs()] == [("failed", "timeout")] + [
        ("completed", None)
    ] * 2


def test_an_agent_that_answers_and_never_exits_is_ended_and_its_answer_kept(user):
    replaying_agent(user.bin, *ANSWER, then="exec sleep 900")
    user.save("a", engine="opencode", cwd=user.project)
    run = user.json("run", "a", "--wait")
    assert (run["status"], run["output"]) == ("completed", "the answer")
    assert not is_alive(int(user.appeared("starts")))


def test_a_run_waits_for_the_network_to_come_up(clock):
    replaying_agent(clock.user.bin, NO_NETWORK, then="exec sleep 900")
    clock.save("a", engine="opencode", schedule="0 9 * * *", missed="skip", cwd=clock.user.project)
    clock.run_through("09:00", "09:00:29", "09:00:30", "09:01:29", "09:01:30")
    assert (clock.story(), len(starts(clock.user))) == (["09:00 pending: network"], 3)
    replaying_agent(clock.user.bin, *ANSWER)
    clock.run_through("09:03:30")
    assert clock.story() == ["09:00 completed"]


def test_a_network_that_stays_down_is_given_up_on(clock):
    replaying_agent(clock.user.bin, NO_NETWORK, then="exec sleep 900")
    clock.save("a", engine="opencode", schedule="0 9 * * *", cwd=clock.user.project)
    clock.run_through("09:00", "09:05", "09:10", "09:15", "09:20")
    assert (clock.story(), len(starts(clock.user))) == (["09:00 failed: error"], 4)
    assert "could not reach its model" in clock.runs()[0].error


def test_a_network_fault_after_work_began_is_not_retried(clock):
    replaying_agent(clock.user.bin, *ANSWER[:2], NO_NETWORK, then="exit 1")
    clock.save("a", engine="opencode", schedule="0 9 * * *", cwd=clock.user.project)
    clock.run_through("09:00", "09:05")
    assert (clock.story(), len(starts(clock.user))) == (["09:00 failed: error"], 1)


@pytest.mark.parametrize(("asleep", "state"), [(DAY, "active"), (0, "paused")])
def test_sleep_counts_toward_neither_the_timeout_nor_pause_after(user, asleep, state):
    wall = ShiftedClock(user)
    user.save(
        "a",
        f"{HELD}; sleep 0.5; exit 1",
        schedule="weekly",
        start_now="true",
        pause_after=1,
        cwd=user.project,
    )
    user("start")
    user.appeared("starts")
    wall.shift(asleep)
    (user.project / "go").touch()
    assert user.finished("a")["reason"] == "error"
    assert user.json("get", "a")["state"] == state


def test_a_sleeping_daemon_notices_that_the_clock_jumped(user):
    wall = ShiftedClock(user)
    slot = (datetime.now(UTC) + timedelta(days=2)).replace(microsecond=0).isoformat()
    user.save("a", "echo $RUNBELL_DATETIME > ran", schedule=f"at {slot}", cwd=user.project)
    user.save("proof", schedule="once")  # that the daemon has planned its sleep
    user("start")
    user.finished("proof")
    wall.shift(2 * DAY + 2400)
    # Only the file is watched, since a command could wake the daemon.
    assert user.appeared("ran") == slot


def test_after_three_days_asleep_each_task_runs_once_within_the_cap(clock):
    clock.configure("max_concurrent = 2")
    for name in "abcde":
        clock.save_held(name, schedule="@hourly")
    clock.tick("2030-01-10T08:30")
    assert (
        sorted(clock.story(name)[-1] for name in "abcde")
        == ["08:00 pending: busy"] * 3 + ["08:00 running"] * 2
    )
    for name in "abcde":
        (clock.user.project / f"{name}.go").touch()
    clock.run_through(*(f"2030-01-10T08:3{minute}" for minute in range(1, 5)))
    assert [clock.story(name) for name in "abcde"] == [["09:00 skipped: missed x71", "08:00 completed"]] * 5


def test_of_two_copies_of_an_agent_the_first_on_path_runs_unless_another_is_set(user):
    first, second = (
        replaying_agent(user.user_home / name, *ANSWER, then='echo "$0" > chosen') for name in ("new", "old")
    )
    user.env["PATH"] = f"{first.parent}:{second.parent}:{user.bin}"
    user.save("a", engine="opencode", cwd=user.project)
    for expected in (first, second):
        user("run", "a", "--wait")
        assert user.appeared("chosen") == user.json("run", "a", "--dry-run")["command"][0] == str(expected)
        user("config", "set", "engines.opencode.program", second)
