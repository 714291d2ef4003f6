"""Memory and a journal, in the dashboard."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_a_journal_is_made_from_its_template_and_a_run_shows_its_change_to_the_memory(page, user):
    page.goto("/new?template=notes-digest&engine=shell")
    expect(page.locator("#name")).to_have_value("notes-digest")
    page.locator("#cwd").fill(str(user.project))
    page.locator("#prompt").fill('echo entry; echo "<b>seen</b>" > "$RUNBELL_MEMORY_FILE"')
    page.get_by_role("tab", name="Permissions").click()
    page.get_by_label("Preset").select_option("full")
    page.get_by_role("tab", name="Skills and context").click()
    page.get_by_label("Keep notes from run to run").check()
    with page.expect_navigation():
        page.locator("footer button").click()
    assert user.json("get", "notes-digest")["output"] == {"path": "Digest.md", "append": True}

    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#memory .added")).to_have_text("+<b>seen</b>")
    assert (user.project / "Digest.md").read_text().endswith(" notes-digest\n\nentry\n")
