"""Adds a home to `homes/`, written by the real program: `python -m tests.promises.write_home NAME [PROGRAM]`.

Do it once for each release that changes a stored format, and never again for that name.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import tests.user
from tests.support import wait_for, write

HOMES = Path(__file__).with_name("homes")
QUESTIONS = ("list", "runs", "get nightly", "get broken", "show 1", "show 2", "logs 1", "inbox", "config")


def write_home(user, target):
    user("config", "set", "defaults.timeout", "30m")
    user("config", "set", "max_concurrent", "3")
    user("env", "set", "GREETING", stdin="héllo")
    write(user.home / "prompts/review.md", "Review the day's commits.\n")
    keys = {
        "timezone": "Asia/Tokyo",
        "permissions": "{preset: edit, deny_commands: [make]}",
        "worktree": "true",
    }
    user.save("nightly", "Fix one warning.", engine="codex", schedule="at 2099-01-01T03:00", **keys)
    user.save("greet", 'echo "$GREETING"')
    user.save("failing", "echo no >&2; exit 3", pause_after=1)
    user.save("broken", schedule="sometimes")
    user.save("unrecorded", "until [ -e ~/go ]; do sleep 0.1; done; echo late")
    user.save("running", "echo begun; sleep 600")
    for name in ("greet", "failing"):
        user("run", name, "--wait", expect=None)
    for name in ("unrecorded", "running"):
        user("run", name)
    wait_for(lambda: len(list(user.home.glob("runs/*/1/stdout.log"))) == 4, "the runs to start")
    user("stop")
    shutil.copytree(user.home, before := user.user_home / "before", ignore=shutil.ignore_patterns("doorbell"))
    answers = {question: user.json(*question.split()) for question in QUESTIONS}
    shutil.copy(before / "runbell.db", user.home)  # asking marks runs as read
    (user.user_home / "go").touch()
    wait_for(lambda: len(list(user.home.glob("runs/*/1/result.json"))) == 3, "the late result")
    left_out = shutil.ignore_patterns("doorbell", "daemon.*", "token", "scratch")
    shutil.copytree(user.home, target / "home", ignore=left_out)
    text = json.dumps(answers, ensure_ascii=False, indent=1).replace(str(user.user_home), "~")
    write(target / "answers.json", text + "\n")


if __name__ == "__main__":
    tests.user.PROGRAM = Path(sys.argv[2]) if sys.argv[2:] else tests.user.PROGRAM
    with tempfile.TemporaryDirectory() as folder:
        person = tests.user.User(Path(folder))
        try:
            write_home(person, HOMES / sys.argv[1])
        finally:
            person.end_everything()
