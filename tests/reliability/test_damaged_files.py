"""No one run's or one task's fault stops the others."""

import asyncio
import os
import re
import shutil
import signal

import pytest

from runbell.app.daemon_control import running_daemon
from runbell.app.requests import run_control
from runbell.app.runs import memory
from runbell.app.runs.runner import attempt_folder
from runbell.app.scheduler import dispatch
from runbell.app.setup.doctor.files import check_env_file
from runbell.app.tasks import cursors
from runbell.base.environment import env_file_warnings, read_env_file, save_variable
from runbell.base.home import Home
from runbell.store import history, runs, task_rows
from tests.support import is_alive, wait_for

pytestmark = pytest.mark.slow

HARM = (b"", b'{"a": "\xff"}\n', b"[]", b"\0" * 100)


@pytest.mark.parametrize(
    ("worktree", "damaged", "named"),
    [
        (True, ["worktree.json"], "worktree.json is damaged"),
        (True, ["exposed.json"], "exposed.json is damaged"),
        (False, ["snapshot/state.json", "branches.json"], "state.json is damaged"),
        (False, ["spec.json", "events.jsonl", "started", "result.json"], ""),
    ],
)
def test_a_dead_run_with_damaged_files_is_unknown_and_the_others_go_on(clock, worktree, damaged, named):
    user = clock.user
    user.git("init", "-q", "-b", "main")
    user.commit("first", {"a.txt": "one"})
    script = f"echo work > made; echo 1 > '{user.user_home}/began'; sleep 900"
    clock.save("a", script, schedule="once", cwd=user.project, worktree=worktree)
    clock.tick("08:00")
    wait_for((user.user_home / "began").exists, "the script to begin")
    folder = attempt_folder(clock.app.home, clock.runs("a")[0])
    os.kill(pid := folder.read_started().pid, signal.SIGKILL)
    wait_for(lambda: not is_alive(pid), "the supervisor to die")
    for name, harm in zip(damaged, HARM, strict=False):
        (folder.path / name).write_bytes(harm)
    clock.save("b", schedule="once")
    clock.run_through("08:01")

    assert clock.story() == ["08:00 unknown", "08:00 completed"]
    run = clock.runs("a")[0]
    assert named in " ".join(run.note_list)
    if worktree:
        assert f"Its worktree stays in {clock.app.home.worktrees}" in run.note_list[-1]
        assert [file.read_text() for file in clock.app.home.worktrees.rglob("made")] == ["work\n"]
    assert run_control.forget_with_branches(clock.app, [run]) == ([run], [])


@pytest.mark.parametrize(
    ("module", "name", "status"), [(dispatch, "build_spec", "pending"), (memory, "take_in", "running")]
)
def test_a_fault_in_starting_or_recording_one_run_holds_up_only_that(
    clock, monkeypatch, module, name, status
):
    real = getattr(module, name)

    def faulty(app, task, *arguments, **options):
        if getattr(task, "name", task) == "a":
            raise KeyError("odd")
        return real(app, task, *arguments, **options)

    def is_held_up():
        clock.tick("08:00")
        return clock.runs("a")[0].note_list and clock.story("b") == ["08:00 completed"]

    clock.save("a", schedule="once")
    clock.save("b", schedule="once")
    with monkeypatch.context() as patch:
        patch.setattr(module, name, faulty)
        wait_for(is_held_up, "one run to be held up, and the other to end")
        clock.tick("08:00")
        (run,) = clock.runs("a")
        assert (run.status, run.unread, ["odd" in note for note in run.note_list]) == (status, True, [True])
    clock.run_through("08:01")
    assert clock.story("a") == ["08:00 completed"]


def test_a_task_whose_stored_copy_is_damaged_stops_no_other_and_is_mended_by_saving(clock):
    def has_settled():
        clock.tick()
        return all(task_rows.stamps(clock.app.db).values())

    clock.save("a", schedule="@hourly")
    clock.save("b", schedule="@hourly")
    wait_for(has_settled, "the files to count as read")
    clock.user.execute("UPDATE tasks SET definition = '{' WHERE name = 'a'")
    clock.run_through("09:00")
    assert (clock.story("a"), clock.story("b")) == ([], ["09:00 completed"])
    assert "Save it again" in clock.task("a")["error"]
    clock.save("a", schedule="@hourly")
    clock.run_through("09:01")
    assert clock.story("a") == ["09:00 completed"]


