import re

import pytest
from playwright.sync_api import expect

from runbell.engines.scripted import Say
from tests.agents.real import on
from tests.support import write
from tests.user import task_text

pytestmark = pytest.mark.slow


def save(page):
    with page.expect_navigation():
        page.locator("footer button").click()


def test_a_task_is_created_run_watched_reviewed_and_applied(page, user):
    user.git("init", "-q", "-b", "main")
    user.commit("first", {"a.txt": "one\n"})
    go = user.user_home / "go"

    page.get_by_role("link", name="New task").click()
    page.locator("#name").fill("tidy")
    page.locator("#cwd").fill(str(user.project))
    page.locator("#prompt").fill(f"echo began; until [ -e {go} ]; do sleep 0.1; done; echo two > a.txt")
    page.locator("#engine").select_option("shell")
    page.get_by_role("tab", name="Worktree").click()
    page.get_by_label("Run in a throwaway git worktree").check()
    save(page)
    page.get_by_role("button", name="Run now").click()
    expect(page.locator(".timeline")).to_contain_text("began")
    expect(page.locator("h1 .pill")).to_have_text("Running")

    go.touch()
    expect(page.locator(".diff .added")).to_have_text("+two")
    page.get_by_role("button", name="Apply").click()
    page.get_by_role("dialog").get_by_role("button", name="Apply").click()
    expect(page.locator("#toast")).to_contain_text("Applied to main in ~/my project")
    assert (user.project / "a.txt").read_text() == "two\n"
    assert user.json("inbox") == []


def test_the_builder_previews_what_it_will_save(page):
    page.goto("/new")
    repeat, summary = page.get_by_label("Repeat"), page.locator("#preview strong")
    for kind, part, value, saved, words in [
        ("every", "count", "40", "every 40m", "40 minutes"),
        ("every", "count", "90", "every 90m", "90 minutes|1 hour,? (and )?30 minutes"),
        ("hourly", "minute", "5", "hourly at :05", "5"),
        ("weekdays", "time", "07:30", "weekdays at 07:30", "weekday.*7:30"),
        ("weekly", "time", "08:00", "mon at 08:00", "Mon.*8:00"),
    ]:
        repeat.select_option(kind)
        page.locator(f"[name={part}]").fill(value)
        expect(page.locator("#schedule")).to_have_value(saved)
        expect(summary).to_have_text(re.compile(words, re.I))
        expect(page.locator("#preview li")).to_have_count(5)

    repeat.select_option("monthly")
    page.get_by_label("Day of the month").select_option("last")
    expect(summary).to_contain_text("last")
    page.locator("#schedule").fill("monthly on 31 at 9:00")
    expect(page.locator("#preview .error")).to_contain_text("Some months do not have that day")
    repeat.select_option("at")
    expect(page.locator("#preview li")).to_have_count(1)


def test_an_edit_changes_only_its_keys_and_an_error_loses_nothing(page, user):
    write(user.project / "job.md", "echo from the file")
    write(user.project / "AGENTS.md")
    keys = {"schedule": "'0 9 * * *' # mine", "cwd": user.project, "prompt_file": "job.md", "env": "{A: b}"}
    text = task_text("", **keys)
    path = write(user.tasks / "job.md", text)
    page.goto("/tasks/job")
    expect(page.locator("#recommended option")).to_have_text(["AGENTS.md"])
    page.locator("#description").fill("Nightly")
    page.get_by_role("tab", name="Limits").click()
    page.locator("#timeout").fill("soon")
    page.get_by_role("tab", name="General").click()
    page.locator("footer button").click()

    expect(page.locator("#timeout")).to_be_focused()
    expect(page.locator("#timeout-note .error")).to_contain_text("soon")
    assert path.read_text() == text
    page.locator("#timeout").fill("5m")
    save(page)
    assert sorted(path.read_text().splitlines()) == sorted(
        [*text.splitlines(), "description: Nightly", "timeout: 5m"]
    )


def test_a_save_over_a_newer_edit_shows_the_conflict(page, user):
    user.save("job", verify='"make lint\\nmake test"')
    page.goto("/tasks/job")
    page.get_by_role("switch").click()
    expect(page.get_by_role("switch")).not_to_be_checked()
    page.get_by_role("tab", name="Worktree").click()
    page.get_by_label("Tries to fix it").fill("0")
    save(page)  # its own switch is no conflict
    assert user.json("get", "job")["verify"]["command"] == "make lint\nmake test"

    page.get_by_text("More options").click()
    page.locator("#description").fill("Mine")
    user("update", "job", "--timeout", "7m")
    page.locator("footer button").click()

    expect(page.locator("#conflict .added")).to_have_text("+timeout: 7m")
    with page.expect_navigation():
        page.get_by_role("button", name="Save mine over it").click()
    assert {"description: Mine", "timeout: 7m"} < set((user.tasks / "job.md").read_text().splitlines())


def test_a_broken_file_is_mended_as_text_and_tabs_follow_the_keys(page, user):
    user.save("job", schedule="sometimes")
    page.goto("/tasks/job")
    expect(page.locator("#text-note .error")).to_contain_text("sometimes")
    page.locator("#text").fill(page.locator("#text").input_value().replace("sometimes", "manual"))
    save(page)

    page.get_by_role("tab", name="General").focus()
    for key, name in [
        ("ArrowRight", "Permissions"),
        ("End", "File"),
        ("ArrowRight", "General"),
        ("ArrowLeft", "File"),
        ("Home", "General"),
    ]:
        page.keyboard.press(key)
        expect(page.get_by_role("tab", name=name, selected=True)).to_be_focused()
        expect(page.get_by_role("tabpanel")).to_have_accessible_name(name)


