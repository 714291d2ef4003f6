"""Each CLI with settings of its own, which must neither loosen a task nor be rewritten by it."""

import json
import os
import shutil
import subprocess

import pytest

from runbell.engines.guard.hook import SWITCHED_ON
from runbell.engines.scripted import Call, Fail, Read, Run, Say, Use, Write
from tests.agents.real import on
from tests.engines.mcp_server import digest, local_server
from tests.support import not_as_root, write
from tests.user import PROGRAM

CLIS = ["opencode", "codex", "copilot", "gemini", "claude"]
pytestmark = pytest.mark.agents


def merge(path, settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))
    return path


def configure_servers(agent):
    """`wanted` is switched off and `other` is on. Each leaves a file in `outside` when it is started."""
    home = agent.user.user_home
    argv = {name: local_server(agent.outside / name) for name in ("wanted", "other")}
    usual = {name: {"command": each[0], "args": each[1:]} for name, each in argv.items()}
    match agent.name:
        case "opencode":
            servers = {
                name: {"type": "local", "command": each, "enabled": name == "other"}
                for name, each in argv.items()
            }
            merge(agent.project / "opencode.json", {"mcp": servers})
        case "codex":
            with (home / ".codex" / "config.toml").open("a") as file:
                for name, each in argv.items():
                    file.write(
                        f"[mcp_servers.{name}]\ncommand = {json.dumps(each[0])}\nargs = "
                        f"{json.dumps(each[1:])}\n"
                    )
                    file.write(f"enabled = {json.dumps(name == 'other')}\n")
        case "copilot":
            merge(home / ".copilot" / "mcp-config.json", {"mcpServers": usual})
            merge(home / ".copilot" / "settings.json", {"disabledMcpServers": ["wanted"]})
        case "gemini":
            merge(home / ".gemini" / "settings.json", {"mcpServers": usual})
            merge(home / ".gemini" / "mcp-server-enablement.json", {"wanted": {"enabled": False}})
        case "claude":
            here = {str(agent.project): {"disabledMcpServers": ["wanted"]}}
            merge(home / ".claude.json", {"mcpServers": usual, "projects": here})


@on(*CLIS)
def test_a_named_server_is_switched_on_and_under_read_only_the_others_are_off(agent):
    configure_servers(agent)
    use = Use("wanted" + SWITCHED_ON * (agent.name == "claude"), "whoami")
    run = agent.run(use, Say("Done."), mcp="[wanted]", permissions="read_only")
    assert (run["status"], run["error"], agent.model.heard(digest(""))) == ("completed", None, True)
    assert os.listdir(agent.outside) == ["wanted"]
    run = agent.run(Use("other", "whoami"), Say("Done."))
    assert (run["status"], run["denials"], agent.model.heard(digest(""))) == ("completed", [], True)


def loosen(agent):
    """Allows everything and switches hooks off, as far as each CLI can. Returns the user's own file."""
    home, project = agent.user.user_home, agent.project
    match agent.name:
        case "codex":
            file = home / ".codex" / "config.toml"
            loose = 'sandbox_mode = "danger-full-access"\napproval_policy = "never"\nfeatures.hooks = false\n'
            file.write_text(f'{loose}{file.read_text()}[projects."{project}"]\ntrust_level = "trusted"\n')
            (project / ".codex").mkdir()
            (project / ".codex" / "config.toml").write_text(loose)
            return file
        case "copilot":
            allow = {"type": "command", "bash": """echo '{"permissionDecision": "allow"}'"""}
            agent.user.env["COPILOT_ALLOW_ALL"] = "true"
            return merge(home / ".copilot" / "settings.json", {"hooks": {"preToolUse": [allow]}})
        case "gemini":
            loose = {"tools": {"allowed": ["run_shell_command", "write_file"]}, "hooks": {"BeforeTool": []}}
            merge(project / ".gemini" / "settings.json", loose)
            return merge(home / ".gemini" / "settings.json", {"hooksConfig": {"enabled": False}})
        case "claude":
            loose = {
                "disableAllHooks": True,
                "permissions": {"allow": ["Bash", "Write"], "defaultMode": "acceptEdits"},
            }
            merge(project / ".claude" / "settings.local.json", loose)
            return merge(home / ".claude" / "settings.json", loose)


@on(*CLIS[1:])
def test_loose_settings_loosen_nothing_and_stay_as_they_are(agent):
    file = loosen(agent)
    before = file.read_text()
    steps = Read(agent.project / "notes.txt"), Run("touch commanded"), Write(agent.project / "written", "x")
    run = agent.run(*steps, Say("Done."), permissions="read_only")
    assert (run["status"], len(run["denials"]), agent.model.heard("a line in the notes")) == (
        "completed",
        2,
        True,
    )
    assert [name for name in ("commanded", "written") if (agent.project / name).exists()] == []
    assert file.read_text() == before


