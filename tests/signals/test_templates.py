import pytest

from runbell.engines.scripted import Say
from tests.agents.real import on
from tests.review.github import github_for
from tests.support import wait_for


@pytest.mark.agents
@on("claude")
def test_issue_triage_looks_into_a_new_issue(agent, user):
    issues = [{"number": 1, "title": "Old news", "body": ""}]
    agent.model.play([Say("It is real.")])
    user.env["GH_REPO"] = "acme/app"
    with github_for(user, issues=issues):
        user("create", "triage", "--template", "issue-triage", "--set", "watch.every=1s")
        wait_for(lambda: user.json("get", "triage")["watch_looked_at"], "the first look")
        issues.append({"number": 2, "title": "It crashes", "body": "On an empty file."})
        assert user.finished("triage")["output"] == "It is real."
    assert agent.model.heard("On an empty file.")
    assert len(user.json("runs", "triage")) == 1
