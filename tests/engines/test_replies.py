"""Replies and `ask_commands`, on every real agent."""

import pytest

from runbell.engines.scripted import Run, Say
from tests.agents.real import PROGRAMS, on
from tests.support import outcome

pytestmark = pytest.mark.agents
EACH = (*PROGRAMS, "builtin-anthropic")


@on(*EACH)
def test_a_reply_goes_on_in_the_session_and_on_the_branch_and_then_from_the_record(agent):
    first = agent.run(
        Run("echo walrus > name.txt; echo tool-$((40 + 2))"),
        Say("I named it."),
        prompt="Choose a name.",
        worktree="true",
    )
    agent.user("stop")

    second = agent.reply(first, "Add a surname.", Run("echo smith >> name.txt"), Say("Added."))
    assert (outcome(second), second["notes"]) == (("completed", None), []), second["error"]
    assert (second["trigger"], second["reply_to"]) == ("reply", first["id"])
    assert (second["session_id"], second["branch"]) == (first["session_id"], first["branch"])
    assert all(map(agent.model.heard, ("Choose a name.", "tool-42", "I named it.", "Add a surname.")))
    assert "Choose a name." not in second["prompt"]
    assert second["usage"]["output_tokens"] == first["usage"]["output_tokens"]
    assert "+walrus\n+smith" in agent.user("diff", first["id"]).stdout

    lost = second["session_id"][:-4] + "0000"
    agent.user.execute("UPDATE runs SET session_id = ?", lost)
    third = agent.reply(first, "And a title.", Run("echo dr >> name.txt"), Say("Titled."))
    assert (outcome(third), third["reply_to"]) == (("completed", None), second["id"]), third["error"]
    assert "began from the earlier turns' record" in " ".join(third["notes"])
    assert all(map(agent.model.heard, ("Choose a name.", "I named it.", "Add a surname.", "Added.")))
    agent.user("apply", first["id"])
    assert (agent.project / "name.txt").read_text() == "walrus\nsmith\ndr\n"


@on(*EACH)
def test_a_command_waits_for_a_person_who_allows_it_once_or_refuses_it(agent):
    deployed, deploy = agent.stand_in("deploy"), Run("deploy --to prod")
    asked = agent.run(
        Run("touch before"),
        deploy,
        Run("touch after"),
        Say("It is ready to go out."),
        permissions='{ask_commands: ["deploy*"]}',
    )
    file = (agent.user.tasks / "job.md").read_text()
    assert (outcome(asked), asked["asks"], asked["denials"]) == (("failed", "question"), [deploy.command], [])
    assert [path.name for path in agent.project.glob("[abd]*")] == ["before"]
    assert not agent.leftovers()

    again = agent.reply(asked, "--allow", deploy, deploy, Say("Once more, please."))
    assert agent.model.heard("It is ready to go out.")
    assert (deployed.read_text(), again["asks"]) == ("--to prod\n", [deploy.command])

    last = agent.reply(again, "--deny", Run("touch after"), deploy, Say("Left undone."))
    assert (outcome(last), [each["target"] for each in last["denials"]]) == (
        ("completed", None),
        [deploy.command],
    )
    assert (deployed.read_text(), (agent.user.tasks / "job.md").read_text()) == ("--to prod\n", file)


@on("claude", "builtin-anthropic")
def test_an_agent_that_goes_on_after_asking_is_ended_and_can_still_be_answered_when_confined(agent):
    agent.user.install("mkdir", "bwrap")
    rules = '{preset: confined, ask_commands: ["mkdir *"]}'
    asked = agent.run(Run("mkdir made"), prompt="Make the folder.", permissions=rules, worktree="true")
    assert (outcome(asked), asked["asks"]) == (("failed", "question"), ["mkdir made"])

    done = agent.reply(asked, "--allow", Run("mkdir made"), Run("touch made/it"), Say("Made."))
    assert (outcome(done), done["session_id"]) == (("completed", None), asked["session_id"]), done["error"]
    assert agent.model.heard("Make the folder.")
    assert "made/it" in agent.user("diff", "job", "--stat").stdout
