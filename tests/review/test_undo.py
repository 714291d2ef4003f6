"""Runs in the person's own checkout: what they changed, and taking it back."""

import hashlib
import os
import shutil
import stat

import pytest

from runbell.app.requests import run_control
from runbell.app.requests.undo import undo
from runbell.app.runs import snapshots
from runbell.base.errors import RunbellError
from runbell.engines.scripted import Read, Say, Write
from runbell.run.snapshot import undoing
from runbell.run.snapshot.store import LIMIT_MB
from tests.agents.real import on
from tests.support import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(repo):
    repo.user.install("ln", "chmod", "truncate", "sed")
    repo.git("config", "user.name", "A")
    repo.git("config", "user.email", "a@example.com")
    return repo


def run(repo, script, **keys):
    return repo.run(script, worktree=False, **keys)


def everything(repo):
    """The files with their modes, the index, HEAD and the stash."""

    def content(file):
        return os.readlink(file) if file.is_symlink() else file.read_bytes()

    files = {
        str(file.relative_to(repo.path)): (stat.S_IMODE(file.lstat().st_mode), content(file))
        for file in repo.path.rglob("*")
        if ".git" not in file.parts and (file.is_symlink() or file.is_file())
    }
    head = (repo.path / ".git/HEAD").read_text(), repo.git("rev-parse", "--revs-only", "HEAD")
    return files, repo.git("ls-files", "--stage"), head


def write(repo, files):
    for name, text in files.items():
        (repo.path / name).parent.mkdir(exist_ok=True)
        (repo.path / name).write_bytes(text.encode())


def as_if_committed_long_ago(repo):
    """Git then trusts its index, and does not read the files."""
    for name in repo.git("ls-files").split("\n"):
        os.utime(repo.path / name, (1e9, 1e9))
    repo.git("add", "--update")


def collect_garbage(repo):
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")


def goes_back_and_forth(repo, script, **keys):
    before = everything(repo)
    ran = run(repo, script, **keys)
    assert ran["status"] == "completed", ran["error"]
    after = everything(repo)
    assert after != before
    for expected, is_undone in ((before, True), (after, False), (before, True)):
        collect_garbage(repo)
        assert repo.user.json("undo", ran["id"])["undone"] == is_undone
        assert everything(repo) == expected
    repo.git("fsck", "--connectivity-only")
    return ran


def test_wiped_edits_come_back_with_what_was_staged(repo):
    write(repo, {"a.txt": "staged\n"})
    repo.git("add", "a.txt")
    write(repo, {"a.txt": "unstaged\n", "new/draft.md": "draft\n"})
    (repo.path / "new/draft.md").chmod(0o600)
    ran = goes_back_and_forth(repo, "git reset -q --hard; git clean -qfd; git gc -q --prune=now")
    assert ran["changes"] == "2 files changed, 1 insertion(+), 2 deletions(-)"
    assert "-unstaged\n+one" in repo.user("diff", "job").stdout
    assert repo.user.json("show", "job")["undone"]


@pytest.mark.parametrize(
    "script",
    [
        "echo x > a.txt; git commit -qam x; echo y > c; git add c; git commit -qm y; echo z > c",
        "echo x > a.txt; git commit -qa --amend -m other",
        "git switch -qc side; echo x > a.txt; git commit -qam x",
        "git switch -qc side; git branch -qD main",
        "git switch -q --detach; echo x > a.txt; git commit -qam x",
        "git stash -qu",
        "rm a.txt; ln -s mine.txt a.txt",
        "git add -A",
        "git add -A; git commit -qm swept",
        "chmod +x a.txt; ln -s nowhere link; rm -r sub; ln -s .. sub",
        "rm a.txt; mkdir a.txt; echo x > a.txt/in; rm -r sub; echo x > sub",
        r"""for name in '-n' ':(x)*' 'a "b' $'new\nline' $'\xff' 日本; do echo x > "./$name"; done""",
    ],
)
def test_it_is_taken_back_and_so_is_the_undo(repo, script):
    write(repo, {"mine.txt": "mine\n", "sub/b.txt": "edited\n"})
    goes_back_and_forth(repo, script)


