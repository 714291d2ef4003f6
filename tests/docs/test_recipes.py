"""Each recipe as the manual has it, with only its `cwd` made to exist and the model scripted."""

import re
from pathlib import Path

import httpx2
import pytest

from runbell.engines.scripted import Run, Say
from tests.agents.real import on
from tests.support import outcome, wait_for, write

pytestmark = [pytest.mark.agents, on("claude")]
PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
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
            {"Authorization": f"Bearer {hook['secret']}"},
        )
        return httpx2.post(hook["url"], json=issue, headers=headers, trust_env=False, timeout=60).json()[
            "run"
        ]

    send("closed")
    assert outcome(user.finished("triage-issue")) == ("skipped", "only_if")
    run = send("opened")
    wait_for(lambda: user.json("show", run)["output"] == "It is real.", "the answer")
    assert agent.model.heard("It crashes")
