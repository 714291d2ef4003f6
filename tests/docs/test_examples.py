"""The manual's shell lines, typed as they stand. The README's are in `test_readme.py`."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from runbell.engines.scripted import Run, Say
from tests.agents.real import on
from tests.support import wait_for, write
from tests.user import PROGRAM

DOCS = Path(__file__).parents[2] / "docs"
# Lines that need more than a user, each with what runs it or why nothing does.
ELSEWHERE = {
    "runbell connect": "tests/docs/test_readme.py",
    "runbell service": "tests/service",
    "runbell worker": "tests/cluster",
    "runbell notify link": "tests/signals/test_phone.py",
    "runbell notify unlink": "tests/signals/test_phone.py",
    "temporal server": "tests/cluster",
    "scripts/crash-test": "tests/reliability",
    "scripts/build-extension": "scripts/test",
    "code --install-extension": "tests/editors, in code-server",
    "ssh -N": "it needs a second machine",
}
TYPED = (
    "tutorial.md",
    "how-to/repository.md",
    "reference/api.md",
    "how-to/cluster.md",
    "how-to/goals.md",
    "how-to/migrating.md",
    "how-to/notifications.md",
    "how-to/replies.md",
)


def lines_of(page):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (DOCS / page).read_text())
    return [line for block in blocks for line in block.splitlines() if not line.startswith(tuple(ELSEWHERE))]


def typed(user, page, *more, port=7421):
    (user.bin / "runbell").symlink_to(PROGRAM)
    script = "\n".join(["shopt -s expand_aliases", *lines_of(page), *more]).replace("7421", str(port))
    done = subprocess.run(
        ["bash", "-ec", script], env=user.env, cwd=user.project, capture_output=True, text=True
    )
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout


def test_no_page_has_lines_that_nothing_types():
    assert {page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md") if lines_of(page)} == set(TYPED)


@pytest.mark.slow
def test_tasks_go_into_a_repository(offline_user):
    user = offline_user
    (project := user.user_home / "work/api").mkdir(parents=True)
    user.project = project
    user.git("init")
    user.save("standup")
    typed(user, "how-to/repository.md")
    assert sorted(file.name for file in project.glob(".runbell/tasks/*")) == ["lint.md", "standup.md"]


@pytest.mark.agents
@on("claude")
def test_one_command_starts_a_confined_goal(agent, user):
    user.install("make")
    user.install("bwrap", package="bubblewrap")
    user.commit("tests", {"Makefile": "test:\n\tcat made\n"})
    agent.model.play([Run(f"touch made {agent.outside}/leak"), Say("Made it."), Say("NOTHING_TO_REPORT")])
    create, show, diff = (shlex.split(line, comments=True)[1:] for line in lines_of("how-to/goals.md"))
    user(*create)
    wait_for(lambda: user.json("get", "todo")["state"] == "done", "three idle steps", 240)
    assert "3 steps in a row changed nothing" in user(*show).stdout
    assert ("b/made" in user(*diff).stdout, (agent.outside / "leak").exists()) == (True, False)
    assert agent.model.heard("one step towards that goal")


@pytest.mark.agents
@on("codex")
def test_a_run_gets_a_reply(agent, user):
    user("list")
    user.execute("INSERT INTO sqlite_sequence VALUES ('runs', 11)")
    agent.run(Say("Renamed."))
    agent.model.play([Say("It has its old name again.")])
    assert "It has its old name again." in typed(user, "how-to/replies.md")


@pytest.mark.slow
def test_curl_lists_the_tasks(user):
    user.install("curl")
    user.save("standup")
    port = user.json("start")["url"].rpartition(":")[2]
    assert [task["name"] for task in json.loads(typed(user, "reference/api.md", port=port))] == ["standup"]


@pytest.mark.slow
def test_the_clusters_settings_are_saved(offline_user):
    typed(offline_user, "how-to/cluster.md")
    assert offline_user.json("config")["worker"]["repos"] == ["git@example.com:team/*"]


@pytest.mark.slow
def test_other_tools_folders_and_commands_are_taken_over(offline_user):
    user = offline_user
    (folder := user.user_home / ".config/opencode/tasks").mkdir(parents=True)
    write(user.user_home / "notes/Scheduled-Tasks/digest.md", "---\nschedule: daily\n---\nDigest.")
    typed(user, "how-to/migrating.md", "codex-schedule list", "opencode-scheduler --list")
    write(folder / "tidy.md", '---\nschedule: "0 9 * * *"\ncwd: ~/\n---\nTidy.')
    assert {task["name"].rpartition("/")[2] for task in user.json("list")} == {"tidy", "digest"}


@pytest.mark.slow
def test_a_notification_is_tried(offline_user):
    user = offline_user
    write(user.bin / "notify-send", f'#!/bin/sh\necho "$@" > {shlex.quote(str(user.project))}/shown').chmod(
        0o755
    )
    typed(user, "how-to/notifications.md")
    assert "Notifications work." in user.appeared("shown")
