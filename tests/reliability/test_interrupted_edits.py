"""kill -9 in the middle of a change leaves the old state or the new."""

import json
import os
import signal
from contextlib import closing
from functools import partial
from itertools import count

import pytest

from runbell.app.context import App
from runbell.app.edits import task_edits, task_files
from runbell.app.requests import source_changes
from runbell.app.requests.undo import undo
from runbell.app.setup.backup.restoring import restore
from runbell.app.setup.backup.saving import back_up
from runbell.app.tasks import index
from runbell.app.tasks.sources import source_named
from runbell.base.errors import RunbellError
from runbell.base.home import Home
from runbell.run.snapshot import undoing
from runbell.store import history, task_rows
from runbell.task.dialect import Timer
from tests.support import write
from tests.user import task_text

pytestmark = pytest.mark.slow


def dies_after(step, change, prepare):
    """Makes the change in a child that dies after that many changes to files. False if it got to the end."""
    if not (pid := os.fork()):
        try:
            subject, steps = prepare(), count(1)

            def tripping(function):
                def tripped(*arguments, **options):
                    function(*arguments, **options)
                    if next(steps) == step:
                        os.kill(os.getpid(), signal.SIGKILL)

                return tripped

            for name in ("rename", "replace", "unlink", "fsync"):
                setattr(os, name, tripping(getattr(os, name)))
            change(subject)
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def killed_after(step, clock, change):
    clock.app.db.close()
    was_killed = dies_after(step, change, lambda: App(clock.app.home))
    clock.restart()
    index.refresh(clock.app, clock.now)
    return was_killed


@pytest.mark.parametrize("prefixes", [[""], ["", "team/"]], ids=["renamed", "between folders"])
def test_a_move_that_is_killed_leaves_one_task_with_all_that_it_had(clock, prefixes):
    user, name, outcomes = clock.user, "a", set()
    user.git("init", "-q", "-b", "main")
    user.commit("first", {"a.txt": "one"})
    source_changes.add(clock.app, user.project, clock.now, name="team")
    clock.save(
        name, "echo x > made", schedule="once", cwd=user.project, worktree=json.dumps({"continue": True})
    )
    clock.run_through("08:00")
    clock.app.home.memory_of(name).write_text("notes")
    step, was_killed = 0, True
    while was_killed:
        step += 1
        new = f"{prefixes[step % len(prefixes)]}b{step}"
        was_killed = killed_after(step, clock, lambda app: task_edits.move(app, name, new, clock.now))  # noqa: B023
        clock.run_through("08:01")
        (name,) = task_rows.names(clock.app.db)
        outcomes.add((was_killed, name == new))
        assert [(run.task, run.status) for run in history.recent(clock.app.db, None, 9)] == [
            (name, "completed")
        ]
        assert (clock.task(name)["state"], clock.app.home.memory_of(name).read_text()) == ("done", "notes")
        branches = user.git("branch", "--list", "--format=%(refname:short)", "schedule/*")
        assert branches == f"schedule/{name.replace('/', '-')}/latest"
        assert not clock.app.home.move.exists()
    assert outcomes == {(True, False), (True, True), (False, True)}


def test_an_undo_that_is_killed_is_finished_by_the_next_and_can_be_taken_back(clock):
    user = clock.user
    user.git("init", "-q", "-b", "main")
    user.commit("first", {"a.txt": "before"})
    clock.save("a", "printf after > a.txt", schedule="once", cwd=user.project)
    clock.run_through("08:00")
    (run,), file = clock.runs(), user.project / "a.txt"

    def undo_without_recording(app):
        undoing._record = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        undo(app, run, clock.now)

    assert killed_after(0, clock, undo_without_recording)
    assert (undo(clock.app, run, clock.now).undone, file.read_text()) == (True, "before")
    assert (undo(clock.app, run, clock.now).undone, file.read_text()) == (False, "after")


def test_a_new_task_that_is_killed_keeps_its_timer_and_who_wrote_it(clock):
    text, survivors, step, was_killed = task_text("true", schedule="once"), 0, 0, True
    while was_killed:
        step += 1

        def add(app, name=f"a{step}"):
            spent = Timer(is_spent=True)
            task_files.add_file(
                app, source_named(app, ""), name, text, clock.now, timer=spent, is_by_agent=True
            )

        was_killed = killed_after(step, clock, add)
        if row := task_rows.get(clock.app.db, f"a{step}"):
            survivors += was_killed
            assert (row.state, row.progress.by_agent) == ("done", True)
    assert survivors


@pytest.mark.parametrize("is_repair", [False, True])
def test_a_restore_that_is_killed_closes_the_home_until_it_is_repeated(clock, tmp_path, is_repair):
    clock.save("a", schedule="once")
    clock.save("b")
    clock.run_through("08:00")
    back_up(clock.app, file := tmp_path / "backup.zip", clock.now)
    clock.app.db.close()
    closed = 0
    for step in count(1):
        home = Home(tmp_path / f"home{step}")
        if is_repair:
            write(home.database, "damaged")
            write(home.tasks / "a.md", task_text("true", schedule="once"))
        was_killed = dies_after(step, partial(restore, file=file, now=clock.now), lambda: home)  # noqa: B023
        if is_closed := home.restore.exists():
            closed += 1
            with pytest.raises(RunbellError, match="`runbell restore FILE` again"):
                App(home)
        if is_closed or not home.database.exists() or home.database.read_bytes() == b"damaged":
            assert bool(restore(home, file, clock.now).damaged_database) == is_repair
        with closing(App(home).db) as db:
            assert [run.status for run in history.recent(db, None, 9)] == ["completed"]
        assert sorted(each.stem for each in home.tasks.glob("*.md")) == (["a"] if is_repair else ["a", "b"])
        assert [each.read_text() for each in home.root.glob("*damaged*")] == ["damaged"] * is_repair
        assert not list(home.root.glob(".restore-*"))
        if not was_killed:
            break
    assert closed > 2
