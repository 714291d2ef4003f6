"""Tasks that events start, from the dashboard."""

import pytest
from playwright.sync_api import expect

from tests.web.test_editor import save

pytestmark = pytest.mark.slow


def test_run_again_sends_the_same_event(page, user):
    user.save("job", 'echo "got $RUNBELL_INPUT"; false', webhook="true", pause_after=0)
    run = user.json("run", "job", "--input", "hello", "--wait", expect=1)

    for number, start in enumerate((f"/runs/{run['id']}", "/"), 1):
        page.goto(start)
        page.get_by_role("button", name="Run again").click()
        expect(page.locator("h1")).to_contain_text(f"#{run['id'] + number}")
        expect(page.locator("#answer")).to_have_text("got hello")


def test_the_form_keeps_the_watch_and_the_queue_of_a_template(page, user):
    page.goto("/new?template=issue-triage")
    expect(page.locator("#name")).to_have_value("issue-triage")
    page.locator("#engine").select_option("codex")
    save(page)

    task = user.json("get", "issue-triage")
    assert (task["schedule"], task["overlap"]) == ("manual", "queue")
    assert task["watches"].startswith("gh issue list")