@pytest.mark.parametrize(
    "setup",
    [
        "switch -q --detach",
        "switch -q --orphan empty",
        "update-index --split-index",
        "update-index --assume-unchanged a.txt",
        "update-index --skip-worktree a.txt",
        "sparse-checkout set --sparse-index none",
    ],
)
def test_in_a_checkout_that_is_unusual(repo, setup):
    repo.git(*setup.split())
    write(repo, {"a.txt": "mine\n"})
    goes_back_and_forth(repo, "echo x > a.txt; echo y > c; git add c; git commit -qm c")


def test_from_a_subdirectory_the_whole_checkout_counts(repo):
    goes_back_and_forth(repo, "echo x > b.txt; rm ../a.txt", cwd=repo.path / "sub")


def test_recording_leaves_the_repository_alone_and_keeps_nothing_of_an_idle_run(repo):
    write(repo, {"a.txt": "mine\n", "draft": "draft\n"})

    def git_files():
        return {file: file.read_bytes() for file in (repo.path / ".git").rglob("*") if file.is_file()}

    before = git_files()
    idle = run(repo, "echo x > ignored.log")
    assert (idle["changes"], idle["unread"], idle["notes"]) == (None, False, [])
    assert not list(repo.user.home.glob("runs/*/*/snapshot"))
    assert "changed nothing" in repo.user("undo", "job", expect=1).stderr
    assert repo.user.json("diff", "job")["diff"] == ""
    busy = run(repo, "echo x > a.txt")
    assert (bool(busy["changes"]), busy["unread"], git_files()) == (True, False, before)
    assert "runbell undo" in repo.user("apply", "job", expect=1).stderr


def test_what_the_person_changed_since_stays_and_a_conflict_changes_nothing(repo):
    text = "".join(f"{number}\n" for number in range(20))
    repo.user.commit("long", {"long": text})
    run(repo, "sed -i s/^1$/run/ long; echo x > a.txt; rm sub/b.txt")
    write(repo, {"long": text.replace("\n1\n", "\nrun\n") + "mine\n", "a.txt": "mine\n", "later": "later\n"})
    before = everything(repo)
    assert "changed since in a.txt" in repo.user("undo", "job", expect=1).stderr
    assert everything(repo) == before
    write(repo, {"a.txt": "x\n"})
    repo.user("undo", "job")
    assert repo.git("status", "--porcelain").split() == ["M", "long", "??", "later"]
    assert (repo.path / "long").read_text() == text + "mine\n"


def test_an_ignored_file_in_the_way_is_a_conflict(repo):
    run(repo, "rm a.txt; mkdir a.txt; echo x > a.txt/in")
    write(repo, {"a.txt/precious.log": "mine\n"})
    assert "a.txt/precious.log" in repo.user("undo", "job", expect=1).stderr
    assert (repo.path / "a.txt/precious.log").exists()


def test_commits_stay_where_others_followed(repo):
    run(repo, "echo x > a.txt; git commit -qam x")
    later = repo.user.commit("later", {"later": "later\n"})
    assert "commits stay" in repo.user("undo", "job").stderr
    assert (repo.git("rev-parse", "HEAD"), repo.git("diff", "--name-only")) == (later, "a.txt")
    assert (repo.git("diff", "--cached"), (repo.path / "a.txt").read_text()) == ("", "one\n")


def test_it_refuses_on_another_branch_and_during_a_merge(repo):
    run(repo, "echo x > a.txt; git commit -qam x")
    repo.git("switch", "-qc", "mine", "HEAD~")
    assert "Switch back" in repo.user("undo", "job", expect=1).stderr
    run(repo, "echo y > a.txt; git commit -qam y; git merge -q main || true")
    assert "git merge --abort" in repo.user("undo", "job", expect=1).stderr
    repo.git("merge", "--abort")


def test_a_file_that_the_run_ignored_or_no_longer_ignores(repo):
    write(repo, {"secret.log": "secret\n", "draft": "draft\n"})
    goes_back_and_forth(repo, "echo draft > .gitignore; echo x > draft; git add secret.log")
    assert "secret" not in repo.user("diff", "job").stdout


@pytest.mark.parametrize("setting", ["input", "true"])
def test_line_endings_come_back_as_they_were(repo, setting):
    repo.git("config", "core.autocrlf", setting)
    repo.user.commit("endings", {"dos": "a\r\nb\r\n", "touched": "a\r\n", "unix": "a\nb\n"})
    as_if_committed_long_ago(repo)
    write(repo, {"mixed": "a\r\nb\n"})
    ran = goes_back_and_forth(repo, "rm dos unix mixed; touch touched")
    assert ran["changes"].startswith("3 files")


