"""`watch`, looked at by hand on the test's clock. test_lookout.py has it in a real daemon."""

import os
import time
from pathlib import PurePath

import psutil
import pytest

from runbell.app.context import App
from runbell.app.tasks import checks
from runbell.app.watches import looks
from runbell.app.watches.own_writes import Writer, names
from runbell.base.home import Home
from runbell.engines.scripted import Read, Run, Say, Write
from runbell.store import history, task_rows
from tests.support import write

DAY = 86400
LINES = "{command: cat lines}"


class Watched:
    """A task called `w` in the project, which is watched as the lookout would."""

    def __init__(self, clock, watch, body="true", **keys):
        self.clock, self.project, self.watch = clock, clock.user.project, None
        clock.now = time.time()  # files have real times
        self.save(watch, body, **keys)

    def save(self, watch, body="true", **keys):
        keys = {"schedule": None, "cwd": self.project, "notify": "[desktop]"} | keys
        self.clock.save("w", body, watch=watch, **keys)
        self.restart()

    def restart(self):
        self.watch = None

    def look(self, later=0):
        self.clock.now += later
        for row in looks.to_watch(self.clock.app, self.clock.now):
            self.watch = self.watch or looks.Watch(self.clock.app, row)
            self.watch.look()
            self.watch.record(self.clock.now)
        return self.waiting()

    def prints(self, text, later=0):
        (self.project / "lines").write_bytes(text.encode())
        return self.look(later)

    def settle(self):
        self.look()
        return [os.path.relpath(each, self.project) for each in self.look(looks.SETTLE_SECONDS)]

    def drop(self, *paths):
        for path in paths:
            time.sleep(0.02)  # file times are coarse
            write(self.project / path, f"written at {time.time()}")

    def waiting(self):
        pending = [run for run in self.clock.runs("w") if run.status == "pending"]
        return [history.input_of(self.clock.app.db, run.id).text for run in pending]

    def start(self):
        self.clock.tick()
        self.clock.app.db.execute(
            "UPDATE runs SET started_at = ? WHERE status = 'running'", (time.time() - 1,)
        )

    def run(self):
        self.clock.tick()
        self.clock.settle()

    def told(self):
        return [title for (title,) in self.clock.app.db.execute("SELECT title FROM notices ORDER BY id")]


def test_each_new_line_gets_one_run_in_order(clock):
    w = Watched(clock, LINES, 'echo "got $RUNBELL_INPUT"')
    assert w.prints("old\n") == []
    assert w.prints("\ufeffb\r\n\n  \nold  \r\na $(touch x)\nb") == ["b", "a $(touch x)"]
    w.restart()
    assert w.prints("a $(touch x)\nc\nb\nold\n") == ["b", "a $(touch x)", "c"]
    w.run()
    run = clock.runs()[0]
    assert (run.trigger, history.texts(clock.app.db, run.id).output) == ("watch", "got b\n")


def test_an_empty_first_look_is_the_baseline_and_a_failed_one_is_not(clock):
    w = Watched(clock, LINES)
    assert w.look() == w.prints("old\n") == []
    w.save("{command: cat ./lines}")
    assert w.prints("") == []
    assert w.prints("old\nnew\n") == ["new"]


def test_another_command_takes_a_new_baseline_and_another_prompt_does_not(clock):
    w = Watched(clock, LINES)
    w.prints("a\n")
    w.save("{command: cat lines, every: 1h}", "echo changed")
    assert w.prints("a\nb\n") == ["b"]
    w.save("{command: tr a-z A-Z < lines}")
    assert w.look() == ["b"]


def test_a_line_is_forgotten_only_after_90_days_absence(clock):
    w = Watched(clock, LINES)
    w.prints("stays\nreturns\nleaves\n")
    w.prints("stays\n", later=200 * DAY)  # not looking is no absence
    assert w.prints("stays\nreturns\n", later=89 * DAY) == []
    w.prints("stays\n", later=2 * DAY)
    assert w.prints("stays\nreturns\nleaves\n") == ["leaves"]


