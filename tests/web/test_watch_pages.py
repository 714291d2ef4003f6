import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_a_failing_watch_is_shown_and_corrected_in_the_form(page, user):
    page.goto("/")
    user.save("news", schedule=None, cwd=user.project, watch="{command: echo '<b>no' login >&2; exit 3}")
    page.goto("/tasks")
    expect(page.locator("#list")).to_contain_text("Watches: echo '<b>no' login")
    expect(page.locator("#list")).to_contain_text("A look failed")
    page.goto("/")
    expect(page.locator("#home")).to_contain_text("<b>no login")

    page.get_by_role("link", name="news").click()
    expect(page.locator("#heading")).to_contain_text("exited with code 3")
    page.get_by_role("tab", name="Triggers and alerts").click()
    page.get_by_label("Or watch a command").fill("")
    page.get_by_label("Watch files").fill("*.pdf")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#heading")).to_contain_text("Watches: *.pdf")
    expect(page.locator("#heading")).not_to_contain_text("A look failed")
    assert user.json("get", "news")["watch"] == {"files": "*.pdf", "command": None, "every": "5m"}
