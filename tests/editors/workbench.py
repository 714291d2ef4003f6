"""A real VS Code: code-server with the built extension, and its windows in Chromium."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support import missing_program, wait_for, write
from tests.user import PROGRAM

ROOT = Path(__file__).parents[2]
EXTENSION = ROOT / "editors" / "vscode"
PATIENCE = 180
SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
    # Whatever moves is painted in software.
    "workbench.reduceMotion": "on",
    "editor.cursorBlinking": "solid",
    "editor.minimap.enabled": False,
    "git.enabled": False,
    "files.autoSave": "off",
    "chat.disableAIFeatures": False,
}


class Server:
    def __init__(self, user, folder):
        self.user, self._data, self._chat_log = user, folder / "data", write(folder / "chat.jsonl", "")
        prefix = Path(os.environ.get("RUNBELL_CODE_SERVER") or ROOT / ".tools" / "code-server")
        vsix = EXTENSION / "dist" / "runbell.vsix"
        if not (prefix / "bin" / "node").exists() or not vsix.exists():
            missing_program(
                "code-server or runbell.vsix", "scripts/build-extension --for-tests (needs micromamba)"
            )
        shutil.copytree(Path(__file__).with_name("scripted_chat"), folder / "extensions" / "scripted-chat")
        self.configure()
        # Not conda's wrapper, which splits arguments at spaces.
        command = [prefix / "bin" / "node", prefix / "share/code-server/out/node/entry.js"]
        command += ["--user-data-dir", self._data, "--extensions-dir", folder / "extensions"]
        # VSCODE_CLI keeps a login shell from adding the PATH of this machine.
        env = user.env | {"VSCODE_CLI": "1", "EXTENSIONS_GALLERY": "{}", "CHAT_LOG": str(self._chat_log)}
        subprocess.run([*command, "--install-extension", vsix], env=env, check=True, capture_output=True)
        command += [
            "--auth",
            "none",
            "--bind-addr",
            "127.0.0.1:0",
            "--disable-telemetry",
            "--disable-update-check",
        ]
        with (log := folder / "server.log").open("w") as output:
            self._process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
        found = wait_for(
            lambda: re.search(r"listening on (http://\S+)/", log.read_text()), "code-server", PATIENCE
        )
        self.url = found[1]
        self.models_file = self._data / "User" / "chatLanguageModels.json"

    def configure(self, **settings):
        own = {f"runbell.{name}": value for name, value in settings.items()}
        write(self._data / "User" / "settings.json", json.dumps(SETTINGS | own))

    def set_program(self, program):
        """The setting is the machine's, and code-server counts as a remote one."""
        write(self._data / "Machine" / "settings.json", json.dumps({"runbell.program": str(program)}))

    def install_runbell(self):
        (self.user.bin / "runbell").symlink_to(PROGRAM)

    def output(self):
        """Of the extension's channel."""
        return "".join(file.read_text() for file in self._data.glob("logs/*/*/output_*/*Runbell.log"))

    def chat_log(self):
        return [json.loads(line) for line in self._chat_log.read_text().split("\n")[:-1]]

    def received(self, words, field="prompt"):
        """What Chat's participant got with the last prompt that has these words."""

        def found():
            return [each for each in self.chat_log() if words in each.get(field, "")]

        return wait_for(found, f"Chat to record {words!r} as {field}", PATIENCE)[-1]


class Window:
    def __init__(self, context, server, folder):
        self.page = context.new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.goto(f"{server.url}/?folder={quote(str(folder))}")
        self.sidebar = self.page.locator(".part.sidebar")
        self.status_bar = self.page.locator(".part.statusbar")
        self.toasts = self.page.locator(".notifications-toasts")
        self.box = self.page.locator(".quick-input-widget")
        self.dashboard = (
            self.page.frame_locator("iframe.webview >> visible=true")
            .frame_locator("#active-frame")
            .frame_locator("iframe")
        )

    def show_tasks(self):
        self.page.locator(".activitybar").get_by_role("tab", name=re.compile("^Runbell")).click()

    def command(self, title):
        self.page.keyboard.press("F1")
        self.box.locator("input[type=text]").fill(f">{title}")
        self.choose(title)

    def choose(self, label):
        self.box.locator(".monaco-list-row", has_text=label).first.click()

    def answer(self, question, text):
        sees(self.box, question)
        self.box.locator("input[type=text]").fill(text)

    def enter(self):
        self.page.keyboard.press("Enter")

    def open_file(self, name):
        self.page.keyboard.press("Control+p")
        self.box.locator("input[type=text]").fill(str(name))
        self.choose(Path(name).name)
        sees(self.page.locator(".tab.active"), Path(name).name)

    def row(self, name):
        return self.sidebar.get_by_role("treeitem").filter(has=self.page.get_by_text(name, exact=True))

    def photograph(self, name):
        if folder := os.environ.get("RUNBELL_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"))


def sees(place, text):
    expect(place.filter(has_text=text).first).to_be_visible(timeout=PATIENCE * 1000)
