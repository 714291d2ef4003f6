import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from runbell.base.git import Git
from runbell.run.worktree.base import choose_base
from runbell.run.worktree.state import branch_folder
from tests.support import outcome, wait_for

pytestmark = pytest.mark.slow

NONE = ([], [])


def test_changes_land_on_a_branch_and_the_persons_work_is_untouched(repo):
    (repo.path / "a.txt").write_text("stashed\n")
    repo.git("stash")
    repo.git("switch", "-c", "feature")
    repo.user.commit("on a feature", {"feature.txt": "x"})
    (repo.path / "a.txt").write_text("staged\n")
    repo.git("add", "a.txt")
    (repo.path / "sub" / "b.txt").write_text("unstaged\n")
    before = repo.snapshot()
    repo.user.env["GIT_INDEX_FILE"] = str(repo.path / ".git" / "index")

    run = repo.run(
        "cat b.txt; echo $RUNBELL_WORKSPACE; echo own > own.txt; git add own.txt; git commit -qm 'its own'\n"
        "rm ../a.txt; echo x > 'né w.txt'; echo x > ignored.log",
        cwd=repo.path / "sub",
    )

    assert (outcome(run), run["output"], run["branch"]) == (
        ("completed", None),
        "two\nsub\n",
        "schedule/job/run-1",
    )
    assert repo.git("rev-parse", run["branch"]) == run["commit"]
    log = repo.git("log", "--format=%an: %s", run["commit"]).split("\n")
    assert log == ["Runbell: Change a.txt and né w.txt", "Runbell: its own", "Test: first"]
    assert run["changes"] == "3 files changed, 2 insertions(+), 1 deletion(-)"
    assert (repo.snapshot(), repo.worktrees()) == (before, NONE)


def test_a_run_with_no_changes_leaves_nothing(repo):
    run = repo.run("echo x > ignored.log")
    assert (outcome(run), run["branch"], run["commit"]) == (("completed", None), None, None)
    assert (repo.branches(), repo.worktrees()) == ([""], NONE)


def test_it_starts_from_the_latest_of_the_remote_or_else_the_last_known(repo):
    other = repo.add_remote()
    repo.user.commit("not pushed", {"a.txt": "local\n"})
    for branch in ("trunk", "release"):
        repo.git("switch", "-c", branch, cwd=other)
        repo.user.commit(branch, {"a.txt": f"{branch}\n"}, cwd=other)
        repo.git("push", "origin", branch, cwd=other)
    assert repo.run("cat a.txt")["output"] == "one\n"
    repo.git("symbolic-ref", "HEAD", "refs/heads/trunk", cwd=repo.remote)
    assert repo.run("cat a.txt")["output"] == "trunk\n"
    assert repo.run("cat a.txt", worktree={"base": "origin/release"})["output"] == "release\n"
    repo.git("tag", "v2", "trunk", cwd=repo.remote)
    assert repo.run("cat a.txt", worktree={"base": "v2"})["output"] == "trunk\n"
    run = repo.run("cat a.txt", worktree={"base": "relaese"})
    assert (outcome(run), "release" in run["error"]) == (("blocked", "worktree"), True)

    assert repo.run("cat a.txt", worktree={"base": "origin/HEAD"})["output"] == "trunk\n"
    assert repo.run("cat a.txt", worktree={"base": "origin/main~0"})["output"] == "one\n"

    shutil.rmtree(repo.remote)
    assert [repo.run("cat a.txt", worktree=plan)["output"] for plan in (True, {"base": "v2"})] == [
        "trunk\n"
    ] * 2
    run = repo.run("cat a.txt", worktree={"base": "release"})
    assert (run["output"], "last known state of origin" in run["notes"][0]) == ("release\n", True)


def test_a_base_comes_from_the_remote_that_git_would_take_it_from(repo):
    other = repo.add_remote()
    repo.git("remote", "add", "upstream", other)
    theirs = repo.user.commit("theirs", {"a.txt": "theirs\n"}, cwd=other)
    repo.git("branch", "release", cwd=other)
    repo.git("fetch", "upstream")
    repo.git("switch", "--create", "feature", "--track", "upstream/main")
    mine = repo.user.commit("mine", {"a.txt": "mine\n"})

    def found(name, **options):
        base = choose_base(Git(repo.path, repo.user.env), name, lambda _: None, **options)
        return base.remote, base.commit

    assert (found("main"), found("release")) == (("origin", repo.first), ("upstream", theirs))
    assert found("feature") == ("origin", mine)
    repo.git("branch", "--set-upstream-to=upstream/main", "main")
    newer = repo.user.commit("newer", {"a.txt": "newer\n"}, cwd=other)
    assert (found("main"), found("origin/main")) == (("upstream", newer), ("origin", repo.first))
    assert found("main", to_push=True) == ("upstream", newer)
    repo.git("config", "remote.pushDefault", "origin")
    assert found("main", to_push=True) == ("origin", repo.first)
    shutil.rmtree(other)
    assert found("main") == ("upstream", newer)


