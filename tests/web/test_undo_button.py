import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_a_run_in_the_checkout_is_shown_undone_and_redone(page, user):
    user.git("init", "-q", "-b", "main")
    user.commit("first", {"a.txt": "one\n"})
    user.save("tidy", "echo '<b>two</b>' > a.txt; echo x > $'\\xff'; git branch side", cwd=user.project)
    run = user.json("run", "tidy", "--wait")
    page.goto("/")
    expect(page.locator("#home")).to_contain_text("Other branches side")
    page.goto(f"/runs/{run['id']}")
    expect(page.locator(".diff .added").first).to_have_text("+<b>two</b>")
    for button, then, text in (("Undo", "Redo", "one\n"), ("Redo", "Undo", "<b>two</b>\n")):
        page.get_by_role("button", name=button).click()
        page.get_by_role("dialog").get_by_role("button", name=button).click()
        expect(page.locator("#run").get_by_role("button", name=then)).to_be_visible()
        assert (user.project / "a.txt").read_text() == text