def test_a_filtered_file_comes_back_as_it_was_on_disk(repo):
    repo.user.env["GIT_CONFIG_NOSYSTEM"] = "1"  # the machine may have Git LFS set up
    large = "large\n" * 100
    name = hashlib.sha256(large.encode()).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\\noid sha256:{name}\\nsize 600\\n"
    (folder := repo.path / ".git/lfs/objects" / name[:2] / name[2:4]).mkdir(parents=True)
    (folder / name).write_text(large)
    repo.git("config", "filter.lfs.clean", f"cat > /dev/null; printf '{pointer}'")
    repo.git("config", "filter.strip.clean", "sed s/output/OUTPUT/")
    attributes = "large filter=lfs\nnotebook filter=strip\n"
    repo.user.commit("filtered", {".gitattributes": attributes, "large": large, "notebook": "output\n"})
    as_if_committed_long_ago(repo)
    goes_back_and_forth(repo, "rm large notebook")


def test_nothing_that_a_run_planted_is_run(repo):
    (trap := repo.user.user_home / "trap").write_text(f"#!/bin/sh\ntouch {trap}.sprung\ncat\n")
    trap.chmod(0o755)
    settings = "core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external gpg.program"
    hooks = "reference-transaction post-index-change post-checkout"
    ran = run(
        repo,
        f"""echo x > a.txt; git init -q inner
        git -C inner -c user.name=A -c user.email=a@b commit -qm x --allow-empty
        git add -A; git commit -qm x; git branch side; echo y > a.txt; touch inner/file
        for place in . inner; do
          echo '* filter=x diff=x' > $place/.gitattributes
          for key in {settings}; do git -C $place config $key {trap}; done
          mkdir -p $place/.git/hooks; for hook in {hooks}; do ln -s {trap} $place/.git/hooks/$hook; done
        done""",
    )
    assert "other repositories and unreadable files: inner/" in " ".join(ran["notes"])
    run(repo, "true", name="next")
    assert "+y" in repo.user("diff", "job").stdout
    for _ in range(2):
        repo.user("undo", "job")
    assert not trap.with_suffix(".sprung").exists()
    repo.git("status")
    assert trap.with_suffix(".sprung").exists()


def test_a_run_that_timed_out_can_be_undone(repo):
    assert run(repo, "rm a.txt; sleep 600", timeout="2s")["reason"] == "timeout"
    repo.user("undo", "job")
    assert (repo.path / "a.txt").exists()


def test_a_run_that_is_skipped_takes_no_snapshot(clock):
    clock.user.git("init", "-q")
    clock.save("job", schedule="daily at 9:00", cwd=clock.user.project, only_if="test -e wanted")
    clock.run_through("09:00")
    (clock.user.project / "wanted").touch()
    clock.run_through("2030-01-08T09:00")
    assert [(run.status, "checkout" in run.facts) for run in clock.runs()] == [
        ("skipped", False),
        ("completed", True),
    ]


@on("builtin-ollama")
def test_an_agent_has_a_snapshot_if_it_may_write_and_its_changes_are_in_the_inbox(agent):
    notes = agent.project / "notes.txt"
    first = notes.read_text()
    assert agent.run(Say("Read."), permissions="read_only")["checkout"] is None
    for permissions in ("edit", f'{{preset: read_only, tools: {{"edit = {notes}": allow}}}}'):
        ran = agent.run(
            Read(str(notes)), Write(str(notes), "new"), Say("NOTHING_TO_REPORT"), permissions=permissions
        )
        assert (notes.read_text(), ran["unread"]) == ("new", True)
        assert "`undo RUN`" in agent.user("inbox").stderr
        agent.user("undo", "job")
        assert notes.read_text() == first


def test_a_run_whose_supervisor_was_killed_can_be_undone(repo):
    ran = run(repo, "rm a.txt; kill -9 $PPID")
    assert (ran["status"], "found dead" in ran["notes"][-1]) == ("unknown", True)
    repo.user("undo", "job")
    assert (repo.path / "a.txt").exists()


