import pytest

from runbell.engines.opencode.settings import _without
from runbell.engines.scripted.steps import Say, Use
from tests.agents.real import PROGRAMS, on
from tests.support import outcome

SKILL_SAYS = "Schedule work for later or on repeat"


@pytest.mark.agents
@on(*PROGRAMS)
def test_a_connected_agent_creates_a_task_that_then_runs(agent):
    user = agent.user
    user("connect")
    user("connect", agent.name)
    asked = {"name": "later", "prompt": "Say when it is later.", "schedule": "once"}

    run = agent.run(Use("runbell", "schedule_create", asked), Say("Done."), may_schedule="true")

    assert outcome(run) == ("completed", None)
    # Codex lists skills without their descriptions.
    assert agent.model.heard("runbell/SKILL.md" if agent.name == "codex" else SKILL_SAYS)
    later = user.finished("later", 120)
    assert (later["status"], later["engine"], later["cwd"]) == ("completed", agent.name, str(agent.project))

    user(*(["uninstall"] if agent.name == "claude" else ["connect", "--remove"]))
    settings = [
        path
        for path in user.user_home.glob(".*/**/*")
        if path.name.startswith(("opencode.json", "config.toml", "mcp-config", "settings.json"))
    ]
    assert not [
        path for path in (*settings, *user.user_home.glob(".claude.json")) if "--client" in path.read_text()
    ]
    assert not list(user.user_home.glob("**/skills/runbell"))


@pytest.mark.agents
@on("codex")
def test_a_run_is_known_although_its_server_gets_none_of_its_variables(agent):
    agent.user("connect")

    agent.run(
        Use("runbell", "schedule_create", {"name": "more", "prompt": "x", "schedule": "daily"}),
        Say("No."),
        mcp="[runbell]",
    )

    assert agent.model.heard("unless its own task has `may_schedule: true`")
    assert [task["name"] for task in agent.user.json("list")] == ["job"]


@pytest.mark.parametrize(
    ("servers", "left"),
    [
        ('"runbell": {"command": ["}"]}, "b": {}', ' "b": {}'),
        ('"a": {}, // mine\n "runbell": {}, "b": {}', '"a": {}, // mine\n "b": {}'),
        ('"a": {}, "runbell": {"type": "local"}', '"a": {}'),
    ],
)
def test_the_rest_of_opencodes_settings_stay(servers, left):
    assert (
        _without('// top\n{"mcp": {' + servers + "}}", "runbell").split()
        == ('// top\n{"mcp": {' + left + "}}").split()
    )
