"""A task with many directories, and a person's overrides, through every way in."""

import pytest
from playwright.sync_api import expect

from tests.mcp.client import connected
from tests.support import wait_for
from tests.web.browser import violations

pytestmark = pytest.mark.slow
NAMES = ["audit@<i>", "audit@api", "audit@web"]


@pytest.fixture
def audit(user):
    """Over three repositories, of which `web` fails."""
    for name in ("<i>", "api", "web"):
        (folder := user.user_home / "work" / name).mkdir(parents=True)
        user.git("init", "-q", cwd=folder)
        user.commit("Begin", {"broken" if name == "web" else "fine": ""}, cwd=folder)
    user.save("audit", "echo checked | tee report; test ! -e broken", cwd="~/work/*", worktree="true")
    user.install("tee")
    return user


def test_the_commands_show_one_row_that_opens_and_json_has_each(audit):
    ended = audit.json("run", "audit", "--wait", expect=1)
    assert [(run["task"], bool(run["commit"])) for run in ended] == [(name, True) for name in NAMES]

    (row,) = audit("list").stdout.splitlines()[1:]
    assert ("audit (3 directories)" in row, "2 completed, 1 failed" in row) == (True, True)
    assert [line.split()[0] for line in audit("list", "audit").stdout.splitlines()[1:]] == NAMES
    assert [task["name"] for task in audit.json("list")] == NAMES
    assert "~/work/api" in audit("get", "audit").stdout

    folded = audit("inbox").stdout
    assert ("audit  2 completed, 1 failed" in folded, "checked" in folded) == (True, False)
    assert len(audit.json("inbox", "--peek")) == 3
    assert audit("inbox", "audit").stdout.count("checked") == 3
    assert audit.json("inbox") == []


def test_a_round_that_an_agent_starts_is_cancelled_whole(audit):
    audit("config", "set", "max_concurrent", "1")
    audit.save("audit", "sleep 600", cwd="~/work/*")
    with connected(audit) as tools:
        tools("schedule_run", name="audit")
        created = tools(
            "schedule_create", name="wide", prompt="Hi.", schedule="manual", cwd="../work/*", engine="codex"
        )

    assert created["needs_approval"] == ["~/work/* is outside the project"]
    assert "3 cancelled" in audit("cancel", "audit").stdout
    assert "any that comes to match, and now ~/work/<i>, ~/work/api" in audit.approve("wide")


def test_the_dashboard_shows_one_row_that_opens(audit, page):
    page.goto("/tasks")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("button", name="Run now").click()
    wait_for(lambda: sum(bool(run["finished_at"]) for run in audit.json("runs")) == 3, "the round")

    page.goto("/tasks")
    assert violations(page) == []
    page.get_by_role("link", name="3 directories").click()
    expect(page.locator("tbody td:nth-child(2) > a")).to_have_text(NAMES)

    page.goto("/")
    expect(page.locator(".group").get_by_role("link")).to_have_count(0)
    page.locator(".group summary").click()
    expect(page.locator(".group").get_by_role("link").first).to_have_text("audit@web")
    assert violations(page) == []

    audit("config", "set", "overrides.audit.notify", "[]")
    page.goto("/tasks/audit")
    expect(page.get_by_role("link", name="3 directories")).to_be_visible()
    expect(page.get_by_text("runbell config unset overrides.audit.notify")).to_be_visible()