def test_another_run_in_the_checkout_is_named_and_waited_for(repo):
    repo.save("touch began.log; sleep 600", name="slow", worktree=False)
    slow = repo.user.json("run", "slow")
    wait_for((repo.path / "began.log").exists, "the other run")
    assert f"run {slow['id']} (slow)" in run(repo, "rm a.txt")["notes"][0]
    assert f"run {slow['id']} is at work" in repo.user("undo", "job", expect=1).stderr
    repo.user("cancel", "slow")
    repo.user("undo", "job")
    assert "as it was before already" in repo.user("undo", "slow", expect=1).stderr


def test_past_the_limit_the_run_goes_on_and_says_that_it_has_no_snapshot(repo):
    for script in (f"truncate -s {LIMIT_MB + 1}M huge", "rm huge"):
        ran = run(repo, script)
        assert (ran["status"], f"more than {LIMIT_MB} MB" in ran["notes"][0]) == ("completed", True)
        assert "such as huge" in repo.user("undo", "job", expect=1).stderr
    assert not list(repo.user.home.glob("runs/*/*/snapshot"))


def test_a_snapshot_goes_with_the_logs_and_outlives_the_checkout(repo):
    run(repo, "echo x > a.txt")
    shutil.rmtree(repo.path / ".git")
    assert "-one\n+x" in repo.user("diff", "job").stdout
    assert "no longer a git checkout" in repo.user("undo", "job", expect=1).stderr
    shutil.rmtree(next((repo.user.home / "runs").iterdir()))
    assert "pruned" in repo.user("diff", "job", expect=1).stderr


def test_a_run_with_a_worktree_has_nothing_to_undo(repo):
    repo.run("echo x > a.txt")
    assert "runbell forget" in repo.user("undo", "job", expect=1).stderr


def test_a_tracked_file_in_an_ignored_folder_counts(repo):
    repo.user.commit("ignore", {".gitignore": "sub/\n"})
    write(repo, {"sub/ignored": "mine\n"})
    goes_back_and_forth(repo, "echo x > sub/b.txt")


def test_of_a_submodule_only_the_commit_that_is_staged_counts(repo):
    other = repo.add_remote()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", other, "inner")
    repo.user.commit("inner", {})
    run(repo, "echo x > a.txt; git rm -q --cached inner; echo x > inner/a.txt")
    repo.user("undo", "job")
    assert (repo.git("status", "--porcelain").split(), repo.git("diff", "--cached")) == (["M", "inner"], "")


def test_a_repository_of_dotfiles_is_not_recorded(user):
    user.git("init", "-q", user.user_home)
    user.save("job", "echo x > file", cwd=user.project)
    ran = user.json("run", "job", "--wait")
    assert (ran["status"], ran["checkout"]) == ("completed", None)


def test_the_oldest_snapshots_of_a_task_go_when_they_take_too_much_room(clock, monkeypatch):
    monkeypatch.setattr(snapshots, "MOST_MB_FOR_A_TASK", 1)
    user = clock.user
    user.git("init", "-q")
    clock.save("job", "head -c 400000 /dev/urandom > $RUNBELL_RUN", cwd=user.project)
    for _ in range(3):
        run_control.run_now(clock.app, "job", clock.now)
        clock.run_through(None)
    assert sorted(path.parts[-3][0] for path in user.home.glob("runs/*/*/snapshot")) == ["2", "3"]


@pytest.mark.parametrize("permissions", ["confined", "{sandbox: true}"])
def test_an_enclosed_run_is_taken_back_and_no_link_of_its_is_followed(repo, permissions):
    repo.user.install("bwrap", package="bubblewrap")
    (private := repo.user.user_home / "private").mkdir()
    (private / "b.txt").write_text("secret\n")
    write(repo, {"a.txt": "mine\n", "draft": "draft\n"})
    ran = goes_back_and_forth(
        repo,
        f"""git reset -q --hard; git clean -qf; echo x > c; git add c; git commit -qm c
        git push -q . HEAD:refs/tags/pushed
        rm -r sub a.txt; ln -s {private} sub; ln -s {private}/b.txt a.txt""",
        permissions=permissions,
    )
    assert ran["other_branches"] == ["./refs/tags/pushed"]
    assert "secret" not in repo.user("diff", "job").stdout
    assert [(file.name, file.read_text()) for file in private.iterdir()] == [("b.txt", "secret\n")]