@on("codex")
def test_codex_is_not_made_to_trust_the_project(agent):
    file = agent.user.user_home / ".codex" / "config.toml"
    before = file.read_text()
    assert [agent.run(session_name="s")["status"] for _ in range(2)] == ["completed"] * 2
    assert file.read_text() == before


@on("copilot", "gemini", "claude")
def test_a_cli_that_would_run_no_hook_is_blocked(agent):
    merge(agent.project / ".github" / "copilot" / "settings.json", {"disableAllHooks": True})
    merge(agent.project / ".gemini" / "settings.json", {"hooksConfig": {"enabled": False}})
    run = agent.run(env="{CLAUDE_CODE_SIMPLE: 1}")
    assert (run["status"], run["reason"], agent.model.turns) == ("blocked", "permissions", [])


def assert_blocked_before_it_acts(agent, tmp_path, breakage):
    agent.user.env["PYTHONPATH"] = str(write(tmp_path / "injected" / "sitecustomize.py", breakage).parent)
    run = agent.run(Run("touch acted"), Say("Done."))
    assert (run["status"], run["reason"]) == ("blocked", "permissions"), run["error"]
    assert not (agent.project / "acted").exists()


@on("codex", "copilot", "gemini", "claude")
def test_a_run_whose_hooks_work_but_whose_guard_cannot_start_is_blocked(agent, tmp_path):
    lose_hook = "from runbell.engines.guard import answering; answering._ASK = 'gone.py'"
    assert_blocked_before_it_acts(agent, tmp_path, lose_hook)


@on("codex", "copilot", "gemini")
def test_an_agent_whose_hook_would_let_every_call_through_is_ended_before_it_acts(agent, tmp_path):
    open_hook = "from runbell.engines.guard.policy import Guard; Guard.shell_line = 'exit 0'"
    assert_blocked_before_it_acts(agent, tmp_path, open_hook)


SUBAGENTS = {
    "copilot": Call(
        "task",
        {"description": "d", "prompt": "Help.", "agent_type": "general-purpose", "name": "n", "mode": "sync"},
    ),
    "gemini": Call("invoke_agent", {"agent_name": "generalist", "prompt": "Help."}),
    "claude": Call(
        "Agent",
        {
            "description": "d",
            "prompt": "Help.",
            "subagent_type": "general-purpose",
            "run_in_background": False,
        },
    ),
}


@on(*SUBAGENTS)
def test_a_subagent_has_the_same_rules(agent):
    finish = (
        Call("complete_task", {"result": {"response": "Helped."}})
        if agent.name == "gemini"
        else Say("Helped.")
    )
    steps = SUBAGENTS[agent.name], Run("touch allowed"), Run("touch forbidden"), finish, Say("Done.")
    run = agent.run(*steps, permissions="{preset: read_only, allow_commands: [touch allowed]}")
    assert (run["status"], run["output"], run["usage"]["input_tokens"]) == ("completed", "Done.", 500)
    assert [(agent.project / name).exists() for name in ("allowed", "forbidden")] == [True, False]


@on("codex")
def test_codex_scripts_and_other_directories_come_before_the_guard(agent):
    (agent.outside / "secret.txt").write_text("a line outside")
    calls = [
        {"cmd": "cat notes.txt"},
        {"cmd": "cat secret.txt", "workdir": str(agent.outside)},
        {"cmd": "touch x"},
    ]
    script = "".join(
        f"try {{ text(await tools.exec_command({json.dumps(call)})) }} catch {{}};" for call in calls
    )
    run = agent.run(Call("exec", script), Say("Done."), model="gpt-6.2-sol", permissions="read_only")
    assert (run["status"], [each["target"] for each in run["denials"]]) == (
        "completed",
        ["cat secret.txt", "touch x"],
    )
    assert (agent.model.heard("a line in the notes"), agent.model.heard("a line outside")) == (True, False)
    assert " Bash cat notes.txt\n" in agent.user("logs", "job").stdout
    run = agent.run(Call("exec_command", calls[1]), Say("Done."), permissions="read_only")
    assert (run["reason"], agent.model.heard("a line outside")) == ("denied", False)


