"""Runbell as a person on Windows has it, as far as Wine can show: a machine of their own for each test."""

import json
import os
import select
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support import missing_program, wait_for
from tests.user import task_text

INSTALLED = Path(__file__).parents[2] / ".tools" / "windows"
SLOW_SECONDS = 150
PYTHON, RUNBELL = r"C:\venv\Scripts\python.exe", r"C:\venv\Scripts\runbell.exe"


class WindowsUser:
    """`home`, `project` and `drive` are paths on Linux; `spelt` gives what Windows calls one."""

    def __init__(self, folder):
        if not (INSTALLED / "install_packages.done").exists() or not shutil.which("wine"):
            missing_program("Windows' Python", "scripts/install-wine")
        prefix, original = folder / "prefix", INSTALLED / "prefix"
        shutil.copytree(original, prefix, symlinks=True, ignore=shutil.ignore_patterns("drive_c"))
        self.drive = prefix / "drive_c"
        shutil.copytree(original / "drive_c/users", self.drive / "users", symlinks=True)
        for name in ("windows", "Python", "venv", "Program Files"):
            (self.drive / name).symlink_to(original / "drive_c" / name)
        (user_home,) = (each for each in (self.drive / "users").iterdir() if each.name != "Public")
        self.home = user_home / ".runbell"
        self.project = self.drive / "R&D" / "mon été"
        self.project.mkdir(parents=True)
        self.env = {"HOME": str(folder), "PATH": os.defpath, "LANG": "C.UTF-8", "WINEPREFIX": str(prefix)}
        self.env |= {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe="}
        # Or the machine would shut down and boot again between any two commands.
        subprocess.run(["wineserver", "--persistent"], env=self.env, check=True)

    def spelt(self, path):
        return "C:\\" + str(path.relative_to(self.drive)).replace("/", "\\")

    def __call__(self, *arguments, expect=0):
        return self.start(RUNBELL, *arguments, expect=expect)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *words, expect=0):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(["wine", *map(str, words)], env=self.env, cwd=self.project, **pipes) as child:
            child.stdin.close()
            output, complaints = (each.decode(errors="replace") for each in _printed_until_exit(child))
        assert "A fault in Runbell" not in complaints, complaints
        assert expect is None or child.returncode == expect, output + complaints
        return subprocess.CompletedProcess(words, child.returncode, output, complaints)

    def save(self, name, body, **keys):
        """As Notepad does."""
        (self.home / "tasks").mkdir(parents=True, exist_ok=True)
        text = task_text(body, **{"cwd": self.spelt(self.project)} | keys)
        (self.home / "tasks" / f"{name}.md").write_text(text, encoding="utf-8-sig", newline="\r\n")

    def finished(self, name):
        """Its one run. Files are asked first, since each command takes seconds."""

        def has_ended():
            specs = (result.with_name("spec.json") for result in self.home.glob("runs/*/1/result.json"))
            has_result = any(json.loads(spec.read_bytes())["name"] == name for spec in specs)
            return has_result or f"of '{name}': " in (self.home / "daemon.log").read_text()

        wait_for(has_ended, f"{name} to end", SLOW_SECONDS)
        return self.json("show", name)

    def appeared(self, filename):
        path = self.project / filename
        return wait_for(lambda: path.exists() and path.read_text().strip(), filename, SLOW_SECONDS)

    def processes(self, word):
        """Linux's view of this machine's processes that have `word` as an argument."""
        found, prefix = [], self.env["WINEPREFIX"]
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if word in process.cmdline() and process.environ().get("WINEPREFIX") == prefix:
                    found.append(process)
        return found

    def kill(self, pid):
        self.start(r"C:\Python\python.exe", "-S", "-c", f"import os; os.kill({pid}, 9)")

    def end_everything(self):
        for flag in ("--kill", "--wait"):
            subprocess.run(["wineserver", flag], env=self.env, check=False)


def _printed_until_exit(child):
    """Not to the pipes' end: Wine lets every later process keep them open."""
    printed = {child.stdout: b"", child.stderr: b""}
    waiting = list(printed)
    while True:
        has_exited = child.poll() is not None
        ready = select.select(waiting, [], [], 0 if has_exited else 0.05)[0]
        for pipe in ready:
            printed[pipe] += (data := os.read(pipe.fileno(), 65536))
            if not data:
                waiting.remove(pipe)
        if has_exited and not ready:
            return printed.values()
