"""The built extension in a real VS Code. Starting one is dear, so one story goes through every scene."""

import json

import httpx2
import pytest

from runbell.engines.scripted import Say, ScriptedModel
from tests.editors.workbench import PATIENCE, Window, sees
from tests.support import outcome, wait_for, write

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]
OWN_MODEL_SETTINGS = (
    b"\xef\xbb\xbf// mine\r\n"
    b'[{"name": "C", "vendor": "copilot", "settings": {"deep": {"reasoningEffort": "low"}}},]'
)


def test_a_day_in_the_editor(server, context):
    user = server.user
    write(user.project / ".github/prompts/notes.md", "Notes.")
    write(user.project / "ask.prompt.md", "Saved text")
    write(user.project / ".github/agents/reviewer.agent.md", "---\ndescription: Reviews\n---\nReview hard.\n")
    write(user.bin / "canberra-gtk-play", f'#!/bin/sh\ntouch "{user.project}/rang"\n').chmod(0o755)
    write(server.models_file, OWN_MODEL_SETTINGS)
    server.configure(notifications="sound")
    window = Window(context, server, user.project)
    day = Day(server, window)
    for scene in (
        day.runbell_is_missing_and_then_installed,
        day.nothing_is_sent_or_changed_until_the_folder_is_trusted,
        day.a_task_made_by_quick_pick_fires_with_its_attachment_and_model,
        day.agent_effort_placeholders_and_unsaved_text_reach_chat,
        day.what_goes_wrong_is_recorded_and_shown,
        day.a_named_session_goes_on_after_other_chats,
        day.chat_deletes_a_task_only_once_confirmed,
        day.cancelling_stops_chat,
        day.the_commands_change_tasks,
        day.a_question_is_answered,
        day.task_files_get_help,
        day.the_full_editor_is_the_dashboard,
        day.a_reply_outlives_the_daemon,
        day.a_person_looks_at_an_earlier_run_and_changes_chats_settings,
        day.a_closed_window_leaves_the_run_unknown,
    ):
        try:
            scene()
        finally:
            window.photograph(scene.__name__)