def test_changed_sees_what_a_colleague_has_pushed(clock, repo):
    other = repo.add_remote()
    clock.save("job", schedule="every 1h", cwd=repo.path, only_if="changed", worktree="true")
    clock.run_through("09:00", "10:00")
    repo.user.commit("theirs", {"theirs": "x"}, cwd=other)
    repo.git("push", cwd=other)
    clock.run_through("11:00")
    assert clock.story() == ["09:00 completed", "10:00 skipped: only_if", "11:00 completed"]


def test_git_never_prompts(repo):
    asker = repo.user.bin / "asker"
    asker.write_text(
        f'#!/bin/sh\necho "$GIT_TERMINAL_PROMPT $SSH_ASKPASS_REQUIRE" > "{repo.path}/seen"; exit 1\n'
    )
    asker.chmod(0o755)
    repo.git("remote", "add", "origin", "ssh://host.invalid/app.git")
    repo.git("config", "core.sshCommand", asker)
    run = repo.run("cat a.txt")
    assert (run["output"], len(run["notes"]), repo.user.appeared("seen")) == ("one\n", 1, "0 never")


def test_failing_hooks_and_signing_stop_nothing(repo):
    for name in ("pre-commit", "commit-msg", "post-checkout", "reference-transaction"):
        (hook := repo.path / ".git" / "hooks" / name).write_text("#!/bin/sh\nexit 1\n")
        hook.chmod(0o755)
    for name, value in {
        "commit.gpgSign": "true",
        "user.name": "Owner",
        "user.email": "o@example.com",
    }.items():
        repo.git("config", name, value)
    run = repo.run('echo x > new.txt; touch "$(git rev-parse --git-path index.lock)"')
    assert (outcome(run), repo.changed_by(run)) == (("completed", None), ["A", "new.txt"])
    assert repo.git("log", "-1", "--format=%an", run["commit"]) == "Owner"


@pytest.mark.parametrize("ending", ["exit", "timeout", "cancel", "crash"])
def test_changes_are_committed_however_the_run_ends(repo, ending):
    last = "exit 1" if ending == "exit" else f'echo $PPID > "{repo.path}/ready"; sleep 600'
    repo.save(f"echo x > new.txt; {last}", timeout="4s" if ending == "timeout" else "1h")
    repo.user("run", "job")
    if ending == "cancel":
        repo.user.appeared("ready")
        repo.user("cancel", "job")
    elif ending == "crash":
        supervisor = psutil.Process(int(repo.user.appeared("ready")))
        assert "runbell.run" in " ".join(supervisor.cmdline())
        supervisor.send_signal(signal.SIGKILL)
        wait_for(lambda: repo.git("rev-list", "main..schedule/job/run-1"), "the daemon to commit")
    run = repo.user.finished("job")

    assert run["status"] == {"cancel": "cancelled", "crash": "unknown"}.get(ending, "failed")
    assert (repo.changed_by(run), repo.worktrees()) == (["A", "new.txt"], NONE)


@pytest.mark.parametrize(
    ("script", "files"),
    [
        ("git switch -qc mine; echo x > x; git add x; git commit -qm x; echo y > y", ["x", "y"]),
        ("echo x > x; git add x; git commit -qm x; git checkout -q HEAD~; echo y > y", ["y"]),
        ("echo x > x; git add x; git commit -qm x; git checkout -q HEAD~", ["x"]),
        ("echo x > x; git add x; git commit -qm x; rm .git; echo y > y", ["x", "y"]),
        ('echo x > x; git add x; git commit -qm x; rm -r "$PWD"', ["x"]),
    ],
)
def test_an_agents_commits_are_kept_wherever_it_went(repo, script, files):
    run = repo.run(script)
    assert (repo.changed_by(run)[1::2], repo.worktrees()) == (files, NONE)
    assert "x" in repo.git("log", "--format=%s", run["branch"]).split("\n")


