"""Allowing, refusing and replying from a phone, to a real agent."""

import json
import sys
from pathlib import Path

import pytest

from runbell.app.requests import replies
from runbell.engines.scripted import Run, Say
from tests.agents.real import on
from tests.signals.phones import STRANGER, link_at_a_terminal
from tests.support import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.agents, on("builtin-anthropic")]

MCP_SERVER = Path(__file__).parents[1] / "engines/mcp_server.py"
ASKS = '{ask_commands: ["deploy*"]}'


@pytest.fixture
def ask(agent, desk):
    """Has the agent ask for a command, and returns the file that shows whether it ran."""
    deployed = agent.stand_in("deploy")

    def run(command="deploy --to prod", **keys):
        agent.model.play([Run(command), Say("It is ready.")])
        desk.run("Ship it.", engine=agent.name, cwd=agent.project, permissions=ASKS, **keys)
        return deployed

    return run


def test_allow_runs_the_command_once_and_settles_the_notice(ask, agent, desk, phone):
    desk.link(phone)
    deployed = ask()
    question = phone.notice("is waiting for you")
    assert ("deploy --to prod" in question.text, deployed.exists()) == (True, False)
    assert list(question.buttons) == ["Allow", "Refuse", "Pause task"]

    agent.model.play([Run("deploy --to prod"), Run("deploy --to prod"), Say("Once more?")])
    phone.press(question, "Allow")
    desk.hear()
    phone.notice("is waiting for you", 2)
    # The second question is for the same command, and the first notice's buttons are not for it.
    phone.press(question, "Allow")
    phone.press(question, "Refuse")
    phone.reply(question, "never mind")
    desk.hear(3)

    assert (deployed.read_text(), len(desk.clock.runs())) == ("--to prod\n", 2)
    phone.notice("Run 1 has had its answer, in run 2", 3)


def test_an_open_topic_may_refuse_but_not_allow(ask, agent, desk, topic):
    desk.link(phone := topic("open"))
    deployed = ask()
    question = phone.notice("anyone can read this topic")
    assert list(question.buttons) == ["Refuse", "Pause task"]

    agent.model.play([Run("deploy --to prod"), Say("Left undone.")])
    phone.write(question.buttons["Refuse"]["body"].replace("refuse", "allow"))
    phone.press(question, "Refuse")
    desk.hear(2)

    phone.notice("Left undone.")
    assert (deployed.exists(), agent.model.heard("The person refuses")) == (False, True)


def test_a_topic_that_is_opened_after_the_notice_may_not_allow(ask, desk, ntfy):
    desk.link(ntfy)
    ask()
    ntfy.server.administer("access", "everyone", ntfy.topic, "read-only")

    ntfy.press(ntfy.notice("is waiting for you"), "Allow")
    desk.hear()

    ntfy.notice("Not done: anyone can read this topic")
    assert len(desk.clock.runs()) == 1


def test_a_command_that_a_notification_cannot_show_whole_has_no_allow(ask, desk, ntfy):
    desk.link(ntfy)
    ask("deploy " + "x" * 500)

    assert list(ntfy.notice("cannot be shown whole").buttons) == ["Refuse", "Pause task"]


def test_a_command_with_a_secret_is_masked_everywhere_and_cannot_be_allowed(ask, agent, desk, telegram):
    desk.link(telegram)
    desk.app.home.env.write_text("KEY=hunter2-hunter2\n")
    server = {"command": sys.executable, "args": [str(MCP_SERVER)], "env": {"KEY": "{env:KEY}"}}
    ask("deploy --key hunter2-hunter2", mcp=json.dumps({"tools": server}))

    question = telegram.notice("cannot be shown whole")
    assert ("hunter2" in question.text, "Allow" in question.buttons) == (False, False)
    assert agent.user.json("show", "job")["asks"] == ["deploy --key [secret]"]
    assert [log for log in desk.app.home.runs.glob("*/*/events.jsonl") if "hunter2" in log.read_text()] == []
    assert "holds a secret" in agent.user("reply", "job", "--allow", expect=1).stderr


def test_a_notice_that_was_answered_at_the_terminal_takes_no_reply(ask, agent, desk, telegram):
    desk.link(telegram)
    ask()
    agent.model.play([Say("Fine.")])
    replies.reply(desk.app, desk.clock.runs()[0], desk.clock.now, text="Not today.")

    telegram.reply(telegram.notice("is waiting for you"), "Tomorrow.")
    desk.hear()

    assert (len(desk.clock.runs()), agent.model.heard("Tomorrow.")) == (2, False)


def test_typed_replies_go_on_in_the_session_through_a_real_daemon(agent, phone):
    link_at_a_terminal(agent.user, phone.address).read()
    first = agent.run(Run("echo walrus > name.txt"), Say("Named."), worktree="true", notify="{on: success}")
    named = phone.notice("Named.")

    agent.model.play([Run("echo smith >> name.txt"), Say("Added.")])
    if hasattr(phone, "follow"):
        phone.reply(named, "Delete it all.", sender=STRANGER)
    phone.reply(named, "姓も足して。\nKeep the old name.")
    added = phone.notice("Added.")
    assert [agent.model.heard(each) for each in ("Keep the old name.", "Delete it all.")] == [True, False]
    agent.model.play([Say("You are welcome.")])
    phone.reply(added, "Thanks.")

    phone.notice("You are welcome.")
    wait_for(lambda: all(each["state"] == "sent" for each in agent.user.json("notify", "log")), "the outbox")
    assert sum("Added." in each.text for each in phone.notices()) == 1
    assert agent.user.json("show", 2)["prompt"] == "姓も足して。\nKeep the old name."
    assert agent.user.json("show", 3)["session_id"] == first["session_id"]
    assert "+walrus\n+smith" in agent.user("diff", first["id"]).stdout
