"""Seeing and clearing a queue through the dashboard, the API and MCP."""

import pytest
from playwright.sync_api import expect

from tests.mcp.client import connected
from tests.support import wait_for

pytestmark = pytest.mark.slow


def keep_busy(user):
    user.save("job", "sleep 600", webhook="true", overlap="queue")
    user("run", "job", "--input", "first")
    wait_for(lambda: user.json("show", "1")["status"] == "running", "the first run")


def statuses(user):
    return [run["status"] for run in user.json("runs")]


def test_the_dashboard_shows_a_queue_and_clears_it(page, user):
    keep_busy(user)
    for text in ("<b>second</b>", "third"):
        user("run", "job", "--input", text)

    page.goto("/tasks")
    page.get_by_role("link", name="2 queued").click()
    expect(page.locator("tbody small")).to_have_text(["third", "<b>second</b>"])
    page.goto("/")
    page.get_by_role("button", name="Clear queue").click()
    page.get_by_role("dialog").get_by_role("button", name="Clear queue").click()

    expect(page.get_by_role("link", name="2 queued")).to_have_count(0)
    assert statuses(user) == ["cancelled", "cancelled", "running"]


def test_the_form_adds_a_second_task_to_after(page, user):
    user.save("sum", after="a")
    page.goto("/tasks/sum")
    page.get_by_role("tab", name="Triggers and alerts").click()
    page.get_by_label("After another task").fill("a\nb")
    with page.expect_navigation():
        page.locator("footer button").click()
    assert user.json("get", "sum")["after"] == ["a", "b"]


def test_programs_and_agents_add_to_a_queue_see_it_and_clear_it(api, user):
    keep_busy(user)
    assert api.post("/tasks/job/run", json={"input": "second", "event": "issues"}).json()["input"] == "second"
    assert api.get("/tasks/job").json()["queued"] == 1
    assert api.delete("/tasks/job/queue").json() == {"cancelled": [2]}

    with connected(user, "--client", "codex") as tools:
        assert "previous run" in tools("schedule_run", name="job", input="third")["message"]
        assert tools("schedule_list")["tasks"][0]["queued"] == 1
        assert [run["input"] for run in tools("schedule_runs", status="pending")["runs"]] == ["third"]
        assert tools("schedule_cancel", name="job", queued=True) == {"cancelled": 1}
    assert statuses(user) == ["cancelled", "cancelled", "running"]
