"""Pushes, and changes to branches that are not the run's own."""

import pytest

from tests.support import wait_for

pytestmark = pytest.mark.slow

COMMIT = "echo $RUNBELL_RUN > a.txt; git -c user.name=A -c user.email=a@example.com commit -qam x"
each_place = pytest.mark.parametrize("worktree", [True, False])


@each_place
def test_a_push_is_in_the_notes_and_the_inbox(repo, worktree):
    repo.add_remote()
    for script, told in {
        f"{COMMIT}; git push -q origin HEAD:main; git fetch -q": "was pushed to origin/main.",
        f"git push -qf origin {repo.first}:main": "was pushed to origin/main by force",
        "git push -q origin HEAD:refs/heads/new": "was pushed to origin/new.",
        "git push -q origin :new": "origin/new was deleted",
    }.items():
        run = repo.run(script, worktree=worktree)
        assert (run["status"], told in run["notes"][0]) == ("completed", True)
        assert told in repo.user("inbox").stdout


@each_place
def test_so_is_a_change_to_another_branch(repo, worktree):
    repo.user.commit("second", {"a.txt": "second\n"})
    for script, told in {
        "git branch side": "side was made",
        "git branch -f side HEAD~": "side was moved",
        "git branch -qD side": f"side was deleted (it was at {repo.first[:12]})",
    }.items():
        run = repo.run(script, worktree=worktree)
        assert (told in run["notes"][0], run["other_branches"], run["unread"]) == (True, ["side"], True)


@each_place
def test_a_fetch_its_own_commits_and_the_branch_of_another_run_are_no_news(repo, worktree):
    other = repo.add_remote()
    repo.git("-C", other, "push", "-q", "origin", "HEAD:refs/heads/gone")
    repo.git("fetch", "-q")
    repo.git("-C", other, "push", "-q", "origin", "HEAD:refs/heads/theirs", ":gone")
    run = repo.run(f"git fetch -q --prune; git branch schedule/other/run-9; {COMMIT}", worktree=worktree)
    assert (run["status"], run["notes"], run["other_branches"]) == ("completed", [], [])


def test_a_script_that_pushes_every_time_has_one_place_in_the_inbox(repo):
    repo.add_remote()
    runs = [repo.run(f"{COMMIT}; git push -q origin main", worktree=False) for _ in range(3)]
    assert [run["id"] for run in repo.user.json("inbox")] == [runs[-1]["id"]]


def test_the_commit_of_a_run_in_the_checkout_is_no_news_to_one_in_a_worktree(repo):
    began, go = repo.user.user_home / "began", repo.user.user_home / "go"
    repo.save(f"touch {began}; until [ -e {go} ]; do sleep 0.1; done", name="apart")
    repo.user("run", "apart")
    wait_for(began.exists, "the run in a worktree")
    repo.run(COMMIT, worktree=False)
    go.touch()
    wait_for(lambda: repo.user.json("show", "apart")["finished_at"], "its end")
    assert [repo.user.json("show", "apart")[key] for key in ("notes", "other_branches")] == [[], []]


@each_place
def test_so_is_a_push_that_leaves_no_mark_in_the_repository(repo, worktree):
    repo.add_remote()
    repo.git("config", f"url.{repo.remote}.insteadOf", "https://me:token@example.invalid/x")
    repo.git("config", "remote.origin.fetch", "+refs/heads/main:refs/remotes/origin/main")
    repo.git("tag", "v1")
    for push, told in {
        "origin v1": "origin v1",
        "-f -o a=token https://me:token@example.invalid/x HEAD:refs/heads/bare": (
            "-f https://example.invalid/x HEAD:refs/heads/bare"
        ),
        "origin :bare": "origin :bare",
    }.items():
        repo.git("-C", repo.remote, "config", "receive.advertisePushOptions", "true")
        run = repo.run(f"git -c alias.send=push send {push}", worktree=worktree)
        assert (run["notes"], run["unread"]) == ([f"While it ran, it pushed with `git push {told}`."], True)
        assert "token" not in str(run["other_branches"])


def test_a_push_is_told_once_and_only_if_it_changed_the_remote(repo):
    repo.add_remote()
    run = repo.run(
        f"""git push -q origin main; {COMMIT}; git push -qn origin main:dry; git push -q nowhere main || true
        git clone -q . ../copy; git -C ../copy push -q {repo.remote} HEAD:refs/heads/from-a-copy
        git push -qu origin HEAD; {COMMIT.replace("echo", "echo again")}; git push -q
        echo '{{"event":"exit", broken' >> $GIT_TRACE2_EVENT""",
        worktree=False,
    )
    assert (run["status"], run["other_branches"]) == ("completed", ["origin/main"])
