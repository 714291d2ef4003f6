import pytest
from playwright.sync_api import expect

from runbell.engines.scripted import Run, Say
from tests.agents.real import PROGRAMS, on

pytestmark = pytest.mark.slow


def test_a_live_run_keeps_a_selection_and_a_click_that_has_begun(page, user, api):
    user.save("count", "n=0; while :; do echo line-$((n += 1)); sleep 0.3; done")
    page.goto(f"/runs/{api.post('/tasks/count/run').json()['id']}")
    steps = page.locator(".timeline pre")
    steps.first.select_text()
    selected = page.evaluate("getSelection().toString()")
    steps.nth(steps.count() + 2).wait_for()
    assert page.evaluate("getSelection().toString()") == selected != ""

    page.get_by_role("button", name="Cancel").hover()
    page.mouse.down()
    steps.nth(steps.count() + 2).wait_for()
    page.mouse.up()

    expect(page.locator("h1 .pill")).to_have_text("Cancelled")


def test_the_list_keeps_its_filter_and_a_double_click_acts_once(page, user):
    for name in ("one", "other"):
        user.save(name, "echo needle")
    user.save("third")
    user("pause", "--until", "2h")
    page.goto("/tasks?q=needle")
    expect(page.locator("#notices")).to_contain_text("paused until")
    names = page.locator("tbody td:nth-child(2) > a")
    page.get_by_label("More: one").click()
    page.get_by_role("button", name="Duplicate").dblclick()
    expect(page.locator("h1")).to_contain_text("one-copy")
    assert user.json("runs") == []

    page.goto("/tasks?q=needle")
    page.get_by_label("More: other").click()
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("other.md")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(names).to_have_text(["one", "one-copy"])


@pytest.mark.agents
@on(*PROGRAMS, "builtin-anthropic")
def test_a_command_shows_while_it_runs_and_after_it_is_cancelled(agent, page):
    agent.save(Run("echo quick"), Run("sleep 597"), Say("Never."))
    page.goto(f"/runs/{agent.user.json('run', 'job')['id']}")

    expect(page.locator(".under-way code")).to_have_text(["sleep 597"])
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1 .pill")).to_have_text("Cancelled")
    expect(page.locator(".timeline code")).to_have_text(["echo quick", "sleep 597"])
    expect(page.locator(".timeline")).not_to_contain_text("Running")
