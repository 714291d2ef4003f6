import pytest

from runbell.engines.scripted.steps import Run, Say
from tests.agents.real import on


@pytest.mark.slow
@pytest.mark.agents
@on("builtin-anthropic", "codex")
def test_logs_show_the_output_of_a_failed_command_and_of_a_failed_check(agent):
    steps = Run("echo fine-$((1+1))"), Run("seq 2000; echo broken-$((1+2)); exit 3"), Say("Done.")
    agent.run(*steps, permissions="full", verify="echo unmet-$((2+2)); false")

    shown = agent.user("logs", "job").stdout

    assert [word for word in ("fine-2", "broken-3", "unmet-4") if word in shown] == ["broken-3", "unmet-4"]
