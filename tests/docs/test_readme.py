"""A new user's first hour: the README's commands, typed in order, with a real agent."""

import re
import shlex
from pathlib import Path

import pytest

from runbell.engines.scripted import Run, Say
from tests.agents.real import PROGRAMS, on
from tests.support import write

README = (Path(__file__).parents[2] / "README.md").read_text().replace("\\\n", " ")


@pytest.mark.agents
@on(*PROGRAMS)
def test_the_readmes_commands_work_in_order(agent):
    user = agent.user
    user.install("make")
    user.install("bwrap", package="bubblewrap")
    user.commit("tests", {"Makefile": "test:\n\tcat notes.txt\n"})
    agent.model.play([Say("One commit so far.")])
    assert "One commit so far." in user("quickstart").stdout

    (user.user_home / "projects").mkdir()
    (user.user_home / "projects/my-app").symlink_to(user.project)
    write(user.tasks / "morning.md", re.findall(r"(?s)```markdown\n(.*?)```", README)[0])
    assert user.json("run", "morning", "--wait")["output"] == "One commit so far."
    for line in re.findall(r"(?m)^runbell (.+)", README):
        words = shlex.split(line, comments=True)
        if words[0] == "inbox":  # the night passes
            agent.model.play([Run("echo tidier > notes.txt"), Say("Tidied.")])
            user("run", "tidy", "--wait")
        if words[0] != "service":  # tests/service has a systemd for it
            done = user(*words)
            print(f"$ runbell {line}\n{done.stdout}{done.stderr}")

    assert user.json("show", "standup")["output"] == "One commit so far."
    user("apply", "tidy")
    assert (agent.project / "notes.txt").read_text() == "tidier\n"
