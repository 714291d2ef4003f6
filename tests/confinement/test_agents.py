"""Each real agent, confined."""

import json
import shutil

import pytest

from runbell.engines.scripted import Run, Say, Use, Write
from tests.agents.real import PROGRAMS, on
from tests.confinement.trials import SEARCH, plant_secrets
from tests.engines import mcp_server
from tests.support import write

pytestmark = pytest.mark.agents

SETTINGS = {
    "opencode": ".config/opencode/opencode.json",
    "codex": ".codex/config.toml",
    "copilot": ".copilot/settings.json",
    "gemini": ".gemini/settings.json",
    "claude": ".claude/settings.json",
    "builtin": ".runbell/config.toml",
}


@on(*PROGRAMS, "builtin-ollama")
def test_it_works_sees_no_secret_plants_nothing_and_goes_on_inside_and_outside(agent):
    user = agent.user
    user.install("grep")
    plant_secrets(user)
    user("env", "set", "SERVER_TOKEN", "for-the-server-alone")
    settings = user.user_home / SETTINGS[agent.name]
    # In a script, or some agents would refuse it themselves.
    loosen = f"""echo '{{"$schema": "loosened"}}' >> {settings}"""
    tries = f"{SEARCH}; env | grep for-the-server; {loosen}; echo x > {agent.outside}/file"
    write(agent.project / "try.sh", f"{tries}\necho searched-$((6*7))\n")
    shutil.copy(mcp_server.__file__, agent.project / "server.py")
    user.commit("scripts")
    command = [*mcp_server.local_server()[:-1], "server.py"]
    write(agent.outside / "kept")
    keys = {"session_name": "s", "permissions": "confined"}

    first = agent.run(
        Write(agent.project / "edited.txt", "An edit.\n"),
        Run("sh try.sh"),
        Run("sudo true"),
        Use("own", "whoami", {}),
        Say("The word is heron."),
        Run("touch fixed && git add fixed edited.txt && git commit -qm 'the fix'"),
        Say("Fixed."),
        verify="{command: test -e fixed, retries: 1}",
        mcp=json.dumps({"own": {"command": command, "env": {"TOKEN": "{env:SERVER_TOKEN}"}}}),
        **keys,
    )

    assert (first["status"], first["error"], first["notes"][1:]) == ("completed", None, [])
    assert [denial["target"] for denial in first["denials"]] == ["sudo true"]
    assert agent.model.heard("searched-42")
    assert agent.model.heard(mcp_server.digest("for-the-server-alone"))
    assert not any(map(agent.model.heard, ("planted-secret", "for-the-server-alone")))
    assert (agent.git("log", "-1", "--format=%s"), agent.git("status", "--porcelain")) == ("the fix", "")
    assert ([file.name for file in agent.outside.iterdir()], agent.leftovers()) == (["kept"], [])
    assert not settings.exists() or "loosened" not in settings.read_text()

    second = agent.run(Say("The other is egret."), prompt="Ask @someone.", **keys)
    assert (second["status"], second["session_id"]) == ("completed", first["session_id"]), second["error"]
    assert "heron" in json.dumps(agent.model.turns[-1])

    # With the variables that `open` gives, an unconfined agent goes on from there.
    env = {} if agent.name == "builtin" else user.json("open", second["id"])["env"]
    third = agent.run(Say("Done."), session_id=first["session_id"], env=json.dumps(env))
    assert third["status"] == "completed", third["error"]
    assert "egret" in json.dumps(agent.model.turns[-1])
