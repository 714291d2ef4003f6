"""What Home, Tasks and History count, name and warn of."""

import time

import pytest
from playwright.sync_api import expect

from runbell.engines.scripted import Say
from tests.agents.real import on
from tests.support import write
from tests.user import task_text

pytestmark = pytest.mark.slow


def test_home_leads_to_what_does_not_fit_and_names_the_weeks_tasks(page, user):
    for number in range(10):
        write(user.tasks / f"broken-{number}.md", task_text("true", schedule="sometimes"))
    user.save("weekly", schedule="mon at 9:15")
    page.goto("/")

    expect(page.locator(".due-tasks a").first).to_have_text("09:15 weekly")
    page.locator("#attention").get_by_role("link", name="2 more").click()
    expect(page.locator("#attention li")).to_have_count(10)

    page.goto("/nowhere")
    expect(page.locator("main .empty p")).to_have_text("There is no page at this address.")


def test_pausing_and_switching_say_what_else_they_touch(page, user):
    for name in ("api", "web"):
        (user.user_home / name).mkdir()
    user.save("audit", cwd="[~/api, ~/web]")
    user.save("late", schedule="every 1h", missed="ask")
    user("stop")
    then = time.time() - 5400
    user.execute("UPDATE tasks SET cursor = ?1, anchor = ?1, next_at = ?1 + 3600 WHERE name = 'late'", then)
    user("start")
    page.goto("/tasks?task=audit")

    page.get_by_role("switch", name="Enabled: audit@api").click()
    expect(page.locator("#toast")).to_contain_text("audit@web")
    expect(page.get_by_role("link", name="1 missed")).to_be_visible()
    page.get_by_role("button", name="Pause everything").click()
    expect(page.get_by_role("dialog")).to_contain_text("Pausing skips the missed runs")
    expect(page.get_by_role("dialog")).to_contain_text("late")


@pytest.mark.agents
@on("claude")
def test_the_spend_is_that_of_the_runs_and_follows_every_filter(agent, page, user):
    used = agent.run(Say("Pelicans."))["usage"]
    user.save("other", "exit 1")
    user("run", "other", "--wait", expect=1)
    tokens = sum(used[f"{kind}_tokens"] for kind in ("input", "output", "cached"))

    def figures(query):
        page.goto(f"/runs{query}")
        page.get_by_text("Figures by day").click()
        return page.locator(".figures td").all_inner_texts()[1:]

    *counts, cost = figures("")
    assert counts == ["2", "1", f"{tokens:,}"]
    assert float(cost.partition("$")[2]) == pytest.approx(used["cost_usd"], abs=0.0001)
    assert figures("?status=failed")[:3] == ["1", "1", "0"]
    assert figures("?status=completed") == figures("?search=pelicans") == ["1", "0", f"{tokens:,}", cost]