def test_a_failing_command_is_announced_once_and_forgets_nothing(clock):
    w = Watched(clock, '{command: "cat lines; test ! -e broken || { echo no network >&2; exit 4; }"}')
    w.prints("a\n")
    w.drop("broken")
    assert w.prints("half\n") == w.look(100 * DAY) == w.look(100 * DAY) == []
    assert w.told() == ["Runbell: w cannot look at what it watches"]
    assert clock.task("w")["watch_error"] == "The `watch` command exited with code 4.\nhalf\nno network"
    for command in ("list",), ("get", "w"), ("why", "w"), ("show", "w"), ("doctor",):
        said = clock.user(*command, expect=None)
        assert "no network" in said.stdout + said.stderr, command

    (w.project / "broken").unlink()
    assert w.prints("a\nb\n") == ["b"]
    assert w.told()[1:] == ["Runbell: w is watching again"]
    assert (clock.task("w")["watch_error"], bool(clock.task("w")["watch_failed_at"])) == (None, True)


def test_a_machine_that_has_just_woken_gets_a_second_try(clock):
    w = Watched(clock, LINES)
    w.prints("")
    (w.project / "lines").unlink()
    w.look(DAY)
    assert (w.told(), w.watch.rest_seconds) == ([], 30)
    w.look(30)
    assert (len(w.told()), w.watch.rest_seconds) == (1, 300)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("sleep 600 & echo $! > pid; setsid sleep 600 & echo $! >> pid; sleep 600", "stopped after 1 second"),
        ("sleep 600 & echo $! > pid; cat /dev/zero", "more than 10 MB"),
        ("setsid sleep 600 & echo $! > pid; exit 1", "|| true"),
    ],
)
def test_a_command_is_bounded_and_leaves_no_process(clock, command, said):
    w = Watched(clock, f'{{command: "{command}"}}', timeout="1s")
    w.look()
    assert said in clock.task("w")["watch_error"]
    left = [
        psutil.Process(pid) for pid in map(int, clock.user.appeared("pid").split()) if psutil.pid_exists(pid)
    ]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)


def test_what_a_full_queue_refuses_is_offered_again(clock, monkeypatch):
    monkeypatch.setattr(looks.triggers, "LONGEST_QUEUE", 2)
    w = Watched(clock, LINES)
    w.prints("")
    assert w.prints("a\nb\nc\nd\n") == ["a", "b"]
    w.run()
    assert w.look() == ["b", "c"]


