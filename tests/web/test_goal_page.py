import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_a_tasks_page_follows_its_goal_and_applies_the_whole_branch(page, user):
    user.git("init", "-q", "-b", "main")
    user.commit("first", {"log": ""})
    script = "until [ -e ~/go ]; do sleep 0.1; done; echo step >> log; echo '<b>Did</b> one.'"
    keys = {"worktree": "{continue: true}", "stop_when": "test $(wc -l < log) = 2", "cwd": user.project}
    user.save("job", script, schedule="continuously", max_runs=5, **keys)
    page.goto("/tasks/job")
    expect(goal := page.locator("#goal")).to_contain_text("Under way")

    (user.user_home / "go").touch()
    for text in ("Goal met", "2 of 2 steps were good", "<b>Did</b> one.", "2 insertions"):
        expect(goal).to_contain_text(text, timeout=60_000)
    goal.get_by_role("button", name="Apply").click()
    page.get_by_role("dialog").get_by_role("button", name="Apply").click()
    expect(goal).to_contain_text("Applied")
    assert (user.project / "log").read_text() == "step\nstep\n"