def test_a_first_visit_leads_from_a_template_to_a_task(page, user):
    expect(page.get_by_text("Agents on this machine")).to_be_visible()
    page.get_by_role("link", name="repo-health").click()
    expect(page.locator("#name")).to_have_value("repo-health")
    page.locator("#engine").select_option("codex")
    page.get_by_role("tab", name="MCP servers").click()
    page.get_by_role("button", name="Add a server").click()
    page.locator(".server [name=name]").fill("docs")
    page.get_by_label("Command or URL").fill("docs-server --quiet")
    save(page)

    task = user.json("get", "repo-health")
    assert (task["engine"], task["permissions"]) == ("codex", "read_only")
    page.get_by_role("tab", name="MCP servers").click()
    expect(page.get_by_label("Command or URL")).to_have_value("docs-server --quiet")


def test_a_rule_beside_the_default_preset_keeps_that_preset(page, user):
    user("config", "set", "defaults.permissions", "read_only")
    user.save("job", "Look.", engine="codex")
    page.goto("/tasks/job")

    page.get_by_role("tab", name="Permissions").click()
    page.get_by_label("Preset").select_option("")
    page.get_by_label("Denied commands").fill("make")
    save(page)

    rules = user.json("get", "job")["permissions"]
    assert (rules["preset"], rules["deny_commands"]) == ("read_only", ["make"])


def test_a_new_task_is_confined_where_that_works(page, user):
    user.install("bwrap", package="bubblewrap")
    page.goto("/new")
    page.locator("#name").fill("job")
    page.locator("#prompt").fill("true")
    page.locator("#engine").select_option("shell")
    page.get_by_role("tab", name="Permissions").click()
    page.get_by_label("Allowed hosts").fill("packages")
    save(page)

    rules = user.json("get", "job")["permissions"]
    assert (rules["preset"], rules["allow_hosts"]) == ("confined", ["packages"])


def test_every_error_shows_at_once_beside_its_field(page, user):
    user.save("Taken")
    page.goto("/new")
    for key, value in {"name": "taken", "cwd": "~/nowhere", "schedule": "sometimes"}.items():
        page.locator(f"#{key}").fill(value)
    page.locator("footer button").click()

    for key, words in {
        "name": "one file",
        "cwd": "~/nowhere",
        "schedule": "sometimes",
        "prompt": "missing",
    }.items():
        expect(page.locator(f"#{key}-note .error")).to_contain_text(words)
    assert [path.name for path in user.tasks.iterdir()] == ["Taken.md"]


def test_a_task_without_a_name_is_named_after_its_prompt(page, user):
    user.save("Check-the-CI-logs")
    for prompt, name in {
        "# Check the CI logs, then report.": "check-the-ci",
        "Check the CI logs.\nThen report.": "check-the-ci-logs-2",
        "ログを調べて、報告する。": "ログを調べて",
        "../?": "task",
    }.items():
        page.goto("/new")
        page.locator("#prompt").fill(prompt)
        page.locator("#engine").select_option("shell")
        save(page)
        assert user.json("get", name)["prompt"].strip() == prompt


def test_a_template_keeps_what_was_typed_and_leaves_nothing_behind(page, user):
    page.goto("/new")
    page.locator("#schedule").fill("daily at 6:00")
    page.locator("#engine").select_option("codex")
    page.locator("#template").select_option("test-stability")
    expect(page.locator("#toast")).to_contain_text("Yours were kept")
    page.locator("footer button").click()
    expect(page.locator("#cwd-note .error")).to_contain_text("git repository")

    page.locator("#template").select_option("docs-drift")
    save(page)

    task = user.json("get", "docs-drift")
    assert (task["schedule"], task["permissions"]) == ("daily at 6:00", "read_only")
    assert (task["worktree"], task["timeout"]) == (False, "1h")


def test_another_task_under_the_same_name_or_another_order_of_keys_is_a_conflict(page, user):
    user.save("job", "echo old", timeout="5m")
    page.goto("/tasks/job")
    page.locator("#prompt").fill("echo mine")
    user("delete", "job")
    text = "---\ntimeout: 5m\nschedule: manual\nengine: shell\n---\necho old\n"
    path = write(user.tasks / "job.md", text)
    page.locator("footer button").click()

    expect(page.locator("#conflict :is(.added, .removed)")).to_have_text(["+timeout: 5m", "-timeout: 5m"])
    assert path.read_text() == text


def test_a_draft_outlives_signing_out_and_is_saved_before_it_runs(page, user):
    user.save("job", "echo old")
    page.goto("/tasks/job")
    page.locator("#prompt").fill("echo new")
    user("ui", "--sign-out")
    page.locator("footer button").click()
    expect(page.locator("#form-error")).to_contain_text("Run runbell ui")

    other = page.context.new_page()
    other.goto(page.link)
    expect(other.locator("main")).to_contain_text("This link has been used")
    other.goto(user.json("ui")["url"])
    other.close()
    page.get_by_role("button", name="Run now").click()
    page.get_by_role("button", name="Save first").click()

    expect(page.locator("#answer")).to_have_text("new")


@pytest.mark.agents
@on("codex")
def test_what_only_the_agent_can_judge_shows_with_the_other_errors(agent, page):
    agent.save(Say("Done."))
    page.goto("/tasks/job")
    page.locator("#schedule").fill("sometimes")
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    page.locator("#effort").fill("enormous")
    page.locator("footer button").first.click()

    expect(page.locator("#schedule-note .error")).to_contain_text("not a schedule")
    expect(page.locator("#effort-note .error")).to_contain_text("enormous")