def test_a_line_is_not_seen_without_its_run(clock, monkeypatch):
    w = Watched(clock, LINES)
    w.prints("")
    with monkeypatch.context() as patch:
        patch.setattr(looks.watches, "remember", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            w.prints("a\n")
    assert (w.waiting(), w.look()) == ([], ["a"])


@pytest.mark.parametrize(("off", "on"), [(["pause"], ["resume"]), (["disable", "w"], ["enable", "w"])])
def test_nothing_is_looked_at_in_a_pause_and_all_is_found_after_it(clock, off, on):
    w = Watched(clock, "{command: touch looked; cat lines}")
    w.prints("")
    (w.project / "looked").unlink()
    clock.user(*off)
    assert (w.prints("a\n"), (w.project / "looked").exists()) == ([], False)
    clock.user(*on)
    assert w.look() == ["a"]


def test_a_renamed_task_keeps_what_it_has_seen(clock):
    w = Watched(clock, LINES)
    w.prints("a\n")
    clock.user("move", "w", "x")
    clock.user("move", "x", "w")
    w.restart()
    assert w.prints("a\nb\n") == ["b"]


@pytest.mark.parametrize(
    ("keys", "is_in_cwd"),
    [
        ({"permissions": "confined"}, False),
        ({"permissions": "{sandbox: true}"}, False),
        ({"worker": "gpu"}, False),
        ({"permissions": "confined", "worktree": "true"}, True),
    ],
)
def test_a_command_runs_nothing_that_a_confined_run_could_plant(clock, keys, is_in_cwd):
    write(clock.user.project / "look", "#!/bin/sh\ntouch ran\n").chmod(0o755)
    Watched(clock, "{command: ./look}", **keys).look()
    assert (clock.user.project / "ran").exists() == is_in_cwd
    assert is_in_cwd or "starts in an empty folder" in clock.task("w")["watch_error"]


def test_a_confined_tasks_command_finds_no_program_in_the_project(clock):
    write(clock.user.project / "bin/cat", "#!/bin/sh\nexit 9\n").chmod(0o755)
    path = f"{clock.user.project}/bin:{clock.user.bin}"
    Watched(clock, "{command: cat /dev/null}", permissions="confined", env=f"{{PATH: '{path}'}}").look()
    assert clock.task("w")["watch_error"] is None


def test_each_new_or_changed_file_gets_one_run_once_it_has_stopped_growing(clock):
    write(clock.user.project / "in/old.txt", "")
    w = Watched(clock, "{files: in/*.txt}")
    w.drop("in/b.txt", "in/a.txt")  # even before the first look
    assert w.look() == []
    w.drop("in/a.txt")
    assert w.look(4) == []
    assert w.look(1) == [str(w.project / "in/b.txt")]
    w.restart()
    (w.project / "in/old.txt").chmod(0o600)
    assert w.settle() == ["in/b.txt", "in/a.txt"]
    w.drop("in/old.txt", "in/a.txt")
    assert w.settle() == ["in/b.txt", "in/a.txt", "in/old.txt"]


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("in/*.pdf", ["in/a.pdf", "in/SCAN 1.PDF"]),
        ("in", ["in/a.pdf", "in/SCAN 1.PDF", "in/領収書.jpg"]),
        ("~/my project/in/*.{jpg, part}", ["in/領収書.jpg", "in/b.pdf.part"]),
        ("**/c.pdf", ["in/[2030]/c.pdf"]),
        ("in/[2030]/*", ["in/[2030]/c.pdf"]),
    ],
)
def test_globs_as_people_write_them(clock, glob, found):
    w = Watched(clock, f"{{files: '{glob}'}}")
    w.drop(*(f"in/{name}" for name in ("a.pdf", "SCAN 1.PDF", "領収書.jpg", "b.pdf.part", "[2030]/c.pdf")))
    w.drop("in/.DS_Store", "in/~$letter.docx", ".git/c.pdf")
    assert w.settle() == found


def test_a_folder_that_is_away_forgets_nothing_and_a_file_put_back_is_new(clock):
    write(clock.user.project / "in/a", "")
    w, folder = Watched(clock, "{files: in/*}"), clock.user.project / "in"
    w.look()
    folder.rename(w.project / "away")
    assert w.settle() == []
    assert "in cannot be read" in clock.task("w")["watch_error"]
    folder.mkdir()  # as a drive leaves its mount point
    w.look()
    (w.project / "away").rename(folder)
    assert w.settle() == []

    (folder / "a").rename(w.project / "a")
    w.look()
    time.sleep(0.02)
    (w.project / "a").rename(folder / "a")
    assert w.settle() == ["in/a"]


def test_a_runs_own_writes_start_nothing_and_what_arrives_meanwhile_does(clock):
    script = """
        echo more >> "$RUNBELL_INPUT"; echo > "in/all done.txt"; echo > in/out-$RANDOM.txt
        echo > "${RUNBELL_INPUT%.txt}-summary.txt"; cat in/*.txt; echo yes > written
        until [ -e go ]; do sleep 0.02; done"""
    w = Watched(clock, "{files: in/*}", script, output="in/answer.md")
    w.drop("in/a.txt")
    w.settle()
    w.start()
    clock.user.appeared("written")
    w.drop("in/b.txt")
    assert w.settle() == []
    w.drop("go")
    clock.settle()
    assert (w.settle(), len(os.listdir(w.project / "in"))) == (["in/b.txt"], 6)
    assert "in/a-summary.txt" in clock.runs()[0].notes

    w.drop("in/a.txt")
    assert w.settle() == ["in/b.txt", "in/a.txt"]


