"""Each recipe as the manual has it, with only its `cwd` made to exist and the model scripted."""

import json
import re
from pathlib import Path

import httpx2
import psutil
import pytest

from runbell.engines.scripted import Run, Say, Write
from tests.agents.real import on
from tests.review.github import github_for
from tests.signals.receivers import Web, receiver
from tests.support import outcome, wait_for, write

pytestmark = [pytest.mark.agents, on("claude")]
PAGE = (Path(__file__).parents[2] / "docs/how-to/recipes.md").read_text()
RECIPES = dict(re.findall(r"(?s)## ([\w-]+)\n.*?```markdown\n(.*?)```", PAGE))


@pytest.fixture
def user(user):
    user.install("make", "grep")
    user.install("bwrap", package="bubblewrap")
    (user.user_home / "projects").mkdir()
    (user.user_home / "projects/my-app").symlink_to(user.project)
    return user


def save(user, *names):
    for name in names:
        write(user.tasks / f"{name}.md", RECIPES[name])
    user("check")


def fall_due(user, name):
    """Its next slot, without the wait: the schedule alone is replaced, for one run."""
    last = [run["id"] for run in user.json("runs", name)[:1]]
    user("update", name, "--in", "1s")
    wait_for(
        lambda: [run["id"] for run in user.json("runs", name)[:1] if run["finished_at"]] not in ([], last),
        "a run",
    )
    return user.json("show", user.json("runs", name)[0]["id"])


def test_review_commits(agent, user):
    save(user, "review-commits")
    agent.model.play([Run("git show --stat"), Say("NOTHING_TO_REPORT")])
    assert (outcome(fall_due(user, "review-commits")), user.json("inbox")) == (("completed", None), [])
    assert agent.model.heard("notes.txt")
    assert outcome(fall_due(user, "review-commits")) == ("skipped", "only_if")


def test_fix_tests_and_explain_failure(agent, user):
    user.commit("tests", {"Makefile": "test:\n\tcat fixed\n"})
    save(user, "fix-tests", "explain-failure")
    agent.model.play([Say("Start with the Makefile.")])
    assert outcome(fall_due(user, "fix-tests")) == ("failed", "verify")
    assert "cat: fixed" in user.finished("explain-failure")["prompt"]

    agent.model.play([Run("echo yes > fixed"), Say("It was missing.")])
    assert fall_due(user, "fix-tests")["verify"]["passed"]
    user("apply", "fix-tests")
    assert outcome(fall_due(user, "fix-tests")) == ("skipped", "only_if")


def test_clear_todo(agent, user):
    user.install("sed")
    items = "".join(f"- [ ] item {number}\n" for number in range(1, 6))
    user.commit("a list", {"TODO.md": items, "Makefile": "test:\n\t! ls broken\n"})
    # Whichever item the files show as open, so a step that began from the base would do the first again.
    do_one = "n=$(grep -m1 -F '[ ]' TODO.md | tr -dc 0-9); touch done-$n; sed -i '0,/\\[ ]/s//[x]/' TODO.md"
    good, bad = ([Run(do_one + more), Say("Did an item.")] for more in ("", "; touch broken"))
    agent.model.play([*good, *good, *bad, *good, *good, *good])
    save(user, "clear-todo")
    with receiver(Web) as web:
        user("update", "clear-todo", "--set", f"notify=[json://{web.address}/]")
        wait_for(lambda: len(agent.model.turns) >= 3, "the second step", 120)
        psutil.Process(json.loads((user.home / "daemon.json").read_text())["pid"]).kill()
        wait_for(lambda: len(agent.model.turns) >= 4, "the step to go on without a daemon", 120)
        user("start")
        (report,) = wait_for(lambda: web.got, "the report", 240)

    ends = [outcome(run) for run in reversed(user.json("runs", "clear-todo"))]
    assert ends == [("completed", None)] * 2 + [("failed", "verify")] + [("completed", None)] * 3
    assert "`make test` exited with code 2" in json.dumps(agent.model.turns[6])
    assert user.git("branch", "--list", "schedule/*").split() == ["schedule/clear-todo/latest"]
    assert report["title"] == "Runbell: clear-todo: goal met"
    for said in ("5 good, 1 not", "6 files changed", "runbell apply clear-todo", "1,320 tokens; $"):
        assert said in report["message"]
    assert (len(user.json("notify", "log")), len(user.json("inbox"))) == (1, 1)

    user("apply", "clear-todo")
    assert (user.project / "TODO.md").read_text() == items.replace("[ ]", "[x]")
    assert (len(list(user.project.glob("done-*"))), (user.project / "broken").exists()) == (5, False)


