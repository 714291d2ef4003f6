"""The tutorial, typed from top to bottom with a real agent."""

import sys

import pytest

from runbell.engines.scripted import Run, Say
from tests.agents.real import on
from tests.docs.test_examples import typed

FIXED = "def mean(numbers): return sum(numbers) / len(numbers)"


@pytest.mark.agents
@on("claude")
def test_it_leads_from_a_first_task_to_a_reviewed_change(agent, user):
    user.install("mkdir")
    user.install("bwrap", package="bubblewrap")
    (user.bin / "python3").symlink_to(sys._base_executable)
    user.git("config", "--global", "user.name", "Reader")
    user.git("config", "--global", "user.email", "reader@example.com")
    agent.model.play(
        [
            *(Run("git log --oneline"), Say("One commit adds `mean`.")),
            *(Run(f"echo '{FIXED}' > stats.py"), Say("Divide by the count, not by two.")),
            *(Run("echo 'mean.__doc__ = \"The average.\"' >> stats.py"), Say("Give mean a docstring.")),
        ]
    )
    said = typed(user, "tutorial.md")
    print(said)

    assert all(text in said for text in ("One commit adds `mean`.", "Passed: python3", f"+{FIXED}"))
    assert (user.user_home / "practice/stats.py").read_text() == f'{FIXED}\nmean.__doc__ = "The average."\n'
    assert user.json("list") == []
