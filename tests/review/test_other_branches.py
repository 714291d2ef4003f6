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
