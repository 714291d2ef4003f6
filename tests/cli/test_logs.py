import pytest

from runbell.app.runs import progress
from runbell.engines.scripted.steps import Run, Say
from runbell.store import history, runs
from tests.agents.real import on


@pytest.mark.slow
@pytest.mark.agents
@on("builtin-anthropic", "codex")
def test_logs_show_the_output_of_a_failed_command_and_of_a_failed_check(agent):
    steps = Run("echo fine-$((1+1))"), Run("seq 2000; echo broken-$((1+2)); exit 3"), Say("Done.")
    agent.run(*steps, permissions="full", verify="echo unmet-$((2+2)); false")

    shown = agent.user("logs", "job").stdout

    assert [word for word in ("fine-2", "broken-3", "unmet-4") if word in shown] == ["broken-3", "unmet-4"]


def test_a_run_that_is_called_off_and_claimed_anew_is_followed_to_its_end(clock):
    def claim(slot):
        runs.add_pending(clock.app.db, "job", trigger="schedule", scheduled_at=slot, not_before=slot)
        return history.pending_of(clock.app.db, "job")

    clock.save("job", schedule="manual")
    runs.cancel_pending(clock.app.db, claim(clock.now - 60), now=clock.now)
    steps = progress.follow(clock.app, claim(clock.now))

    runs.take_back(clock.app.db, next(steps))
    runs.cancel_pending(clock.app.db, anew := claim(clock.now), now=clock.now)

    assert [step.id for step in steps] == [anew.id]
