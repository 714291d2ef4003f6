import pytest

from tests.review.github import github_for
from tests.signals.phones import link_at_a_terminal, telegram

pytestmark = pytest.mark.slow

LATEST = "schedule/job/latest"


@pytest.fixture
def pulls(repo):
    repo.other = repo.add_remote()
    repo.serve_over_ssh()
    with github_for(repo.user) as opened:
        yield opened


def pushed(repo):
    return dict(
        line.split()[::-1]
        for line in repo.git("ls-remote", "--heads", repo.remote, "schedule/*").splitlines()
    )


def test_apply_pr_pushes_the_runs_branch_and_the_answer_stays_text(repo, pulls):
    run = repo.run("echo x > x; echo '``` Closes #1 @everyone'")
    assert pushed(repo) == {}
    url = repo.user.json("apply", "job", "--pr")["pull_request"]

    assert (pushed(repo), repo.user.json("show", "job")["pull_request"]) == (
        {f"refs/heads/{run['branch']}": run["commit"]},
        url,
    )
    assert [(pull["url"], pull["headRefName"], pull["baseRefName"]) for pull in pulls] == [
        (url, run["branch"], "main")
    ]
    assert "````text\n``` Closes #1 @everyone\n````" in pulls[0]["body"]
    assert (repo.user("apply", "job", "--pr").stdout.strip(), len(pulls)) == (url, 1)


def test_a_task_keeps_one_pull_request_up_to_date_once_its_check_passes(repo, pulls):
    keys = {"worktree": {"pr": "draft"}, "verify": "test ! -e bad"}
    assert [repo.run(script, **keys)["pull_request"] for script in ("true", "touch bad")] == [None, None]
    assert (pushed(repo), pulls) == ({}, [])

    first, second = (repo.run(f"echo {word} > x; echo {word}", **keys) for word in ("monday", "tuesday"))
    assert (first["error"], second["error"], second["notes"]) == (None, None, [])
    assert [(pull["url"], pull["draft"], "tuesday" in pull["body"]) for pull in pulls] == [
        (first["pull_request"], True, True)
    ]
    assert (second["pull_request"], pushed(repo)) == (
        first["pull_request"],
        {f"refs/heads/{LATEST}": second["commit"]},
    )

    repo.git("fetch", cwd=repo.other)
    repo.git("switch", LATEST, cwd=repo.other)
    theirs = repo.user.commit("a reviewer's fix", {"y": "y"}, cwd=repo.other)
    repo.git("push", cwd=repo.other)
    run = repo.run("echo x > x", **keys)
    assert (run["status"], "Someone else" in run["error"], bool(run["commit"])) == ("failed", True, True)
    assert list(pushed(repo).values()) == [theirs]

    pulls[0]["state"] = "MERGED"
    run = repo.run("echo x > x", **keys)
    assert (run["pull_request"], theirs in run["notes"][0]) == (pulls[1]["url"], True)


def test_a_remote_may_have_an_ssh_alias_and_the_pull_request_has_the_persons_correction(repo, pulls):
    repo.git("remote", "set-url", "origin", "git@work:acme/app.git")
    run = repo.run("echo x > x", worktree={"keep": True, "pr": True})
    assert (run["error"], pulls[0]["title"]) == (None, "Add x")

    repo.git("remote", "add", "upstream", "git@work:another/app.git")
    corrected = repo.user.commit("correct it", {"x": "y"}, cwd=repo.user.user_home / run["worktree"])
    repo.user("apply", "job", "--pr")
    assert (pulls[1]["title"], pushed(repo)[f"refs/heads/{run['branch']}"]) == (
        "Add x (and 1 more commit)",
        corrected,
    )


def test_a_branch_named_schedule_is_named_as_the_cause(repo, pulls):
    repo.git("branch", "schedule")
    run = repo.run("echo x > x")
    assert (run["status"], "git branch --move schedule " in run["error"]) == ("blocked", True)
    repo.git("branch", "--move", "schedule", "schedule-work")

    repo.git("branch", "schedule", cwd=repo.remote)
    assert "origin has a branch `schedule`" in repo.run("echo x > x", worktree={"pr": True})["error"]


def test_what_is_private_is_never_pushed(repo, pulls):
    (repo.path / ".env").write_text("SECRET=1")
    run = repo.run("git add -A; git commit -qm all", worktree={"pr": True, "copy": ".env"})
    assert (run["status"], ".env" in run["error"]) == ("failed", True)

    repo.git("switch", "-c", "private")
    repo.user.commit("not pushed")
    assert repo.run("touch x", worktree={"pr": True, "base": "private"})["status"] == "blocked"
    repo.run("touch x", worktree={"base": "private"})
    assert "Push it" in repo.user("apply", "job", "--pr", expect=1).stderr
    assert (pushed(repo), pulls) == ({}, [])


def test_with_no_gh_the_run_is_blocked_before_any_work(repo):
    repo.add_remote()
    run = repo.run("echo x > x", worktree={"pr": True})
    assert (run["status"], run["reason"], "`gh`" in run["error"]) == ("blocked", "worktree", True)


def test_a_button_on_the_phone_opens_the_pull_request(repo, pulls):
    with telegram() as phone:
        link_at_a_terminal(repo.user, phone.address).read()
        repo.run("echo nothing", "idle", notify="{on: success}")
        run = repo.run("echo x > x; echo made", notify="{on: success}")
        assert "Open pull request" not in phone.notice("idle completed").buttons

        phone.press(phone.notice("job completed"), "Open pull request")
        receipt = phone.notice("The pull request of run 2")

    assert pulls[0]["url"] in receipt.text
    assert pushed(repo) == {f"refs/heads/{run['branch']}": run["commit"]}
