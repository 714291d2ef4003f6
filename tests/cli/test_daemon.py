"""The real daemon, on the real clock."""

import os
import shutil
import signal
import subprocess
from datetime import datetime

import pytest

from tests.support import is_alive, wait_for
from tests.user import PROGRAM, task_text

pytestmark = pytest.mark.slow

HELD = "echo $PPID > supervisor; echo $$ >> starts; until [ -e go ]; do sleep 0.02; done; echo the answer"


def start_held(user):
    user.save("a", HELD, cwd=user.project)
    user("run", "a")
    return int(user.appeared("starts")), int(user.appeared("supervisor"))


def test_a_file_saved_under_a_running_daemon_runs_at_its_slot(user):
    user("start")
    user.save("a", "echo $RUNBELL_DATETIME > ran", schedule="every 1s", max_runs=1, cwd=user.project)
    slot = user.appeared("ran")
    run = user.finished("a")
    assert (run["status"], run["trigger"], run["scheduled_at"]) == ("completed", "schedule", slot)
    assert datetime.fromisoformat(run["started_at"]) >= datetime.fromisoformat(slot)


def test_changes_behind_links_are_noticed(user, tmp_path):
    user.tasks.rmdir()
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
    user.tasks.symlink_to(tmp_path / "old")
    user("start")
    target = tmp_path / "elsewhere.md"
    target.write_text(task_text("echo 1 > first", schedule="once", cwd=user.project))
    (tmp_path / "new" / "a.md").symlink_to(target)
    user.tasks.unlink()
    user.tasks.symlink_to(tmp_path / "new")
    assert user.appeared("first") == "1"
    target.write_text(task_text("echo 2 > second", schedule="every 1s", cwd=user.project))
    assert user.appeared("second") == "2"


def test_there_is_one_daemon_however_many_start_it(user):
    starts = [
        subprocess.Popen([PROGRAM, "start"], env=user.env, stdout=subprocess.PIPE, text=True)
        for _ in range(3)
    ]
    said = [start.communicate()[0] for start in starts]
    pid = user.json("status")["pid"]
    assert all(f"(pid {pid})" in line for line in said)
    assert "already running" in user("serve", expect=1).stderr
    user("stop")
    assert user.json("status")["running"] is False


def test_a_run_outlives_stop_and_is_read_without_a_daemon(user):
    start_held(user)
    assert "Run 1 of a is still going" in user("stop").stdout
    (user.project / "go").touch()
    assert user.finished("a")["output"] == "the answer\n"
    assert user.json("status")["running"] is False


def test_a_run_outlives_a_killed_daemon_and_is_not_started_again(user):
    script, _ = start_held(user)
    for _ in range(2):
        daemon = user.json("status")["pid"]
        os.kill(daemon, signal.SIGKILL)
        wait_for(lambda: not is_alive(daemon), "the daemon to die")  # noqa: B023
        user("start")
    (user.project / "go").touch()
    assert user.finished("a")["status"] == "completed"
    assert user.appeared("starts") == str(script)


def test_a_killed_supervisor_gives_unknown_and_leaves_no_process(user):
    script, supervisor = start_held(user)
    os.kill(supervisor, signal.SIGKILL)
    assert user.finished("a")["status"] == "unknown"
    assert not is_alive(script)
    (user.project / "go").touch()
    assert user.json("run", "a", "--wait")["status"] == "completed"


def test_cancel_ends_the_run_before_it_returns(user):
    script, _ = start_held(user)
    assert user.json("cancel", "a")["status"] == "cancelled"
    assert not is_alive(script)
    assert "already ended" in user("cancel", "a", expect=1).stderr


def test_the_emergency_stop(user):
    script, _ = start_held(user)
    user.save("b", schedule="@hourly")
    user("pause", "--until", "3d", "--cancel-running")
    assert not is_alive(script)
    user("stop")
    user("start")
    assert user.json("status")["paused"] is True
    assert "Everything is paused until" in user("list").stderr
    assert user.json("resume")["paused"] is False


def test_logs_follow_a_run_to_its_end(user):
    user.save("a", "echo first; until [ -e go ]; do sleep 0.02; done; echo last", cwd=user.project)
    user("run", "a")
    with subprocess.Popen(
        [PROGRAM, "logs", "-f", "a"], env=user.env, stdout=subprocess.PIPE, text=True
    ) as logs:
        assert logs.stdout.readline() == "first\n"
        (user.project / "go").touch()
        assert logs.stdout.read() == "last\n"


def test_wait_reports_a_failure_and_output_cannot_drive_the_terminal(user):
    user.save("a", r"printf 'a\033]0;title\007b\n'; echo oops >&2; exit 3")
    done = user("run", "a", "--wait", expect=1)
    assert "failed: error" in done.stdout
    assert "exited with code 3" in done.stdout
    assert r"a\x1b]0;title\x07b" in done.stdout
    assert "\x1b" not in done.stderr + user("logs", "a", "--raw").stdout
    user("delete", "a")
    assert user.json("show", "a")["output"] == "a\x1b]0;title\x07b\n"
    user("forget", "a", "--all")
    assert (user.json("runs"), list((user.home / "runs").iterdir())) == ([], [])


def test_a_runs_environment(user):
    virtualenv = user.project / ".venv"
    started_by_an_agent = {
        "CLAUDECODE": "1",
        "VIRTUAL_ENV": str(virtualenv),
        "PATH": f"{virtualenv}/bin:{user.bin}",
    }
    user("start", A="daemon", B="daemon", C="daemon", **started_by_an_agent)
    user("env", "set", "B", "it's ${A} \\ #1")
    user("env", "set", "C", "file")
    user.save("a", 'echo "$A|$B|$C|$CLAUDECODE|$VIRTUAL_ENV|$PATH"', env="{C: task}")
    assert user.json("run", "a", "--wait")["output"] == f"daemon|it's ${{A}} \\ #1|task|||{user.bin}\n"


def test_a_missing_engine_or_directory_blocks_the_run_by_name(user):
    user.save("a", engine="opencode")
    user.save("b", cwd="~/gone")
    engine, directory = (user.json("run", name, "--wait", expect=1) for name in "ab")
    assert (engine["status"], engine["reason"]) == ("blocked", "engine")
    assert f"`opencode` was not found on the PATH searched: {user.bin}" in engine["error"]
    assert (directory["reason"], str(user.user_home / "gone") in directory["error"]) == ("cwd", True)


def test_a_dry_run_starts_nothing(user):
    user.save("a", "touch ran", cwd=user.project)
    plan = user.json("run", "a", "--dry-run")
    assert (plan["prompt"], plan["command"][0]) == ("touch ran", str(user.bin / "bash"))
    assert (user.json("runs"), user.json("status")["running"]) == ([], False)


def test_the_daemon_leaves_when_its_home_is_removed(user):
    pid = user.json("start")["pid"]
    shutil.rmtree(user.home, ignore_errors=True)
    wait_for(lambda: not is_alive(pid), "the daemon to leave")


def test_quickstart_without_an_agent_runs_a_labelled_shell_job(user):
    (user.project / "notes.txt").touch()
    said = user("quickstart").stdout
    assert all(
        text in said
        for text in ("No agent was found", "npm ", "`engine: shell`", "holds 1 entries", "Try next")
    )
    assert (user.json("list"), user.json("runs")[0]["trigger"]) == ([], "schedule")
    assert user.json("status")["running"] is False
