"""`worktree.continue`: steps on one branch, beside a person who commits, merges and squashes."""

import json
import shlex

import pytest

from tests.review.github import github_for
from tests.support import outcome, wait_for

pytestmark = pytest.mark.slow
BRANCH = "schedule/job/latest"
COUNT = "n=$(cat a.txt | wc -l); echo step $n >> a.txt; echo Did $n."


@pytest.fixture
def step(repo):
    def run(script=COUNT, plan=(), **keys):
        return repo.run(script, worktree={"continue": True, **dict(plan)}, **keys)

    return run


def lines(repo, commit=BRANCH, file="a.txt"):
    return repo.git("show", f"{commit}:{file}").split("\n")


def added(diff):
    return [line[1:] for line in diff.split("\n") if line.startswith("+") and line[:3] != "+++"]


def commit_on_the_branch(repo, files):
    repo.git("switch", "-q", BRANCH)
    return repo.user.commit("mine", files)


def test_good_steps_add_up_and_a_failed_one_is_left_out(repo, step, user):
    user.install("grep")
    before, first = repo.snapshot(), step()
    failed = step("echo broken >> a.txt", verify="'! grep -n broken a.txt || { echo it is broken; false; }'")
    assert (outcome(failed), failed["branch"]) == (("failed", "verify"), None)
    assert added(user("diff", "job").stdout) == ["step 1"]

    last = step(f'{COUNT}; echo "$RUNBELL_LAST_FAILURE"')
    assert "3:broken\nit is broken" in last["output"]
    assert (lines(repo), repo.branches()) == (["one", "step 1", "step 2"], [BRANCH])
    assert first["branch"] == last["branch"] == BRANCH
    assert (repo.snapshot(), repo.worktrees()) == (before, ([], []))
    repo.git("gc", "-q", "--prune=now")
    assert added(user("diff", failed["id"]).stdout) == ["broken"]
    assert added(user("diff", last["id"]).stdout) == ["step 2"]
    assert added(user("diff", "job").stdout) == ["step 1", "step 2"]
    assert "2 good, 1 not" in user("show", "job").stdout

    user("forget", failed["id"])
    user("forget", last["id"])
    assert (repo.git("for-each-ref", "refs/runbell"), len(lines(repo))) == ("", 3)


def test_a_moved_base_and_a_persons_commit_are_brought_in_and_applied(repo, step, user):
    step()
    mine = commit_on_the_branch(repo, {"mine.txt": "mine\n"})
    repo.git("switch", "-q", "main")
    user.commit("moved", {"base.txt": "base\n"})
    assert step(f"cat mine.txt base.txt; {COUNT}")["output"].split() == ["mine", "base", "Did", "2."]
    assert added(user("diff", "job").stdout) == ["step 1", "step 2", "mine"]

    user.commit("moved again", {"base.txt": "newer\n"})
    user("apply", "job")
    repo.git("merge-base", "--is-ancestor", mine, "main")
    assert (lines(repo, "main")[-1], lines(repo, "main", "base.txt")) == ("step 2", ["newer"])
    assert "is left to take" in user("diff", "job").stderr


@pytest.mark.parametrize("way", ["merge", "squash", "apply"])
def test_it_starts_afresh_once_it_is_taken(repo, step, user, way):
    step(), step()
    user.commit("moved", {"base.txt": "base\n"})
    if way == "apply":
        user("apply", "job")
    else:
        repo.git("merge", "--squash" if way == "squash" else "--no-commit", BRANCH)
        repo.git("commit", "-qm", "taken")
    base = user.commit("reworked", {"a.txt": "one\nfirst\nsecond\n"})

    run = step()
    assert (repo.git("rev-parse", f"{BRANCH}^"), "starts afresh" in run["notes"][0]) == (base, True)
    assert added(user("diff", "job").stdout) == ["step 3"]


def test_steps_after_a_squash_of_earlier_ones_do_not_conflict_with_it(repo, step, user):
    first, _ = step(), step()
    repo.git("merge", "--squash", first["commit"])
    repo.git("commit", "-qm", "squashed")
    assert added(user("diff", "job").stdout) == ["step 2"]
    assert outcome(step()) == ("completed", None)
    user("apply", "job")
    assert lines(repo, "main") == ["one", "step 1", "step 2", "step 3"]


def test_applied_steps_are_not_done_again_while_they_wait_to_be_pushed(repo, step, user):
    repo.add_remote()
    user.commit("local", {"local.txt": "x\n"})
    step()
    user("apply", "job")
    step()
    assert added(user("diff", "job").stdout) == ["step 2"]
    user("apply", "job")
    assert lines(repo, "main") == ["one", "step 1", "step 2"]


def test_a_checked_out_branch_is_never_moved_under_the_person(repo, step, user):
    step()
    commit_on_the_branch(repo, {"mine.txt": "mine\n"})
    before = repo.snapshot()
    assert (step()["branch"], repo.snapshot()) == ("schedule/job/next", before)
    user.commit("more", {"mine.txt": "more\n"})
    assert added(user("diff", "job").stdout) == ["step 1", "step 2", "more"]

    repo.git("switch", "-q", "main")
    step()
    assert (len(lines(repo)), lines(repo, file="mine.txt"), repo.branches()) == (4, ["more"], [BRANCH])


