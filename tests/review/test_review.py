import subprocess

import pytest

from tests.user import PROGRAM

pytestmark = pytest.mark.slow

TWO_COMMITS = "echo x > x; git add x; git commit -qm 'add x'; echo new > a.txt"


def test_the_inbox_holds_what_is_worth_reading_until_it_is_read(repo):
    scripts = {"quiet": "true", "calm": "echo '**NOTHING_TO_REPORT**'", "answer": r"printf 'a\033]0;x\007'"}
    for name, script in (scripts | {"change": "echo x > x", "failure": "exit 3"}).items():
        repo.run(script, name)
    for _ in range(2):
        repo.run("true", "stuck", cwd="/no/such/folder")

    assert [run["task"] for run in repo.user.json("inbox", "--peek")] == [
        "stuck",
        "failure",
        "change",
        "answer",
    ]
    shown = repo.user("inbox").stdout
    assert ("1 file changed" in shown, "exited with code 3" in shown, "\033" in shown) == (True, True, False)
    assert repo.user.json("inbox") == []


def test_a_piped_diff_is_a_patch_that_git_takes(repo):
    repo.run(r"printf 'a\0b' > binary; printf 'caf\351\r\n' > latin; echo new > a.txt")
    assert "+new" in repo.user.json("diff", "job")["diff"]
    assert "3 files changed" in repo.user("diff", "1", "--stat").stdout
    line = f"'{PROGRAM}' diff 1 | git apply"
    subprocess.run(line, shell=True, cwd=repo.path, env=repo.user.env, check=True)
    assert [(repo.path / name).read_bytes() for name in ("binary", "latin")] == [b"a\0b", b"caf\xe9\r\n"]

    repo.run("true", worktree=False)
    assert "changed no file" in repo.user("diff", "job").stderr


def test_apply_brings_only_the_runs_commits_and_only_once(repo):
    other = repo.add_remote()
    repo.user.commit("not pulled yet", {"theirs": "x"}, cwd=other)
    repo.git("push", cwd=other)
    repo.run(TWO_COMMITS)
    repo.user.commit("mine", {"mine": "x"})
    (repo.path / "untracked").touch()

    repo.user("apply", "job")
    assert repo.git("log", "--format=%s").split("\n") == ["Change a.txt", "add x", "mine", "first"]
    assert ((repo.path / "a.txt").read_text(), repo.git("status", "-s")) == ("new\n", "?? untracked")
    before = repo.snapshot()
    assert "already" in repo.user("apply", "job").stdout
    assert (repo.snapshot(), repo.worktrees()) == (before, ([], []))
    assert repo.git("branch", "--format=%(refname:short)", cwd=repo.remote) == "main"


@pytest.mark.parametrize(
    ("obstacle", "told"),
    [
        ("conflict", "conflicts with main in a.txt"),
        ("dirty", "sub/b.txt"),
        ("in the way", "x"),
        ("detached", "no branch"),
    ],
)
def test_apply_changes_nothing_when_it_cannot_do_it_all(repo, obstacle, told):
    repo.run(TWO_COMMITS)
    if obstacle == "conflict":
        repo.user.commit("mine", {"a.txt": "mine\n"})
    elif obstacle == "detached":
        repo.git("switch", "--detach")
    else:
        (repo.path / told).write_text("mine\n")
    files, *rest = repo.snapshot()
    del files[repo.path / ".git" / "index"]  # git may refresh the times in it

    said = repo.user("apply", "job", expect=1).stderr
    assert ("Nothing was changed" in said, f" {told}" in said) == (True, True)
    now, *rest_now = repo.snapshot()
    assert (files.items() <= now.items(), len(now), rest_now) == (True, len(files) + 1, rest)
    assert (repo.git("diff", "--cached"), repo.worktrees()) == ("", ([], []))
