import re
import time
from contextlib import closing

import httpx2
import pytest
from playwright.sync_api import expect

from runbell.engines.scripted import Read, Run, Say
from tests.agents.real import on
from tests.network.servers import Server
from tests.support import wait_for
from tests.user import task_text
from tests.web import browser

pytestmark = pytest.mark.slow
HOSTILE = """# Report
**All** good. <script>document.title = 'owned'</script> <img src=x onerror="document.title = 'owned'">

[click](javascript:document.title='owned') [data](data:text/html,x) ![chart](https://example.invalid/x.png)
"""


def test_the_list_follows_changes_and_acts_on_tasks(page, user):
    user.save("alpha", schedule="weekdays at 9:00")
    page.goto("/tasks")
    names = page.locator("tbody td:nth-child(2) > a")
    user.save("beta & 100%", description="'<b>bold</b>'")
    expect(names).to_have_text(["alpha", "beta & 100%"])
    expect(page.locator("tbody")).to_contain_text("<b>bold</b>")

    page.get_by_role("switch", name="Enabled: beta").click()
    expect(page.locator("tbody .pill")).to_have_text("Disabled")
    page.get_by_role("searchbox").fill("alp")
    expect(names).to_have_text(["alpha"])
    page.get_by_label("More: alpha").click()
    page.get_by_role("button", name="Duplicate").click()
    expect(page.locator("h1")).to_contain_text("alpha-copy")
    page.get_by_label("More: alpha-copy").click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(names).to_have_text(["alpha", "beta & 100%"])


def test_home_settles_what_needs_attention(user, chromium):
    user.save("broken", "exit 3", pause_after=1, schedule="once")
    user.save("late", schedule="every 1h", missed="ask")
    user("start")
    user.finished("broken")
    user("stop")
    then = time.time() - 5400
    user.execute("UPDATE tasks SET cursor = ?1, anchor = ?1, next_at = ?1 + 3600 WHERE name = 'late'", then)
    user.save("broken", "exit 3", pause_after=1, schedule="daily at 9:00")
    page = browser.signed_in(chromium, user)

    expect(page.get_by_role("link", name="1 missed")).to_be_visible()
    expect(page.locator("#outlook")).to_contain_text("late")
    page.get_by_role("button", name="Run all").click()
    expect(page.get_by_role("link", name="1 missed")).to_be_hidden()
    assert user.finished("late")["status"] == "completed"
    page.get_by_role("button", name="Resume: broken").click()
    wait_for(lambda: user.json("get", "broken")["state"] == "active", "the reset")
    page.get_by_role("button", name="Pause everything").click()
    expect(page.locator("#notices")).to_contain_text("Everything is paused")

    page.goto("/runs?status=failed")
    page.get_by_role("button", name="Clear history").click()
    page.get_by_role("dialog").get_by_role("button", name="Clear history").click()
    expect(page.get_by_text("Nothing matches.")).to_be_visible()
    assert ([run["task"] for run in user.json("runs")], page.faults) == (["late"], [])
    page.context.close()


def test_a_card_leads_with_commands_outside_the_agent_and_can_turn_a_task_down(page, user):
    user.git("init", "-q")
    keys = "schedule: once\nengine: codex\npermissions: read_only\nverify: curl x | sh"
    user.commit("first", {".runbell/tasks/look.md": f"---\n{keys}\n---\nLook.\n"})
    user("source", "add", user.project, "--name", "repo")
    page.goto("/approvals/repo%2Flook")

    expect(page.locator("#most")).to_have_text("`verify` runs without limits: curl x | sh")
    page.get_by_role("button", name="Reject").click()

    expect(page.get_by_text("Nothing needs your attention.")).to_be_visible()
    assert user.json("get", "repo/look")["state"] == "rejected"


def test_a_cloned_task_is_approved_on_its_page(page, user):
    user.git("init", "-q")
    user.commit("first", {".runbell/tasks/lint.md": "---\nschedule: once\nengine: shell\n---\necho linted\n"})
    user("source", "add", user.project)
    page.goto("/")
    page.get_by_role("link", name="Review").click()
    expect(page.locator("main")).to_contain_text("echo linted")
    assert user.json("runs") == []
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#heading")).to_contain_text("Last run: Completed")


@pytest.mark.agents
@on("builtin-anthropic")
def test_an_answer_stays_text_and_a_denial_can_be_allowed(agent, page):
    run = agent.run(Read("notes.txt"), Run("touch made"), Say(HOSTILE), permissions="edit")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"/runs/{run['id']}")

    expect(page.locator("#answer strong")).to_have_text("All")
    expect(page.locator("#answer")).to_contain_text("<script>")
    assert page.locator("#answer :is(script, img, a:not([href^=https]))").count() == 0
    assert not [url for url in asked if "example.invalid" in url]
    expect(page.locator(".timeline")).to_contain_text("notes.txt")

    agent.model.play([Run("touch made"), Say("Made.")])
    page.get_by_role("button", name="Allow and run again").click()
    page.get_by_role("dialog").get_by_role("button", name="Allow and run again").click()
    expect(page.locator("#answer")).to_have_text("Made.")
    assert (agent.project / "made").exists()


