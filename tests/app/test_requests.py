"""What an agent has asked for, while it waits."""

import pytest

from runbell.app.context import App, Client
from runbell.app.requests import inputs, reviews
from runbell.app.requests.inputs import preview_of
from runbell.base.errors import BadInput
from runbell.mcp import answers
from runbell.mcp.toolsets import runbell_tools


@pytest.fixture
def agent_app(clock):
    app = App(clock.app.home, client=Client("codex", "codex", clock.user.project))
    yield app
    app.db.close()


def approve(clock, name):
    review = reviews.review(clock.app, name, clock.now)
    return reviews.approve(clock.app, name, review.digest, clock.now)[0].task


def test_two_waiting_changes_are_approved_together(clock, agent_app):
    clock.save("job")
    inputs.update(agent_app, "job", {"schedule": "daily at 9:00"}, clock.now, None)
    inputs.update(agent_app, "job", {"description": "Nightly"}, clock.now, None)
    task = approve(clock, "job")
    assert (task.schedule, task.description) == ("daily at 9:00", "Nightly")


def test_a_change_that_is_saved_is_not_said_to_wait(clock, agent_app):
    clock.save("job", engine="codex", cwd=clock.user.project)
    said = []
    for keys in ({"permissions": "full"}, {"timeout": "5m"}):
        clock.now += 1
        rows = inputs.update(agent_app, "job", keys, clock.now, None)
        said.append(answers.saved_task(agent_app, rows, clock.now)["message"].partition(".")[0])
    assert said == ["The task is unchanged for now", "This change is saved"]


def test_a_time_that_passed_while_it_waited_becomes_now(clock, agent_app):
    inputs.create(
        agent_app, "job", {"engine": "shell", "prompt": "true", "schedule": "in 5m"}, clock.now, None
    )
    clock.now += 3600
    assert "would run at once" in reviews.review(clock.app, "job", clock.now).why
    assert approve(clock, "job").schedule == "once"


def test_a_preview_with_words_added_is_still_no_prompt(clock, agent_app):
    clock.save("job", "word " * 200, engine="codex", cwd=clock.user.project)
    with pytest.raises(BadInput, match="preview"):
        inputs.update(
            agent_app, "job", {"prompt": preview_of("word " * 200) + " Also lint."}, clock.now, None
        )


def test_a_status_that_does_not_exist_is_not_taken_for_no_runs():
    with pytest.raises(BadInput, match=r"Use one of: .*failed"):
        runbell_tools.TOOLS.tools["schedule_runs"].parameters.read({"status": "error"})
