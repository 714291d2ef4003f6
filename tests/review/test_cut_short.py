"""A worktree's work outlasts a slow filter, a killed supervisor and a deleted folder."""

import shutil
from datetime import timedelta
from pathlib import Path

import psutil
import pytest

from runbell.run.folder import RunFolder
from runbell.run.recovery import recover
from runbell.run.worktree import finishing
from tests.review.github import github_for
from tests.support import is_alive, outcome, wait_for

pytestmark = pytest.mark.slow


def committing(repo, **keys):
    """Starts a run whose final commit waits for `go.log`. Returns its supervisor, once it does."""
    waits = f"echo yes > '{repo.path}/held.log'; until [ -e '{repo.path}/go.log' ]; do sleep 0.1; done; cat"
    repo.git("config", "filter.slow.clean", waits)
    repo.git("config", "filter.slow.smudge", "cat")
    repo.git("config", "filter.slow.required", "true")
    repo.user.commit("with a filter", {".gitattributes": "new filter=slow\n"})
    if repo.git("remote"):
        repo.git("push", "origin", "main")
    repo.save(f'echo precious > new; echo $PPID > "{repo.path}/supervisor.log"; echo the answer', **keys)
    repo.user("run", "job")
    repo.user.appeared("held.log")
    return psutil.Process(int(repo.user.appeared("supervisor.log")))


def test_a_slow_commit_can_be_cancelled(repo):
    committing(repo)
    repo.user("cancel", "job")
    run = repo.user.finished("job")
    assert (run["status"], run["worktree"] in run["error"]) == ("cancelled", True)
    assert Path(run["worktree"], "new").read_text() == "precious\n"


@pytest.mark.parametrize("continues", [False, True])
def test_a_cancel_during_a_commit_that_ends_in_time_pushes_nothing(repo, continues):
    repo.add_remote()
    repo.serve_over_ssh()
    with github_for(repo.user) as pulls:
        committing(repo, worktree={"pr": True, "continue": continues})
        RunFolder(next(repo.user.home.glob("runs/*/1"))).cancel.touch()
        (repo.path / "go.log").touch()
        run = repo.user.finished("job")
    assert (run["status"], repo.changed_by(run), pulls) == ("cancelled", ["A", "new"], [])
    assert (repo.git("ls-remote", repo.remote, "schedule/*"), "schedule/job/latest" in repo.branches()) == (
        "",
        False,
    )


def test_a_slow_commit_is_given_up_after_the_tasks_timeout(repo, monkeypatch):
    committing(repo, timeout="5s")
    repo.user.end_everything()
    monkeypatch.setattr(finishing, "_LEAST_TO_COMMIT", timedelta(0))
    folder = RunFolder(next(repo.user.home.glob("runs/*/1")))

    result = finishing.finish_worktree(folder, repo.user.env, folder.read_uncommitted())
    assert (result.status, "took over 5 seconds" in result.error) == ("failed", True)
    assert Path(result.details.worktree, "new").read_text() == "precious\n"


def test_a_supervisor_killed_while_it_commits_loses_no_answer_and_holds_up_no_task(repo):
    supervisor = committing(repo)
    (repo.path / "held.log").unlink()
    supervisor.kill()
    repo.user.appeared("held.log")
    assert repo.run("echo meanwhile", "other", worktree=False)["output"] == "meanwhile\n"

    (repo.path / "go.log").touch()
    run = repo.user.finished("job")
    assert (outcome(run), run["output"]) == (("completed", None), "the answer\n")
    assert (repo.changed_by(run), repo.worktrees()) == (["A", "new"], ([], []))


@pytest.mark.parametrize(("pr", "status"), [(False, "completed"), (True, "failed")])
def test_a_recovery_that_is_killed_too_is_done_by_whoever_asks(repo, pr, status):
    repo.add_remote()
    repo.user.install("gh")
    committing(repo, worktree={"pr": pr})
    repo.user.end_everything()
    folder = RunFolder(next(repo.user.home.glob("runs/*/1")))
    (repo.path / "held.log").unlink()
    assert repo.user.json("show", "job")["status"] == "running"
    repo.user.appeared("held.log")
    repo.user.end_everything()

    (repo.path / "go.log").touch()
    result = wait_for(lambda: recover(folder, "none"), "the recovery")
    assert (result.status, repo.git("show", f"{result.commit}:new")) == (status, "precious")
    assert ("no pull request" in str(result.error)) == pr


@pytest.mark.parametrize("then", ["true", 'mkdir "$PWD"; echo y > "$PWD/y"'])
def test_a_run_whose_worktree_is_deleted_fails(repo, then):
    run = repo.run(f'echo x > x; rm -r "$PWD"; {then}')
    assert (outcome(run), run["commit"]) == (("failed", "error"), None)
    assert ("worktree was deleted" in run["error"], "None" in run["error"]) == (True, False)


def test_with_its_folder_deleted_a_run_names_the_place_of_its_work(repo):
    repo.save(f'echo precious > new; echo $PPID > "{repo.path}/supervisor.log"; sleep 600')
    repo.user("run", "job")
    supervisor = int(repo.user.appeared("supervisor.log"))
    shutil.rmtree(repo.user.home / "runs")
    run = repo.user.finished("job")
    wait_for(lambda: not is_alive(supervisor), "the supervisor to leave")

    assert (run["status"], run["worktree"] in run["notes"][0]) == ("unknown", True)
    assert run["worktree"] in repo.user("apply", "job", expect=1).stderr
    repo.user.commit("rescued", cwd=Path(run["worktree"]))
    repo.user("apply", "job")
    assert (repo.path / "new").read_text() == "precious\n"