class Day:
    def __init__(self, server, window):
        self.server, self.window, self.user = server, window, server.user

    def call(self, method, path, **body):
        """The API, which is quicker than starting the command."""
        home = self.user.home
        url = json.loads((home / "daemon.json").read_text())["url"]
        headers = {"Authorization": f"Bearer {(home / 'token').read_text()}"}
        reply = httpx2.request(
            method,
            f"{url}/api/v1{path}",
            json=body or None,
            headers=headers,
            timeout=PATIENCE,
            trust_env=False,
        )
        assert reply.is_success, reply.text
        return reply.json()

    def start(self, name, body, **keys):
        self.user.save(name, body, **{"engine": "vscode", "cwd": self.user.project} | keys)
        return self.call("POST", f"/tasks/{name}/run")["id"]

    def when(self, run, field, value=None):
        def reached():
            found = self.call("GET", f"/runs/{run}")
            return found if (found[field] == value if value else found[field]) else None

        return wait_for(reached, f"`{field}` of run {run}", 2 * PATIENCE)

    def run(self, name, body, **keys):
        return self.when(self.start(name, body, **keys), "finished_at")

    def tasks(self):
        return {task["name"]: task for task in self.call("GET", "/tasks")}

    def runbell_is_missing_and_then_installed(self):
        self.window.page.get_by_role("button", name="No, I don't trust").click()
        self.window.show_tasks()
        sees(self.window.sidebar, "uv tool install")
        self.window.photograph("missing")
        self.server.install_runbell()
        self.window.sidebar.get_by_role("button", name="Try Again").click()
        sees(self.window.sidebar, "A task sends a prompt")

    def nothing_is_sent_or_changed_until_the_folder_is_trusted(self):
        window = self.window
        run = self.start("early", "Waited for {{workspace}}", cwd=None, session_name="diary")
        self.when(run, "reason", "editor")
        sees(window.sidebar, "Waits for a trusted window")
        window.command("Runbell: Disable Task")
        sees(window.toasts, "Trust this workspace")

        window.command("Workspaces: Manage Workspace Trust")
        window.page.locator(".workspace-trust-editor").get_by_role(
            "button", name="Trust", exact=False
        ).first.click()

        assert self.when(run, "finished_at")["output"] == "Answer to: Waited for my project"
        window.command("View: Close All Editors")
        sees(window.sidebar, "Global")

    def a_task_made_by_quick_pick_fires_with_its_attachment_and_model(self):
        window = self.window
        window.command("Runbell: Create Task...")
        window.answer("What should Chat do?", "Read the notes")
        window.enter()
        window.answer("When?", "weekdays at 9:00")
        sees(window.box, "09:00 · ")
        window.photograph("schedule")
        window.answer("Next:", "once")
        window.enter()
        window.choose("@helper")
        window.choose("Scripted deep")
        window.choose("notes.md")
        window.enter()
        window.answer("A name for the task", "early")
        window.enter()
        window.answer("exists", "notes")
        window.enter()

        got = self.server.received("Read the notes")
        assert (got["participant"], got["model"], got["earlier"]) == ("helper", "deep", [])
        assert got["prompt"] == "Read the notes"
        assert str(self.user.project / ".github/prompts/notes.md") in got["files"]
        run = self.when("notes", "finished_at")
        assert (run["status"], run["trigger"], run["model"]) == ("completed", "schedule", "deep")
        assert run["output"] == "Answer to: Read the notes"
        sees(window.row("notes"), "Once")
        sees(window.sidebar, "This workspace")
        wait_for((self.user.project / "rang").exists, "the sound")
        assert [model["id"] for model in self.call("GET", "/engines/vscode/models")] == ["auto", "deep"]

    def agent_effort_placeholders_and_unsaved_text_reach_chat(self):
        window, file = self.window, self.user.project / "ask.prompt.md"
        window.open_file(file)
        window.page.locator(".editor-instance .view-lines").click()
        window.page.keyboard.insert_text(" and more, of {{file}} at {{filepath}}")
        sees(window.page.locator(".tab.dirty"), file.name)

        run = self.run("review", "", prompt_file=file.name, agent="reviewer", model="deep", effort="high")

        assert run["output"] == f"Answer to: Saved text and more, of ask.prompt.md at {file}", run
        got = self.server.received("Saved text")
        assert (got["instructions"], got["effort"]) == ("Review hard.", "high")
        assert self.server.models_file.read_bytes() == OWN_MODEL_SETTINGS
        assert "review: sending with agent reviewer, model deep, effort high" in self.server.output()
        window.command("View: Revert and Close Editor")

    def what_goes_wrong_is_recorded_and_shown(self):
        runs = [
            self.start("no-model", "Never sent", model="absent"),
            self.start("no-agent", "Never sent", agent="'@absent'"),
            self.start("throws", "THROW", model="deep"),
        ]
        ended = [self.when(run, "finished_at") for run in runs]

        assert list(map(outcome, ended)) == [("blocked", "model"), ("blocked", "agent"), ("failed", "error")]
        assert "It has: auto, deep." in ended[0]["error"]
        assert "The model fell over" in ended[2]["error"]
        assert "Never sent" not in str(self.server.chat_log())
        got = self.server.received("THROW")
        assert (got["instructions"], got["effort"]) == (None, "low")  # nothing is left of the task before
        sees(self.window.toasts, "[Retry]")
        assert not self.window.toasts.get_by_role("link").count()
        sees(self.window.status_bar, "3 failed")
        self.window.photograph("failures")
        self.window.status_bar.get_by_text("3 failed").click()
        self.window.choose("Mark the failures as read")
        self.window.status_bar.get_by_text("3 failed").wait_for(state="hidden")

    def a_named_session_goes_on_after_other_chats(self):
        run = self.run("early", "Go on", cwd=None, session_name="diary")

        assert (run["status"], run["notes"]) == ("completed", [])
        got = self.server.received("Go on")
        assert (got["earlier"], got["model"]) == (["Waited for my project"], "auto")

    def chat_deletes_a_task_only_once_confirmed(self):
        page = self.window.page
        run = self.run("tidy", 'TOOL schedule_delete {"name": "no-model"}')
        assert run["status"] == "delivered"
        self.window.command("Notifications: Toggle Do Not Disturb Mode")  # toasts cover Chat's buttons
        self.window.command("Notifications: Clear All Notifications")

        page.get_by_text("Allow in this Session").click()
        question = page.locator(".chat-question-carousel-container")
        sees(question, "schedule_delete")
        assert "no-model" in self.tasks()
        self.window.photograph("confirmation")
        question.get_by_text("Yes", exact=True).click()
        page.keyboard.press("Control+Enter")

        self.server.received("no-model", "result")
        assert "no-model" not in self.tasks()

    def cancelling_stops_chat(self):
        run = self.start("endless", "HOLD never")
        self.server.received("HOLD never")

        self.window.command("Runbell: Cancel Run")
        self.window.choose("endless")

        self.server.received("HOLD never", "stopped")
        assert self.when(run, "finished_at")["status"] == "cancelled"

    def the_commands_change_tasks(self):
        window, page = self.window, self.window.page
        self.call(
            "POST", "/tasks", name="chore", engine="shell", schedule="weekdays at 9:00", prompt="echo hi"
        )
        sees(window.row("chore"), "Weekdays at 09:00")

        def do(command, name, then):
            window.command(f"Runbell: {command}")
            sees(window.box.get_by_role("option"), name)
            window.choose(name)
            wait_for(then, f"{command} to take effect", PATIENCE)

        do("Duplicate Task", "chore", lambda: "chore-copy" in self.tasks())
        sees(window.sidebar, "chore-copy")
        do("Enable Task", "chore-copy", lambda: self.tasks()["chore-copy"]["enabled"])
        do("Run Now", "chore-copy", lambda: self.tasks()["chore-copy"]["last_status"] == "completed")
        do("Copy Prompt", "review", lambda: page.evaluate("navigator.clipboard.readText()") == "Saved text")
        do("Move to This Workspace", "early", lambda: self.tasks()["early"]["cwd"] == str(self.user.project))
        do("Disable Task", "throws", lambda: not self.tasks()["throws"]["enabled"])
        do("Delete Task", "chore-copy", page.get_by_role("button", name="Delete", exact=True).is_visible)
        page.get_by_role("button", name="Delete", exact=True).click()
        window.row("chore-copy").wait_for(state="hidden")
        assert "chore-copy" not in self.tasks()

    def a_question_is_answered(self):
        with ScriptedModel("builtin", [Say("QUESTION: Which colour?"), Say("Green it is.")]) as model:
            env = json.dumps(model.environment(self.user.user_home))
            keys = {"engine": "builtin", "model": model.dialect.model, "permissions": "{questions: true}"}
            asked = self.start("painter", "Paint it.", env=env, **keys)
            self.when(asked, "waiting")
            self.window.command("Runbell: Reply to Last Run")
            self.window.choose("painter")
            self.window.answer("Which colour?", "Green, please.")
            self.window.enter()
            wait_for(lambda: model.heard("Green, please."), "the reply to reach the model", 2 * PATIENCE)
            assert self.when(asked + 1, "output")["reply_to"] == asked

    def task_files_get_help(self):
        window, page = self.window, self.window.page
        self.user.save("typo", missed="sometimes")
        sees(window.sidebar, "Invalid: `missed`")
        window.command("Runbell: Open Task File")
        window.choose("typo")
        page.locator(".editor-instance .squiggly-error").wait_for(state="attached")

        page.locator(".editor-instance .view-line", has_text="sometimes").click()
        for key in ("End", "Control+Backspace", "Control+Space"):
            page.keyboard.press(key)

        sees(page.locator(".suggest-widget"), "skip_if_stopped")
        window.photograph("completion")
        window.command("View: Revert and Close Editor")

    def the_full_editor_is_the_dashboard(self):
        dashboard = self.window.dashboard
        self.window.command("Runbell: Create Task in the Full Editor")
        dashboard.get_by_label("Name", exact=True).fill("formal")
        dashboard.get_by_label("What should it do?").fill("From the form")
        dashboard.get_by_role("button", name="Create", exact=True).click()

        sees(self.window.row("formal"), "Daily at 09:00")
        task = self.call("GET", "/tasks/formal")
        assert (task["engine"], task["cwd"]) == ("vscode", str(self.user.project))
        assert task["rules"] == ["Chat's own approval settings apply."]
        assert self.call("GET", "/tasks/formal/dry-run")["prompt"] == "From the form"

        self.window.page.locator(".tab.active").click(button="middle")  # the frame keeps the keys
        self.window.page.locator("iframe.webview").wait_for(state="detached")
        self.window.command("Runbell: Show History")
        dashboard.get_by_role("link", name="no-agent").first.wait_for()

    def a_reply_outlives_the_daemon(self):
        gate = self.user.user_home / "go"
        run = self.start("slow", f"HOLD {gate}")
        self.server.received(f"HOLD {gate}")
        self.user("stop")
        sees(self.window.sidebar, "daemon is stopped")
        gate.touch()
        sees(self.window.page.locator(".interactive-response"), "Answer to: HOLD")

        self.user("start")

        assert self.when(run, "finished_at")["output"] == f"Answer to: HOLD {gate}"
        sees(self.window.sidebar, "slow")
        assert sum(each.get("prompt") == f"HOLD {gate}" for each in self.server.chat_log()) == 1

    def a_person_looks_at_an_earlier_run_and_changes_chats_settings(self):
        window, settings = self.window, self.server.models_file
        (gate := self.user.user_home / "go").unlink()
        run = self.start("slow", f"HOLD {gate}", model="deep", effort="max")
        wait_for(lambda: self.server.received(f"HOLD {gate}")["effort"] == "max", "the same prompt", PATIENCE)
        settings.write_bytes(settings.read_bytes().replace(b'"C"', b'"Mine"'))
        window.command("Open Agent Session...")
        window.box.locator(".monaco-list-row", has_text="HOLD /").last.click()
        sees(window.page.locator(".interactive-response"), "Answer to: HOLD")

        gate.touch()

        ended = self.when(run, "finished_at")
        assert (ended["status"], ended["output"]) == ("delivered", "")
        assert settings.read_bytes() == OWN_MODEL_SETTINGS.replace(b'"C"', b'"Mine"')
        settings.unlink()  # which must not stop the next effort

    def a_closed_window_leaves_the_run_unknown(self):
        run = self.start("cut", "HOLD forever", model="deep", effort="high")
        assert self.server.received("HOLD forever")["effort"] == "high"

        self.window.page.goto("about:blank")

        assert self.when(run, "finished_at")["status"] == "unknown"
        self.when(self.call("POST", "/tasks/cut/run")["id"], "reason", "editor")
