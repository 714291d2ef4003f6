"""What a person at the keyboard must not lose. One story again, since starting VS Code is dear."""

import re

import pytest
from playwright.sync_api import expect

from tests.editors.test_extension import Day
from tests.editors.workbench import PATIENCE, Window, sees
from tests.support import outcome, wait_for, write

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def test_nothing_typed_is_lost_in_the_editor(server, context):
    write(server.user.project / "src/notes.txt", "")
    write(server.user.project / ".hidden/extra.txt", "")
    server.configure(chatTools="copilotScheduler")
    server.set_program(server.user.bin)
    day = Everyday(server, Window(context, server, server.user.project))
    for scene in (
        day.a_folder_given_as_the_program_leads_to_its_setting,
        day.the_wizard_refuses_at_the_step_and_goes_back,
        day.chat_has_copilot_schedulers_tools,
        day.a_run_in_a_subfolder_waits_for_a_pause_in_typing,
        day.a_draft_in_chat_is_put_back,
        day.a_task_in_many_folders_is_deleted_with_its_run,
        day.edit_task_shows_that_task_and_a_log_opens,
    ):
        try:
            scene()
        finally:
            day.window.photograph(scene.__name__)


class Everyday(Day):
    def a_folder_given_as_the_program_leads_to_its_setting(self):
        window = self.window
        window.page.get_by_role("button", name="Yes, I trust").click()
        sees(window.toasts, "is a folder")
        window.toasts.get_by_role("button", name="Set Its Path").click()
        sees(window.page.locator(".setting-item"), "Program")
        window.page.locator(".monaco-modal-editor-block").click(position={"x": 5, "y": 400})
        self.server.install_runbell()
        self.server.set_program("runbell")
        window.show_tasks()
        sees(window.sidebar, "A task sends a prompt")

    def the_wizard_refuses_at_the_step_and_goes_back(self):
        window = self.window
        window.command("Runbell: Create Task...")
        window.answer("What should Chat do?", "/clear")
        window.enter()
        sees(window.box, "When?")
        window.enter()
        window.answer("cannot be empty", "at 2020-01-01T09:00")
        window.answer("That has passed", "every 5s")
        window.answer("less than 5 minutes", "once")
        window.box.get_by_role("button", name=re.compile("^Back")).click()
        sees(window.box, "What should Chat do?")
        expect(window.box.locator("input[type=text]")).to_have_value("/clear")
        window.enter()
        sees(window.box, "When?")
        window.enter()
        window.choose("agent")
        window.choose("Default")
        window.choose("src/notes.txt")
        window.choose("Browse...")
        window.enter()
        window.box.get_by_role("button", name="Attach").wait_for()
        window.choose(".hidden")
        window.choose("extra.txt")
        sees(window.box, "2 Selected")
        window.enter()
        window.answer("A name for the task", "wipe")
        window.enter()

        wait_for(lambda: self.tasks().get("wipe", {}).get("last_run_id"), "its run", PATIENCE)
        assert outcome(self.when("wipe", "finished_at")) == ("blocked", "prompt")
        assert sorted(self.call("GET", "/tasks/wipe")["attachments"]) == [
            ".hidden/extra.txt",
            "src/notes.txt",
        ]
        window.command("Notifications: Toggle Do Not Disturb Mode")
        window.command("Notifications: Clear All Notifications")

    def a_run_in_a_subfolder_waits_for_a_pause_in_typing(self):
        window, keys = self.window, "0123456789" * 4
        window.open_file(self.user.project / "src/notes.txt")
        window.page.locator(".editor-instance .view-lines").click()
        window.page.keyboard.type("0")
        run = self.start("below", "From below", cwd=self.user.project / "src")
        window.page.keyboard.type(keys[1:], delay=250)

        assert self.when(run, "finished_at")["output"] == "Answer to: From below"
        expect(window.page.locator(".editor-instance .view-lines")).to_have_text(keys)
        window.page.locator(".editor-instance .view-lines").click()
        window.command("View: Revert and Close Editor")

    def a_draft_in_chat_is_put_back(self):
        box = self.window.page.locator(".interactive-input-part .view-lines").first
        self.window.page.get_by_role("button", name=re.compile("^New Chat")).first.click()
        self.window.page.locator("p", has_text="Answer to: From below").wait_for(state="hidden")
        box.click()
        self.window.page.keyboard.insert_text("half-a-thought")
        expect(box).to_have_text("half-a-thought")

        assert self.run("later", "Meanwhile")["output"] == "Answer to: Meanwhile"
        expect(box).to_have_text("half-a-thought")

    def chat_has_copilot_schedulers_tools(self):
        assert '"id":"wipe"' in self.run("ask", 'TOOL scheduler_query {"kind": "list"}')["output"]

    def a_task_in_many_folders_is_deleted_with_its_run(self):
        window, project = self.window, self.user.project
        self.user.save("both", "sleep 600", cwd=f"[{project}, {project / 'src'}]")
        run = self.call("POST", "/tasks/both@src/run")["id"]
        sees(window.sidebar, "Running:")
        window.command("Runbell: Delete Task")
        window.choose("both@src")
        sees(window.page.get_by_role("dialog"), "all its folders")
        window.page.get_by_role("button", name="Delete and Cancel the Run").click()

        assert self.when(run, "finished_at")["status"] == "cancelled"
        assert not (self.user.tasks / "both.md").exists()

    def edit_task_shows_that_task_and_a_log_opens(self):
        window, dashboard = self.window, self.window.dashboard
        window.command("Runbell: Edit Task")
        window.choose("later")
        dashboard.get_by_role("link", name="Last run").click()
        sees(window.page.locator(".tab.active"), "later #")
        dashboard.get_by_role("link", name="Raw log").click()
        sees(window.page.locator(".editor-instance .view-lines"), "Meanwhile")

        window.command("Runbell: Edit Task")
        window.choose("later")
        window.page.locator(".tab.active", has_text="later · Runbell").wait_for()
        dashboard.get_by_label("What should it do?").fill("Changed")
        self.call("POST", "/tasks/later/disable")
        dashboard.get_by_role("button", name="Save", exact=True).click()
        wait_for(lambda: self.call("GET", "/tasks/later")["prompt"] == "Changed", "the save", PATIENCE)