def test_a_fault_in_taking_in_one_file_makes_only_that_invalid(clock, monkeypatch):
    real = cursors.retime
    monkeypatch.setattr(
        cursors, "retime", lambda app, old, row, *at: real(app, old, row, *at) if row.name == "b" else 1 / 0
    )
    clock.user.save("a", schedule="once")
    clock.user.save("b", schedule="once")
    clock.run_through("08:00")
    assert (clock.story(), "ZeroDivisionError" in clock.task("a")["error"]) == (["08:00 completed"], True)


def test_a_remote_run_whose_spec_is_damaged_ends_as_unknown(clock):
    from runbell.app.scheduler.coordinator import _Coordinator

    db, now = clock.app.db, clock.now
    run_id = runs.add_pending(db, "a", trigger="manual", scheduled_at=now, not_before=now)
    unset = dict.fromkeys(("model", "session_name", "session_id", "writes_in"))
    runs.start(db, history.get(db, run_id), now=now, engine="shell", worker="gpu", **unset)
    (folder := attempt_folder(clock.app.home, run := history.get(db, run_id))).create()
    folder.spec.write_bytes(b"{")
    asyncio.run(_Coordinator(clock.app)._bring_result(run, None))
    clock.settle()
    assert (clock.story(), "spec.json is damaged" in clock.runs()[0].error) == (["08:00 unknown"], True)


def test_a_run_whose_folder_is_deleted_says_so(clock):
    clock.save_held("a", schedule="once")
    clock.tick("08:00")
    wait_for(attempt_folder(clock.app.home, clock.runs()[0]).started.exists, "the run to start")
    clock.user.end_everything()
    shutil.rmtree(clock.app.home.runs)
    clock.settle()
    assert (clock.story(), "folder was deleted" in clock.runs()[0].error) == (["08:00 unknown"], True)


def test_what_env_set_writes_and_wrote_reads_as_the_same_value(tmp_path):
    values = {"A": "two\nlines\n", "B": "\\\\nas\\new\\", "C": 'it\'s "x" # $HOME', "D": 'a="b\\n"'}
    written_by_0_1_0 = (
        "A='two\nlines\n'\n"
        + r"""B='\\\\nas\\new\\'
C='it\'s "x" # $HOME'
D='a="b\\n"'
"""
    )
    (old := tmp_path / "old").write_text(written_by_0_1_0)
    for name, value in values.items():
        save_variable(tmp_path / "new", name, value)
    for file in (old, tmp_path / "new"):
        assert (read_env_file(file), env_file_warnings(file)) == (values, [])


def test_escapes_in_double_quotes_keep_their_meaning_and_are_warned_of(clock):
    lines = [
        r'PEM="BEGIN\nkey\nEND"',
        r'export TOOLS = "C:\new\tools" # mine',
        r'QUOTED="C:\Users \"b\""',
        r"BARE=C:\new",
        r"SINGLE='C:\new'",
    ]
    clock.app.home.env.write_text("\ufeff" + "\r\n".join(lines))
    values = ["BEGIN\nkey\nEND", "C:\new\tools", r'C:\Users "b"', r"C:\new", r"C:\new"]
    assert list(read_env_file(clock.app.home.env).values()) == values
    clock.save("a", 'cd "$TOOLS"', schedule="once")
    clock.run_through("08:00")
    findings = " ".join(each.message for each in check_env_file(clock.app.home))
    for said in (" ".join(clock.runs()[0].note_list), clock.user("env", "list").stderr, findings):
        assert re.findall(r"(\w+) is in double quotes", said) == ["PEM", "TOOLS"]


def test_a_daemon_whose_record_is_damaged_or_lost_is_still_found(user):
    pid, record = user.json("start")["pid"], user.home / "daemon.json"
    for harm in (*HARM, None):
        record.unlink() if harm is None else record.write_bytes(harm)
        assert running_daemon(Home(user.home)).pid == pid
    record.write_bytes(b"")
    user("stop")
    wait_for(lambda: not is_alive(pid), "the daemon to end")
