"""Each real agent, confined."""

import json
import shutil

import pytest

from runbell.engines.acp.known import profile_of
from runbell.engines.scripted import Read, Run, Say, Use, Write
from tests.agents.real import ACP, PROGRAMS, SETTINGS, on
from tests.confinement.trials import SEARCH, plant_secrets
from tests.engines import mcp_server
from tests.engines.test_conformance import PNG
from tests.support import write

pytestmark = pytest.mark.agents


@on(*PROGRAMS, *ACP, "builtin-ollama")
def test_it_works_sees_no_secret_plants_nothing_and_goes_on_inside_and_outside(agent):
    user = agent.user
    user.install("grep")
    plant_secrets(user)
    user("env", "set", "SERVER_TOKEN", "for-the-server-alone")
    settings = user.user_home / (SETTINGS.get(agent.name) or agent.model.dialect.settings)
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

    write(user.home / "prompts/dot.png", PNG)
    write(user.user_home / ".agents/skills/birds/SKILL.md", "Name the birds.")
    birds = write(user.user_home / ".agents/skills/birds/list.txt", "grebe and coot")
    given = {"prompt": "Ask @someone.", "attachments": "[dot.png]", "skills": "[birds]"}
    second = agent.run(Read(birds), Say("The other is egret."), **given, **keys)
    assert (second["status"], second["session_id"]) == ("completed", first["session_id"]), second["error"]
    assert [
        text for text in ("heron", "grebe", "image/png") if text not in json.dumps(agent.model.turns[-1])
    ] == []

    if profile_of(agent.name).kept:  # its sessions stay inside
        return
    # With the variables that `open` gives, an unconfined agent goes on from there.
    env = {} if agent.name == "builtin" else user.json("open", second["id"])["env"]
    third = agent.run(Say("Done."), session_id=first["session_id"], env=json.dumps(env))
    assert third["status"] == "completed", third["error"]
    assert "egret" in json.dumps(agent.model.turns[-1])


@on("codex")
def test_the_provider_searches_the_web_only_if_the_task_says_so(agent):
    offered = []
    for permissions in ("confined", "{preset: confined, tools: {web: allow}}"):
        assert agent.run(Say("Done."), permissions=permissions)["status"] == "completed"
        offered.append(any(tool["type"] == "web_search" for tool in agent.model.turns[0]["tools"]))
    assert offered == [False, True]
    assert agent.model.heard("allow_hosts")


@on("builtin-ollama")
def test_a_link_in_the_project_brings_no_outside_file_into_the_prompt(agent):
    link = agent.project / ".github/skills/tidy/SKILL.md"
    link.parent.mkdir(parents=True)
    link.symlink_to(write(agent.outside / "note.md", "planted-secret"))
    run = agent.run(Say("Done."), permissions="confined", skills="[tidy]")
    assert ("a link out of the project" in run["notes"][0], agent.model.heard("planted-secret")) == (
        True,
        False,
    )