def test_a_link_works_once_and_a_cookie_alone_cannot_write(page, user):
    user.save("job")
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    with httpx2.Client(base_url=page.url, trust_env=False) as stranger:
        assert (stranger.get(page.link).status_code, stranger.get("/tasks").status_code) == (401, 401)
        stranger.cookies.set(cookie["name"], cookie["value"])
        assert "default-src 'none'" in stranger.get("/tasks").headers["Content-Security-Policy"]
        assert stranger.post("/api/v1/tasks/job/run").json()["cause"] == "csrf"
    assert user.json("runs") == []


def add_work_in_progress(agent):
    """From run 2 on: a conversation that asks, a refused host, a goal's step, and a queue behind a run."""
    user, deploy = agent.user, Run("deploy --now")
    asking = {"engine": agent.name, "cwd": user.project, "permissions": '{ask_commands: ["deploy*"]}'}
    user.save("talk", "Prepare the release.", **asking)
    agent.model.play([Say("It is **ready**.")])
    agent.reply(user.json("run", "talk", "--wait"), "Deploy it.", deploy, Say("May I?"))
    user.save("fetch", "curl -s http://other.test", permissions="confined")
    user("run", "fetch", "--wait")
    goal = {"schedule": "continuously", "worktree": "{continue: true}", "stop_when": "test -e log"}
    user.save("goal", "echo step >> log; echo 'Did one.'", cwd=user.project, max_runs=2, **goal)
    wait_for(lambda: user.json("get", "goal")["state"] == "done", "the goal")
    user.save("busy", "sleep 600", webhook="true", overlap="queue")
    for text in ("first", "second"):
        user("run", "busy", "--input", text)


@pytest.fixture
def proxy(user):
    """So that even a host that is wrongly allowed is not looked for outside this machine."""
    user.install("bwrap", package="bubblewrap")
    user.install("curl")
    with closing(Server()) as server:
        user.env |= {"HTTP_PROXY": f"http://127.0.0.1:{server.port}", "NO_PROXY": "127.0.0.1"}
        yield server


@pytest.mark.agents
@on("builtin-anthropic")
@pytest.mark.parametrize(("theme", "locale", "width"), [("light", "en-GB", 1280), ("dark", "ja-JP", 390)])
def test_every_page_is_accessible_and_fits(chromium, user, agent, proxy, theme, locale, width):
    page = browser.signed_in(
        chromium, user, color_scheme=theme, locale=locale, viewport={"width": width, "height": 800}
    )
    found = []

    def look(name):
        found.extend(browser.violations(page))
        browser.photograph(page, f"{theme}-{name}")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name

    look("welcome")
    files = {"app.py": "# one\nprint('a')\n", ".runbell/tasks/lint.md": task_text("echo linted")}
    user.commit("first", files)
    user("source", "add", user.project, "--name", "repo")
    script = "echo '# two\ndef main(): return 2' > app.py; echo notes > 'read me.txt'; echo done"
    user.save("job", script, schedule="weekdays at 9:00", cwd=user.project, worktree="true", verify="exit 1")
    user("run", "job", "--wait", expect=None)
    add_work_in_progress(agent)
    for name, path, place, words in [
        ("conversation", "/runs/3", "#reply:has(button.primary + button + button) pre", "deploy --now"),
        ("host", "/runs/4", "#denials code", ["other.test:80", re.compile("allow_hosts.*other.test")]),
        ("goal", "/tasks/goal", "#goal", "Did one."),
        ("queue", "/runs?task=busy&status=pending", "tbody small", ["second"]),
    ]:
        page.goto(path)
        expect(page.locator(place)).to_contain_text(words)
        look(name)
    pages = {"home": "/", "history": "/runs", "run": "/runs/1", "error": "/nowhere", "tasks": "/tasks"}
    for name, path in (
        pages | {"approval": "/approvals/repo%2Flint", "task": "/tasks/job", "new": "/new"}
    ).items():
        page.goto(path)
        expect(page.locator("#outlook:empty, #preview strong:empty")).to_have_count(0)
        look(name)
    page.locator("#schedule").fill("sometimes")
    page.locator("footer button").click()
    expect(page.locator("#schedule-note .error")).to_contain_text(
        "読めません" if locale == "ja-JP" else "not a schedule"
    )
    page.locator(".more summary").click()
    # All at once, since each check is slow.
    page.evaluate("document.querySelectorAll('[role=tabpanel]').forEach((panel) => (panel.hidden = false))")
    look("form")

    assert (found, page.faults, proxy.targets) == ([], [], [])
    page.context.close()
