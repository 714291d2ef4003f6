"""Searching the history in the dashboard, the API and MCP."""

import pytest
from playwright.sync_api import expect

from tests.mcp.client import connected

pytestmark = pytest.mark.slow


def test_every_way_in_finds_the_same_run_and_clearing_takes_only_that(page, api, user):
    for name, answer in {"bird": "<b>鷺</b> came", "other": "nothing came"}.items():
        user.save(name, f"echo '{answer}'")
        user("run", name, "--wait")

    assert [run["task"] for run in api.get("/runs", params={"search": "鷺 CAME"}).json()] == ["bird"]
    with connected(user) as tools:
        found = tools("schedule_runs", search="鷺")
    assert (found["total"], found["runs"][0]["excerpt"]) == (1, "<b>鷺</b> came")

    page.goto("/runs")
    page.get_by_label("Words in the answer").fill("鷺")
    expect(page.locator("tbody tr small")).to_have_text(["<b>鷺</b> came"])
    page.get_by_role("button", name="Clear history").click()
    page.get_by_role("dialog").get_by_role("button", name="Clear history").click()
    expect(page.locator("#list")).to_contain_text("Nothing matches.")
    assert [run["task"] for run in user.json("runs")] == ["other"]