def test_what_copy_setup_and_verify_bring_is_no_change(repo):
    for name in (".env", "cache/deep/c.log"):
        (repo.path / name).parent.mkdir(parents=True, exist_ok=True)
        (repo.path / name).write_text("secret\n")
    (repo.path / "a.txt").write_text("uncommitted\n")
    plan = {
        "copy": [".env", "cache/", "*.txt", "absent"],
        "setup": "echo s > made; echo s > both; echo s >> sub/b.txt",
    }
    keys = {"worktree": plan, "verify": "echo v > report"}

    run = repo.run("cat .env cache/deep/c.log a.txt made", **keys)
    assert (run["output"], run["branch"], "absent" in run["notes"][0]) == (
        "secret\nsecret\none\ns\n",
        None,
        True,
    )
    assert repo.changed_by(repo.run("echo more >> both; git add -A", **keys)) == ["A", "both"]

    run = repo.run("touch ran", worktree={"setup": "touch made; echo no network; exit 3"})
    assert (outcome(run), run["branch"], "no network" in run["error"]) == (
        ("blocked", "worktree"),
        None,
        True,
    )
    assert repo.worktrees() == NONE


def test_a_copied_file_is_neither_lost_nor_passed_on(repo):
    (repo.path / "draft").write_text("private\n")
    run = repo.run("echo more >> draft; echo x > x; git add -A", worktree={"copy": "draft"})
    assert (outcome(run), repo.changed_by(run)) == (("failed", "error"), ["A", "x"])
    assert Path(run["worktree"], "draft").read_text() == "private\nmore\n"

    repo.run("git add -A; git commit -qm all; git rm -q draft", worktree={"copy": "draft"})
    for flags in ((), ("--pr",)):
        assert "committed draft" in repo.user("apply", "job", *flags, expect=1).stderr


def test_history_that_is_not_the_runs_own_is_told_and_never_applied(repo):
    repo.user.commit("second", {"a.txt": "second\n"})
    repo.add_remote()
    repo.git("switch", "-c", "private")
    repo.user.commit("not pushed", {"private": "x"})

    for script, told in {
        "git checkout -q HEAD~; touch x": "undo",
        "git merge private; touch x": "never pushed",
    }.items():
        assert told in repo.run(script)["notes"][0]
        assert told in repo.user("apply", "job", expect=1).stderr
    side = "git switch -qc side; touch x; git add x; git commit -qm x; git switch -q -"
    for script, told in {
        "git checkout -q --detach private": "left its branch",
        side: "committed to side",
    }.items():
        run = repo.run(script)
        assert (run["branch"], told in run["notes"][0]) == (None, True)


def test_an_answer_file_is_committed_under_a_free_name_even_where_git_ignores_it(repo):
    names = [repo.changed_by(repo.run("echo answer", output="out/{slug}.log")) for _ in range(2)]
    assert names == [["A", "out/job.log"], ["A", "out/job-1.log"]]


def test_a_failed_check_keeps_its_output_and_the_changes(repo):
    run = repo.run("echo bad > a.txt", verify="'cat a.txt; echo on stderr >&2; exit 4'")
    assert (outcome(run), repo.changed_by(run)) == (("failed", "verify"), ["M", "a.txt"])
    assert (run["verify"]["output"], run["verify"]["exit_code"]) == ("bad\non stderr\n", 4)
    assert "on stderr" in repo.user("show", "job").stdout
    assert repo.run("true", worktree=False, verify="test -e a.txt")["verify"]["passed"]
    run = repo.run("true", verify="touch report; sleep 600", timeout="3s")
    assert (outcome(run), run["branch"]) == (("failed", "timeout"), None)


def test_submodules_are_filled_and_work_inside_one_is_kept_on_disk(repo):
    repo.user.install("basename", "sed", "uname")  # for `git submodule`, which is a script
    library = repo.user.user_home / "library"
    repo.git("init", "-q", library)
    repo.user.commit("library", {"lib.txt": "lib\n"}, cwd=library)
    repo.git("submodule", "add", library, "vendor/lib")
    repo.user.commit("with a library")
    shutil.rmtree(library)
    before = repo.snapshot()

    run = repo.run("cat vendor/lib/lib.txt; echo x > x", worktree={"setup": "touch vendor/lib/built"})
    assert (run["output"], repo.changed_by(run), repo.worktrees()) == ("lib\n", ["A", "x"], NONE)

    for more in ("", "; git -C vendor/lib commit -qam inside"):
        run = repo.run(f"echo x > x; echo changed > vendor/lib/lib.txt{more}")
        assert (outcome(run), repo.changed_by(run)) == (("failed", "error"), ["A", "x"])
        assert ("vendor/lib" in run["error"], run["worktree"] in run["error"]) == (True, True)
        assert Path(run["worktree"], "vendor/lib/lib.txt").read_text() == "changed\n"
    assert repo.snapshot() == before

    kept = repo.run("true", worktree={"keep": True, "setup": "touch built"})["worktree"]
    repo.user("forget", "job")
    assert not os.path.exists(kept)