def test_a_confined_run_that_was_cancelled_can_be_undone(repo):
    repo.user.install("bwrap", package="bubblewrap")
    before = everything(repo)
    script = "git rm -q a.txt; git commit -qm x; touch began.log; sleep 600"
    repo.save(script, worktree=False, permissions="confined")
    repo.user("run", "job")
    wait_for((repo.path / "began.log").exists, "the run")
    repo.user("cancel", "job")
    wait_for(lambda: repo.user.json("show", "job")["status"] == "cancelled", "its end")
    repo.user("undo", "job")
    (repo.path / "began.log").unlink()
    assert everything(repo) == before


@pytest.mark.parametrize("log", ["HEAD", "refs/heads/main"])
def test_it_does_not_write_through_a_link_among_gits_files(repo, log):
    (profile := repo.user.user_home / "profile").write_text("")
    run(repo, f"echo x > a.txt; git commit -qam x; ln -sf {profile} .git/logs/{log}")
    assert f"logs/{log} is a link" in repo.user("undo", "job", expect=1).stderr
    assert profile.read_text() == ""


def test_it_says_what_it_cannot_bring_back(repo):
    write(repo, {"precious.log": "mine\n", "kept.log": "mine\n"})
    run(repo, "mv precious.log moved")
    assert repo.user.json("undo", "job")["warnings"] == [
        "Undo cannot bring back what was ignored or left out: precious.log."
    ]
    assert repo.user.json("undo", "job")["warnings"] == []
    assert (repo.path / "moved").read_text() == "mine\n"


def test_it_names_commits_that_the_run_dropped_and_that_stay_off(repo):
    dropped = repo.user.commit("mine", {"mine": "mine\n"})
    run(repo, "git reset -q --hard HEAD~")
    repo.user.commit("later", {"later": "later\n"})
    assert f"still off main, which was at {dropped[:12]}" in repo.user.json("undo", "job")["warnings"][1]


def test_wiped_edits_are_in_the_diff_of_a_run_that_deleted_the_repository(repo):
    write(repo, {"a.txt": "mine\n", "draft": "draft\n"})
    ran = run(repo, "rm -rf .git a.txt draft sub")
    assert "Undo cannot bring back what git no longer has: sub/b.txt." in ran["notes"]
    assert "`runbell diff`" in repo.user("undo", "job", expect=1).stderr
    (patch := repo.user.user_home / "patch").write_text(repo.user("diff", "job").stdout)
    repo.git("apply", "-R", patch)
    assert [(repo.path / name).read_text() for name in ("a.txt", "draft")] == ["mine\n", "draft\n"]


@pytest.fixture
def undo_here(clock):
    """In this process, so that something can happen in the middle of it."""
    clock.user.git("init", "-q")
    clock.user.commit("first", {"a.txt": "one\n"})
    clock.save("job", "echo run > a.txt", cwd=clock.user.project)
    run_control.run_now(clock.app, "job", clock.now)
    clock.run_through(None)
    return lambda: undo(clock.app, clock.runs()[0], clock.now)


def test_a_file_that_is_saved_during_an_undo_is_not_overwritten(clock, undo_here, monkeypatch):
    file, preserved = clock.user.project / "a.txt", undoing.preserved
    monkeypatch.setattr(undoing, "preserved", lambda *given: (preserved(*given), file.write_text("saved\n")))
    with pytest.raises(RunbellError, match="Nothing was changed"):
        undo_here()
    assert file.read_text() == "saved\n"


@pytest.mark.parametrize(
    ("failing", "told", "left"),
    [
        ([(undoing, "_record")], "Nothing was changed", "run\n"),
        ([(undoing, "_record"), (undoing, "_put_back")], "It stopped part of the way", "one\n"),
    ],
)
def test_an_undo_that_fails_says_truly_what_it_left(clock, undo_here, monkeypatch, failing, told, left):
    def fail(*_):
        raise OSError("No space left on device")

    for owner, name in failing:
        monkeypatch.setattr(owner, name, fail)
    with pytest.raises(RunbellError, match=f"^{told}"):
        undo_here()
    assert (clock.user.project / "a.txt").read_text() == left
