"""What `apply` takes, how it commits, and what it leaves when it is cut short."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import write
from tests.user import PROGRAM

pytestmark = pytest.mark.slow

NONE = ([], [])


def subjects(repo):
    return repo.git("log", "--format=%s").split("\n")


def files_of(repo):
    return {file: data for file, data in repo.snapshot()[0].items() if ".git" not in file.parts}


def test_a_correction_on_the_runs_branch_is_part_of_its_result(repo):
    user, kept = repo.user, Path(repo.run("echo new > a.txt", worktree={"keep": True})["worktree"])
    user.commit("meanwhile", {"other": "x"})
    user.commit("correct it", {"a.txt": "newer\n"}, cwd=kept)
    assert "+newer" in user("diff", "1").stdout
    user("apply", "1")
    assert subjects(repo) == ["correct it", "Change a.txt", "meanwhile", "first"]

    user.commit("once more", {"a.txt": "newest\n"}, cwd=kept)
    user("apply", "1")
    assert (subjects(repo)[:2], (repo.path / "a.txt").read_text()) == (
        ["once more", "correct it"],
        "newest\n",
    )

    kept = Path(repo.run("true", worktree={"keep": True})["worktree"])
    user.commit("all by hand", {"hand": "x"}, cwd=kept)
    user.commit("later", {"later": "x"})
    repo.git("rebase", "main", cwd=kept)
    assert [line for line in user("diff", "2").stdout.split("\n") if line[:3] == "+++"] == ["+++ b/hand"]
    user("apply", "2")
    assert subjects(repo)[:2] == ["all by hand", "later"]


def test_what_a_confined_run_puts_on_an_earlier_branch_is_no_correction_and_no_hook_runs_its_work(repo):
    repo.user.install("bwrap", package="bubblewrap")
    write(repo.path / ".git/hooks/post-merge", "#!/bin/sh\nsh ./install.sh\n").chmod(0o755)
    repo.run("echo x > x", permissions="confined")
    script = "echo 'touch ran' > install.sh; git add .; git commit -qm y; git branch -f schedule/job/run-1"
    script = f"git merge -q schedule/job/run-1; {script}"
    assert repo.run(script, permissions="confined")["status"] == "completed"

    assert "later run" in repo.user("apply", "1", expect=1).stderr
    repo.user("apply", "2")
    assert [(repo.path / name).exists() for name in ("install.sh", "ran")] == [True, False]

    repo.run("git branch -f schedule/job/run-2 HEAD~", permissions="confined")
    assert "+++ b/install.sh" in repo.user("diff", "2").stdout


@pytest.mark.parametrize("order", ["12", "21"])
@pytest.mark.parametrize("how", ["base", "merge"])
def test_a_run_that_builds_on_another_applies_in_either_order(repo, how, order):
    branch = repo.run("echo new > a.txt", "one")["branch"]
    if how == "base":
        repo.run("echo newer > a.txt", "two", worktree={"base": branch})
    else:
        repo.run(f"git merge -q {branch}; echo newer > a.txt", "two")
    repo.user.commit("meanwhile", {"other": "x"})
    said = [repo.user("apply", run).stderr for run in order]

    assert ((repo.path / "a.txt").read_text(), len(subjects(repo))) == ("newer\n", 4)
    assert ("based on run 1" in said[0]) == ((how, order) == ("base", "21"))


def test_apply_signs_and_runs_hooks_as_the_persons_git_does(repo):
    repo.user.install("ssh-keygen", package="openssh-client")
    key = repo.user.user_home / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for name, value in {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": key}.items():
        repo.git("config", name, value)
    for name in ("post-commit", "post-merge"):
        hook = f"#!/bin/sh\necho {name} >> '{repo.path}/hooks.log'\n"
        write(repo.path / ".git/hooks" / name, hook).chmod(0o755)

    run, step = repo.run("echo x > x"), repo.run("echo y > y", "goal", worktree={"continue": True})
    assert not (repo.path / "hooks.log").exists()
    for name, made in (("job", run), ("goal", step)):
        repo.user("apply", name)
        signed = ["gpgsig" in repo.git("cat-file", "commit", each) for each in (made["commit"], "HEAD")]
        assert signed == [False, True]
    assert (repo.path / "hooks.log").read_text().split() == ["post-commit", "post-merge"] * 2

    repo.run("echo z > z")
    key.unlink()
    assert "Nothing was changed" in repo.user("apply", "job", expect=1).stderr
    assert subjects(repo) == ["Add y", "Add x", "first"]


def test_a_full_disk_leaves_the_checkout_as_it_was(repo):
    small = repo.user.user_home / "small"
    small.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", small]
    if (mounted := subprocess.run(command, capture_output=True, text=True)).returncode:
        pytest.skip(f"No tmpfs can be mounted: {mounted.stderr}")
    try:
        repo.git("clone", "-q", repo.path, small)
        repo.path = repo.user.project = small
        big = "mkdir big; head -c 1500000 /dev/zero | tr -c x x > big/file"
        repo.run(f"echo new > a.txt; rm sub/b.txt; {big}; echo z > z")
        ballast, before = write(small / "ballast.log", bytes(1024**2)), files_of(repo)

        assert "Nothing was changed" in repo.user("apply", "job", expect=1).stderr
        assert (files_of(repo), repo.git("status", "--porcelain")) == (before, "")
        assert not (small / "big").exists()
        ballast.unlink()
        repo.user("apply", "job")
        assert (small / "big/file").stat().st_size == 1_500_000
    finally:
        repo.user.end_everything()
        subprocess.run(["umount", "--lazy", small], check=True)


def held_apply(repo):
    """An `apply` that has written `a.txt`, and waits in a filter for `z`."""
    (ready := repo.path / "ready.log").unlink(missing_ok=True)
    repo.git("config", "filter.slow.smudge", f"echo yes > '{ready}'; sleep 600")
    process = subprocess.Popen(
        [PROGRAM, "apply", "job"], env=repo.user.env, stderr=subprocess.PIPE, text=True
    )
    repo.user.appeared(ready.name)
    ready.unlink()
    repo.git("config", "--unset", "filter.slow.smudge")
    return process


def test_an_interrupted_apply_is_put_back_and_a_killed_one_names_the_way_back(repo):
    repo.user.commit("with a filter", {".gitattributes": "z filter=slow\n"})
    repo.run("echo new > a.txt; rm -r sub; echo file > sub; echo z > z")
    before = files_of(repo)

    process = held_apply(repo)
    assert (repo.path / "a.txt").read_text() == "new\n"
    process.send_signal(signal.SIGINT)
    assert "Nothing was changed: it was interrupted" in process.communicate()[1]
    assert (files_of(repo), repo.git("status", "--porcelain")) == (before, "")

    process = held_apply(repo)
    repo.user.end_everything()
    process.communicate()
    assert "stopped halfway through a.txt" in repo.user("apply", "job", expect=1).stderr
    (repo.path / ".git/index.lock").unlink()  # as git itself says to
    repo.git("stash", "--include-untracked")

    repo.user.commit("meanwhile", {"other": "x"})
    process = held_apply(repo)  # now while it makes the commits
    repo.user.end_everything()
    process.communicate()
    assert (repo.worktrees(), repo.git("status", "--porcelain")) == (NONE, "")
    repo.user("apply", "job")
    assert ((repo.path / "z").read_text(), os.path.exists(repo.path / ".git/runbell-apply")) == ("z\n", False)