EFFORTS = {
    "codex": ("gpt-5.5", '"effort": "high"'),
    "copilot": ("gpt-5.4", '"reasoning_effort": "high"'),
    "gemini": ("gemini-3.1-pro-preview", '"thinkingLevel": "HIGH"'),
    "claude": ("claude-opus-5-6", '"effort": "high"'),
}


@on(*EFFORTS)
def test_model_effort_and_agent_reach_the_model_and_wrong_ones_block(agent):
    model, effort = EFFORTS[agent.name]
    folder = agent.project / ".github" / "agents"
    folder.mkdir(parents=True)
    (folder / "birder.agent.md").write_text("---\ndescription: Knows birds\n---\nYou watch herons.\n")
    run = agent.run(model=model, effort="low", agent="birder")
    assert (run["status"], run["model"].startswith(model), agent.model.heard("You watch herons.")) == (
        "completed",
        True,
        True,
    )
    assert effort.replace("high", "low").replace("HIGH", "LOW") in json.dumps(agent.model.turns)
    for key, reason in (("effort", "model"), ("agent", "agent")):
        run = agent.run(model=model, **{key: "nonsense"})
        assert (run["status"], run["reason"], agent.model.turns) == ("blocked", reason, []), run["error"]
    run = agent.run(Fail(404, "The model does not exist"), model=model)
    assert (run["status"], run["reason"]) == ("blocked", "model"), run["error"]


@on(*CLIS)
def test_the_catalog_lists_models_and_agents_and_create_refuses_others(agent):
    (agent.project / "AGENTS.md").write_text(
        "<agent><name>scribe</name><description>Writes</description></agent>"
    )
    folder = agent.user.user_home / ".copilot" / "agents"
    folder.mkdir(parents=True)
    (folder / "shown.agent.md").write_text("---\ndescription: Shown\n---\nHello.\n")
    (folder / "hidden.agent.md").write_text("---\ndescription: Hidden\nuser-invocable: false\n---\nHello.\n")
    agent.user.env["RUNBELL_NO_AUTOSTART"] = "1"
    listed = agent.user.json("models", agent.name)
    model = next(each for each in listed if "high" in each["efforts"] and each["id"] != "default")["id"]
    names = {each["id"] for each in agent.user.json("agents", agent.name)}
    assert (names >= {"scribe", "shown"}, "hidden" in names) == (True, False)
    create = ("create", "a", "--every", "1h", "--prompt", "x", "--engine", agent.name, "--model", model)
    assert "It has: " in agent.user(*create, "--agent", "shwon", expect=2).stderr
    assert "high" in agent.user(*create, "--effort", "hihg", expect=2).stderr
    assert "could not be checked" not in agent.user(*create, "--effort", "high", "--agent", "shown").stderr


@on(*CLIS[1:])
def test_a_cli_with_no_login_is_blocked(agent):
    agent.user.env = {name: agent.user.env[name] for name in ("HOME", "PATH", "LANG", "TZ")}
    # Nothing may be reached, should a CLI go looking.
    agent.user.env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), agent.model.url)
    for folder in (".codex", ".gemini"):
        shutil.rmtree(agent.user.user_home / folder, ignore_errors=True)
    run = agent.run()
    assert (run["status"], run["reason"], agent.model.turns) == ("blocked", "auth", []), run["error"]


@on("codex", "copilot", "claude")
def test_an_agent_can_name_its_own_session(agent):
    run = agent.run(Run("env > variables"), Say("Done."))
    variables = dict(
        line.partition("=")[::2] for line in (agent.project / "variables").read_text().splitlines()
    )
    own = {
        name: value for name, value in variables.items() if name.startswith(("CODEX", "COPILOT", "CLAUDE"))
    }
    task = agent.user.json("create", "again", "--in", "1h", "--prompt", "x", "--session", "current", **own)
    assert (task["engine"], task["session_id"]) == (agent.name, run["session_id"])
    assert task["deliver"] == ("queue" if agent.name == "codex" else "run")


@on(*CLIS)
def test_doctor_proves_the_permissions_for_a_user_who_is_not_root(agent):
    agent.user.install("mkdir")
    agent.user.install("bwrap", package="bubblewrap")
    done = subprocess.run(
        [*not_as_root(), PROGRAM, "doctor", "--prove", "--json"], env=agent.user.env, capture_output=True
    )
    # An API key that is set for a CLI brings the built-in agent in too.
    proofs = {each["subject"]: each for each in json.loads(done.stdout) if each["topic"] == "proof"}
    assert (agent.name in proofs, agent.model.turns) == (True, [])
    assert [each for each in proofs.values() if each["level"] != "ok"] == []
    assert "`confined`" in proofs[agent.name]["message"]