def test_nor_is_the_branch_on_which_steps_wait(repo, step, user):
    step()
    repo.git("switch", "-q", BRANCH)
    repo.git("switch", "-q", step()["branch"])
    mine = f"git -C {shlex.quote(str(user.project))} commit -q --allow-empty -m mine"
    run = step(f"{COUNT}; {mine}")
    assert (run["error"], run["branch"]) == (None, BRANCH)
    assert (repo.git("log", "-1", "--format=%s"), repo.git("status", "--porcelain")) == ("mine", "")
    repo.git("merge-base", "--is-ancestor", "HEAD", BRANCH)
    assert len(lines(repo)) == 4


def test_a_step_cannot_send_the_next_out_of_the_worktree_by_a_link(repo, step, user):
    user.commit("a folder", {"app/a.txt": "one\n"})
    (outside := user.user_home / "elsewhere").mkdir()
    user.install("ln")
    swap = f"cd ..; rm -r app; ln -s {shlex.quote(str(outside))} app; git add -A; git commit -qm swap"
    first = step(swap, cwd=user.project / "app")
    assert (first["error"], first["branch"]) == (None, BRANCH)
    run = step("touch escaped", cwd=user.project / "app")
    assert (outcome(run), list(outside.iterdir())) == (("blocked", "worktree"), [])
    assert "app is a link" in run["error"]


def test_a_scripts_conflict_goes_to_the_person(repo, step, user):
    tip = step()["commit"]
    theirs = user.commit("theirs", {"a.txt": "one\ntheirs\n"})
    run = step()
    assert outcome(run) == ("blocked", "worktree")
    assert "conflicts with main in a.txt" in run["error"]
    assert f"`git switch {BRANCH}` and `git merge {theirs[:12]}`" in run["error"]
    assert (repo.git("rev-parse", BRANCH), repo.branches()) == (tip, [BRANCH])


def test_conditions_are_judged_on_the_branch_after_setup(repo, step, user):
    plan = {"continue": True, "setup": "touch ready"}
    done = "test -e ready && test $(wc -l < a.txt) = 3"
    repo.save(COUNT, worktree=plan, schedule="every 1s", overlap="wait", stop_when=done)
    user("start")
    wait_for(lambda: user.json("get", "job")["state"] == "done", "the end")
    assert (len(lines(repo)), repo.branches(), repo.worktrees()) == (3, [BRANCH], ([], []))
    assert "ready" not in repo.git("ls-tree", "--name-only", BRANCH)


def test_a_step_that_has_passed_survives_its_supervisor(repo, user):
    """The kill comes from `stop_when`, which runs after the check and before the commit."""
    kill = "test -e ~/killed || test $(wc -l < a.txt) = 1 || { touch ~/killed; kill -9 $PPID; }; false"
    repo.save(
        COUNT, worktree={"continue": True}, schedule="continuously", max_runs=2, stop_when=json.dumps(kill)
    )
    user("start")
    wait_for(lambda: user.json("get", "job")["goal"]["why"], "the end")
    assert [run["status"] for run in user.json("runs", "job")] == ["completed", "unknown"]
    assert (lines(repo), repo.branches()) == (["one", "step 1", "step 2"], [BRANCH])


def test_a_confined_step_cannot_move_the_branch_past_its_check(repo, step, user):
    user.install("bwrap", package="bubblewrap")
    tip = step(permissions="confined")["commit"]
    script = (
        f"echo bad >> a.txt; git commit -qam bad; git update-ref refs/heads/{BRANCH} HEAD || echo refused"
    )
    run = step(script, permissions="confined", verify="'false'")
    assert (outcome(run), "refused" in run["output"]) == (("failed", "verify"), True)
    assert repo.git("rev-parse", BRANCH) == tip


def test_a_confined_step_cannot_choose_a_host_for_the_next_checkout(repo, step, user):
    user.install("bwrap", package="bubblewrap")
    run = step("git config -f .lfsconfig lfs.url https://lfs.invalid", permissions="confined")
    assert (run["branch"], "changed .lfsconfig" in run["notes"][-1]) == (None, True)
    assert repo.git("branch", "--list", BRANCH) == ""


def test_the_branch_follows_a_renamed_task(repo, step, user):
    step()
    user("move", "job", "other")
    user("run", "other", "--wait")
    assert (repo.branches(), len(lines(repo, "schedule/other/latest"))) == (["schedule/other/latest"], 3)


def test_one_pull_request_has_all_steps_and_keeps_a_reviewers_commit(repo, step, user):
    with github_for(user) as pulls:
        other = repo.add_remote()
        repo.serve_over_ssh()
        step(plan={"pr": True})
        repo.git("fetch", "-q", cwd=other)
        repo.git("switch", "-q", BRANCH, cwd=other)
        user.commit("review", {"review.txt": "mine\n"}, cwd=other)
        repo.git("push", "-q", cwd=other)

        assert outcome(step(plan={"pr": True})) == ("completed", None)
        pushed = repo.git("rev-parse", BRANCH, cwd=repo.remote)
        assert (len(pulls), len(lines(repo, pushed)), lines(repo, pushed, "review.txt")) == (1, 3, ["mine"])
        assert "Did 1." in pulls[0]["body"]

        repo.git("pull", "-q", cwd=other)
        repo.git("switch", "-q", "main", cwd=other)
        repo.git("merge", "--squash", BRANCH, cwd=other)
        repo.git("commit", "-qm", "squashed", cwd=other)
        repo.git("push", "-q", cwd=other)
        pulls[0]["state"] = "MERGED"
        step(plan={"pr": True})
        assert (len(pulls), repo.git("rev-list", "--count", f"main..{BRANCH}", cwd=repo.remote)) == (2, "1")