def test_watch_deploy(agent, user):
    conclusion = write(user.user_home / "conclusion", "")
    write(user.bin / "gh", f"#!/bin/sh\ncat {conclusion}\n").chmod(0o755)
    agent.model.play([Run("gh run view 7"), Say("Still building.")])
    save(user, "watch-deploy")
    user("start")
    run = user.finished("watch-deploy")
    assert (run["output"], run["denials"]) == ("Still building.", [])

    conclusion.write_text("success\n")
    assert outcome(fall_due(user, "watch-deploy")) == ("skipped", "stop_when")


def test_triage_issue(agent, user):
    save(user, "triage-issue")
    agent.model.play([Say("It is real.")])
    hook = user.json("webhook", "triage-issue")

    def send(action):
        issue, headers = (
            {"action": action, "title": "It crashes"},
            {"Authorization": f"Bearer {hook['secret']}", "X-GitHub-Event": "issues"},
        )
        return httpx2.post(hook["url"], json=issue, headers=headers, trust_env=False, timeout=60).json()[
            "run"
        ]

    send("closed")
    assert outcome(user.finished("triage-issue")) == ("skipped", "only_if")
    run = send("opened")
    wait_for(lambda: user.json("show", run)["output"] == "It is real.", "the answer")
    assert agent.model.heard("It crashes")


def take_baseline(user, name):
    """`gh` is told the repository, so that git has no remote to fetch from."""
    user.env["GH_REPO"] = "acme/app"
    save(user, name)
    user("update", name, "--set", "watch.every=1s")
    wait_for(lambda: user.json("get", name)["watch_looked_at"], "the first look")
    assert (user.json("get", name)["watch_error"], user.json("runs", name)) == (None, [])


def test_triage_new_issues(agent, user):
    issues = [{"number": 1, "title": "Old news", "body": ""}]
    agent.model.play([Say("It is real.")])
    with github_for(user, issues=issues):
        take_baseline(user, "triage-new-issues")
        issues.append({"number": 2, "title": "It crashes", "body": "On an empty file."})
        assert user.finished("triage-new-issues")["output"] == "It is real."
    assert agent.model.heard("On an empty file.")
    assert len(user.json("runs", "triage-new-issues")) == 1


def test_repair_ci(agent, user):
    user.install("tail")
    user.commit("tests", {"Makefile": "test:\n\tcat fixed\n"})
    user.git("branch", "-M", "main")
    ci_runs = [{"id": 20_000_000_001, "conclusion": "success"}]
    agent.model.play([Run("echo yes > fixed"), Say("It was missing.")])
    with github_for(user, ci_runs=ci_runs):
        take_baseline(user, "repair-ci")
        ci_runs.append({"id": 20_000_000_002, "conclusion": "failure", "log": "fixed: No such file\n"})
        run = user.finished("repair-ci")
    assert outcome(run) == ("completed", None)
    assert agent.model.heard("fixed: No such file")
    assert user.git("show", f"{run['branch']}:fixed") == "yes"


def test_file_inbox(agent, user):
    user.install("mv")
    (inbox := user.user_home / "Documents/Inbox").mkdir(parents=True)
    (bills := inbox.with_name("Bills")).mkdir()
    filing = Run("mv 'Inbox/Scan 1.txt' 'Bills/2030-01-07 gas.txt'")
    agent.model.play([filing, Write(inbox / "filed.txt", "The gas bill.\n"), Say("It is in Bills.")])
    save(user, "file-inbox")
    user("start")
    scan = write(inbox / "Scan 1.txt", "Gas: 40")
    assert user.finished("file-inbox")["output"] == "It is in Bills."
    assert agent.model.heard(str(scan))
    assert (bills / "2030-01-07 gas.txt").read_text() == "Gas: 40"
    wait_for(lambda: "Inbox/filed.txt" in str(user.json("show", "file-inbox")["notes"]), "its own write")
    assert len(user.json("runs", "file-inbox")) == 1
