"""Runbell as a person has it: the installed command, a throwaway HOME and no inherited variables."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pexpect
import psutil

from tests.support import missing_program, wait_for

PROGRAM = Path(sys.executable).with_name("runbell")


def task_text(body, **keys):
    keys = {"schedule": "manual", "engine": "shell"} | keys
    lines = "".join(f"{key}: {value}\n" for key, value in keys.items() if value is not None)
    return f"---\n{lines}---\n{body}\n"


class User:
    def __init__(self, folder):
        self.user_home = folder / "user"
        self.home = self.user_home / ".runbell"
        self.tasks = self.home / "tasks"
        self.project = self.user_home / "my project"
        self.tasks.mkdir(parents=True)
        self.project.mkdir()
        self.bin = folder / "bin"
        self.bin.mkdir()
        # Only these are on PATH, so that no agent installed on the machine is ever found.
        for name in ("bash", "sh", "env", "cat", "sleep", "touch", "ls", "wc", "tr", "git", "setsid", "head"):
            for directory in ("/usr/bin", "/bin"):
                with suppress(FileExistsError):
                    if Path(directory, name).exists():
                        (self.bin / name).symlink_to(Path(directory, name))
        self.env = {"HOME": str(self.user_home), "PATH": str(self.bin), "LANG": "C.UTF-8", "TZ": "UTC"}

    def __call__(self, *arguments, expect=0, stdin="", **env):
        done = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            env=self.env | env,
            cwd=self.project,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=240,
        )
        own_words = re.sub(r"(?m)^    .*", "", done.stderr)  # what an agent's command printed is indented
        assert "Traceback" not in own_words, done.stderr
        assert "A fault in Runbell" not in done.stderr, done.stderr
        assert expect is None or done.returncode == expect, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def save(self, name, body="echo hello", **keys):
        path = self.tasks / f"{name}.md"
        path.write_text(task_text(body, **keys))
        return path

    def finished(self, name, seconds=60):
        """The task's first finished run, as `show` gives it."""

        def ended():
            return [run for run in self.json("runs", name) if run["finished_at"]]

        return self.json("show", wait_for(ended, f"a run of {name} to end", seconds)[-1]["id"])

    def approve(self, name):
        """At a terminal. Returns what was shown."""
        terminal = pexpect.spawn(str(PROGRAM), ["approve", name], env=self.env, encoding="utf-8", timeout=60)
        terminal.expect("unattended\\?")
        shown = terminal.before
        terminal.sendline("y")
        terminal.expect("Approved")
        terminal.expect(pexpect.EOF)
        return shown

    def execute(self, statement, *values):
        with closing(sqlite3.connect(self.home / "runbell.db")) as db, db:
            db.execute(statement, values)

    def git(self, *arguments, cwd=None):
        """With an identity that only these calls have."""
        settings = ("user.name=Test", "user.email=test@example.com", "protocol.file.allow=always")
        command = ["git", *(word for each in settings for word in ("-c", each)), *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd or self.project, env=self.env, capture_output=True, text=True)
        assert not done.returncode, done.stdout + done.stderr
        return done.stdout.strip()

    def commit(self, message, files=None, cwd=None):
        for name, text in (files or {}).items():
            (path := (cwd or self.project) / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.git("add", ".", cwd=cwd)
        self.git("commit", "-qm", message, cwd=cwd)
        return self.git("rev-parse", "HEAD", cwd=cwd)

    def install(self, *programs, package=None):
        """Puts more of the machine's programs on this user's PATH."""
        for name in programs:
            if not (found := shutil.which(name, path=os.defpath) or shutil.which(name)):
                missing_program(name, f"apt install {package or name}")
            if not (self.bin / name).exists():
                (self.bin / name).symlink_to(found)

    def appeared(self, filename):
        path = self.project / filename
        return wait_for(lambda: path.exists() and path.read_text().strip(), f"{filename} to be written")

    def end_everything(self):
        """Every process that this user's commands started has its throwaway HOME."""
        # Until none is found: a supervisor may start its script while the list is being read.
        wait_for(lambda: not self._kill_those_found(), "the user's processes to end")

    def _kill_those_found(self):
        found = False
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and process.environ().get("HOME") == str(self.user_home):
                    process.kill()
                    found = True
        return found