@pytest.mark.parametrize(
    ("script", "is_new", "is_named"),
    [
        ("mv x in/my\\ b.txt", True, True),
        ("date > in/$(date +%s).txt", True, True),
        ("sed -i s/a/b/ in/*.txt", False, True),
        ("ls in/*.txt", True, False),
        ('cp "$RUNBELL_INPUT" "$OUT/$name.txt"', True, False),
        ('cp "$RUNBELL_INPUT" "done/$name.txt"', True, False),
        ("cat 'my b.txt.bak'", True, False),
    ],
)
def test_what_a_script_names(script, is_new, is_named):
    assert names(script, PurePath("/project/in/my b.txt"), is_new=is_new) == is_named


def test_a_file_that_is_changed_while_a_script_only_reads_it_gets_another_run(clock):
    w = Watched(clock, "{files: in/*}", 'cat "$RUNBELL_INPUT" > read\nuntil [ -e go ]; do sleep 0.02; done')
    w.drop("in/a.txt")
    w.settle()
    w.start()
    clock.user.appeared("read")
    w.drop("in/a.txt", "go")
    clock.settle()
    assert w.settle() == ["in/a.txt"]


@pytest.mark.agents
def test_what_each_agent_wrote_is_told_from_what_it_read(agent):
    paths = [agent.project / name for name in ("notes.txt", "by tool.txt", "by shell.txt")]
    run = agent.run(Read(paths[0]), Write(paths[1], "x\n"), Run("date > 'by shell.txt'"), Say("Done."))
    app = App(Home(agent.user.home))
    writer = Writer(app, history.get(app.db, run["id"]))
    assert [writer.wrote(str(path), is_new=False) for path in paths] == [False, True, True]


def test_a_task_that_keeps_starting_itself_is_paused_with_nothing_lost(clock, monkeypatch):
    monkeypatch.setattr(looks, "MOST_ECHOES", 2)
    write(clock.user.project / "program", "echo > in/$RUNBELL_RUN.txt")
    w = Watched(clock, "{files: in/*}", "bash program")
    w.drop("in/a.txt")
    for _ in range(2):
        w.settle()
        w.run()
    assert (w.settle(), clock.task("w")["state"]) == (["in/2.txt"], "paused")
    assert w.told() == ["Runbell: w is paused, since it may be starting itself"]
    assert "each started by a file" in clock.user("why", "w").stdout
    clock.user("reset", "w")
    assert (w.settle(), clock.task("w")["state"]) == (["in/2.txt"], "active")


@pytest.mark.parametrize(
    ("files", "keys", "said"),
    [
        ("~/Inbox/*", {"permissions": "confined"}, "may not open"),
        ("~/Inbox/*", {"engine": "codex"}, "may not open"),
        ("~/Inbox/*", {"engine": "qwen", "permissions": "read_only"}, "may not open"),
        ("in/*", {"permissions": "confined", "worktree": "true"}, "may lack them"),
        ("~/Inbox/*", {"permissions": "{preset: confined, allow_dirs: [~/Inbox]}"}, ""),
        ("~/Inbox/*", {}, ""),
        ("in/*", {"engine": "codex"}, ""),
    ],
)
def test_files_that_runs_cannot_open_get_a_warning(clock, files, keys, said):
    w = Watched(clock, f"{{files: '{files}'}}", **keys)
    found = checks.warnings(clock.app, task_rows.get(clock.app.db, "w").task, w.clock.now)
    assert [said in each for each in found if "`watch.files`" in each] == ([True] if said else [])


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"watch": "{}"}, "`files` or `command`"),
        ({"watch": "{files: a, command: b}"}, "`files` or `command`"),
        ({"watch": "in/*.pdf"}, "watch: {files:"),
        ({"watch": "{command: ls, every: often}"}, "often"),
        ({"watch": "{command: gh issue list --json number,title}"}, "quote that"),
        ({"watch": "{command: ls, every: 0}"}, "at least"),
        ({"watch": "{files: in/*}", "worker": "gpu"}, "this machine"),
    ],
)
def test_a_wrong_watch_says_how_to_write_it(clock, keys, said):
    clock.save("w", **keys)
    assert said in clock.task("w")["error"]
