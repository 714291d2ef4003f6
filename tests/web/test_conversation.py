import pytest
from playwright.sync_api import expect

from runbell.engines.scripted import Run, Say
from tests.agents.real import on

pytestmark = [pytest.mark.agents, on("codex")]
ASKING = {"permissions": '{ask_commands: ["deploy*"]}', "worktree": "true"}


def test_a_person_allows_a_command_and_replies_on_the_runs_page(agent, page):
    deployed, deploy = agent.stand_in("deploy"), Run("deploy '<b>now</b>'")
    agent.run(Run("echo one > a"), deploy, Say("It is **ready**."), **ASKING)
    page.goto("/")
    page.locator("#questions").get_by_role("link", name="Reply").click()
    expect(page.locator("h1")).to_contain_text("Waiting for you")
    expect(page.locator("#reply pre")).to_have_text(deploy.command)

    agent.model.play([deploy, Say("It is out.")])
    page.get_by_role("button", name="Allow", exact=True).click()
    expect(page.locator("#answer")).to_have_text("It is out.")
    assert deployed.read_text() == "<b>now</b>\n"

    agent.model.play([Run("echo two > b"), Say("Noted.")])
    page.locator("#reply-text").fill("Add <i>b</i>\nas well.")
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#answer")).to_have_text("Noted.")
    page.goto("/runs/1")
    expect(page.locator(".turn")).to_contain_text(["Answered", "Allowed once: deploy", "Add <i>b</i>"])
    expect(page.locator(".diff .added")).to_have_text(["+one", "+two"])


def test_the_token_may_reply_and_refuse_but_not_allow(agent, api):
    deployed = agent.stand_in("deploy")
    agent.run(Run("deploy"), Say("May I?"), **ASKING)
    assert api.post("/runs/1/reply", json={"decision": "allow"}).status_code == 403
    agent.model.play([Say("Very well.")])
    sent = api.post("/runs/job/reply", json={"decision": "deny", "text": "Not today."})
    assert (sent.status_code, sent.json()["reply_to"]) == (202, 1)
    agent.user("logs", "-f", 2)
    assert (agent.model.heard("Not today."), deployed.exists()) == (True, False)