def test_work_in_a_submodule_that_the_person_never_filled_is_kept_too(repo):
    repo.user.install("basename", "sed", "uname")
    library = repo.user.user_home / "library"
    repo.git("init", "-q", library)
    repo.user.commit("library", {"lib.txt": "lib\n"}, cwd=library)
    repo.git("submodule", "add", library, "lib")
    repo.user.commit("with a library")
    repo.git("submodule", "deinit", "lib")
    filled = {"setup": "git -c protocol.file.allow=always submodule update --init"}

    assert repo.run("test -e lib/lib.txt", worktree=filled)["status"] == "completed"
    for plan in (True, filled):
        run = repo.run("echo mine > lib/lib.txt", worktree=plan)
        assert (run["status"], Path(run["worktree"], "lib/lib.txt").read_text()) == ("failed", "mine\n")


def test_work_that_git_refuses_is_kept_on_disk(repo):
    repo.git("config", "filter.broken.clean", "exit 1")
    repo.git("config", "filter.broken.required", "true")
    run = repo.run("echo '*.txt filter=broken' > .gitattributes; echo precious > new.txt")
    assert (outcome(run), Path(run["worktree"], "new.txt").read_text()) == (("failed", "error"), "precious\n")

    assert "Kept schedule/job/run-1" in repo.user("forget", "1").stderr
    assert Path(run["worktree"], "new.txt").exists()


def test_an_empty_repository_and_none_at_all(repo):
    shutil.rmtree(repo.path / ".git")
    run = repo.run("touch ran")
    assert (outcome(run), "git init" in run["error"]) == (("blocked", "worktree"), True)

    repo.git("init", "-q", "-b", "main")
    assert repo.run("true", cwd=repo.path / "sub")["branch"] is None
    assert repo.changed_by(repo.run("echo x > x")) == ["A", "x"]
    assert not (repo.path / "x").exists()
    repo.user("apply", "job")
    assert repo.git("ls-tree", "--name-only", "main") == "x"


@pytest.mark.parametrize(
    "name", ["my task", "a..b", "x.lock", "日本語~^[1]", "end.", "a@{1}", ".lock", "a.lock.lock"]
)
def test_any_name_makes_a_valid_ref(user, name):
    branch = f"{branch_folder(name)}/run-1"
    assert user.git("check-ref-format", "--branch", branch) == branch


def test_runs_in_one_repository_go_at_once(repo):
    repo.add_remote()
    names, gate = ["a b", "a..b", "a~b"], repo.user.user_home / "gate"
    gate.mkdir()
    for number, name in enumerate(names):
        wait = f'touch "{gate}/{number}"; until [ $(ls "{gate}" | wc -l) = 3 ]; do sleep 0.05; done'
        repo.save(f"echo x > file{number}; {wait}", name, schedule="once")
    repo.user("start")
    runs = [repo.user.finished(name) for name in names]
    assert [(repo.changed_by(run), run["notes"]) for run in runs] == [
        (["A", f"file{n}"], []) for n in range(3)
    ]


def test_a_kept_worktree_stays_until_its_run_is_forgotten(repo):
    runs = [repo.run(script, worktree={"keep": True}) for script in ("echo x > x", "true", "echo x > x")]
    assert [os.path.exists(f"{run['worktree']}/x") for run in runs] == [True, False, True]
    assert repo.git("status", "--porcelain", cwd=runs[0]["worktree"]) == ""
    repo.user.commit("by a person", {"y": "y"}, cwd=Path(runs[2]["worktree"]))

    said = repo.user("forget", "job", "--all").stderr
    assert all(f"removes the branch {run['branch']}" in said for run in runs)
    assert (repo.branches(), repo.worktrees()) == ([runs[2]["branch"]], ([runs[2]["worktree"]],) * 2)
