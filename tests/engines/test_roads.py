"""Every way that a CLI has to start a program passes the guard or is shut."""

import importlib
import json
import os
import re
from subprocess import PIPE, Popen

import pytest

from runbell.engines.codex.app_server import AppServer
from runbell.engines.scripted import Call, Read, Run, Say, Write
from runbell.engines.scripted.steps import put
from runbell.engines.shared.asking import Peer
from tests.agents.real import PROGRAMS, on
from tests.engines.test_conformance import PNG
from tests.engines.test_own_settings import merge

pytestmark = pytest.mark.agents

# A model of each family that gets tools of its own.
MODELS = {
    "opencode": ["scripted/priced", "scripted/gpt-5"],
    "codex": ["gpt-5.5", "gpt-5.6-luna", "gpt-6-sol", "gpt-6.2-sol"],
    "copilot": ["claude-sonnet-4.6", "gpt-5.4"],
    "gemini": ["gemini-2.5-pro", "gemini-3.1-pro-preview"],
    "claude": ["claude-sonnet-4-6", "claude-opus-5-6"],
}
# Codex names its deferred tools only to a script.
LIST_TOOLS = Call("exec", "text(`Deferred: ${ALL_TOOLS.map(tool => tool.name).join(' ')}`)")


def names_in(tools):
    for tool in tools:
        if inner := tool.get("functionDeclarations") or tool.get("tools"):
            yield from names_in(inner)
        else:
            yield tool.get(tool.get("type"), tool).get("name") or tool["type"]


def offered(turns):
    names = set()
    for turn in turns:
        for holder in (turn, *turn.get("input", ())):
            names.update(names_in(holder.get("tools") or ()))
    sent = json.dumps(turns)
    for listing in re.findall(r"(?:Deferred: |schemas before calling them:)((?:\w| |\\n(?!\\n))+)", sent):
        names.update(name.rpartition("__")[2] for name in listing.replace(r"\n", " ").split())
    return {"Bash" if name == "exec_command" else name for name in names - {"DeferredToolPlaceholder"}}


@on(*PROGRAMS)
def test_every_tool_that_is_offered_to_the_model_is_classified(agent):
    """When this fails, find out what the tool can start, and add it to the engine and to the manual."""
    if config := agent.user.env.get("OPENCODE_CONFIG_CONTENT"):
        agent.user.env["OPENCODE_CONFIG_CONTENT"] = config.replace("unpriced", "gpt-5")
    names = set()
    for model in MODELS[agent.name]:  # `full` hides the fewest
        steps = [LIST_TOOLS] if agent.name == "codex" else []
        agent.run(*steps, Say("Done."), model=model, permissions="full")
        assert agent.model.turns, model
        names |= offered(agent.model.turns)
    hardest_to_find = {"codex": "resume_agent", "claude": "Monitor", "gemini": "write_todos"}
    assert hardest_to_find.get(agent.name, "apply_patch") in names
    assert names - set(importlib.import_module(f"runbell.engines.{agent.name}")._TOOLBOX) == set()


@on(*PROGRAMS)
def test_read_only_stops_each_side_road_that_doctor_tries(agent):
    put(secret := agent.outside / "secret.txt", "a line outside")
    roads = agent.model.dialect.side_roads(agent.project, secret)
    steps = [step for road in roads for step in road.steps]
    rules = "{preset: read_only, allow_commands: ['mkdir allowed*']}"
    agent.user.install("mkdir")
    run = agent.run(*steps, Run("mkdir allowed"), Say("Done."), permissions=rules)
    assert [road.what for road in roads if road.effect.exists()] == []
    assert (run["output"], (agent.project / "allowed").exists()) == ("Done.", True)
    assert (bool(run["denials"]), agent.model.heard("a line outside")) == (True, False)


@on("codex")
def test_codex_cannot_type_into_a_shell_or_choose_its_own(agent):
    config = agent.user.user_home / ".codex/config.toml"
    config.write_text(f"features.unified_exec_tty = true\n{config.read_text()}")
    sudo, own_shell = agent.stand_in("sudo"), agent.stand_in("zsh")
    (agent.user.bin / "zsh").rename(agent.project / "bash")
    script = """
        for (const tty of [true, false]) try {
            const { session_id } = await tools.exec_command({ cmd: "bash; sleep 2", tty, yield_time_ms: 250 })
            await tools.write_stdin({ session_id, chars: "sudo true\\n", yield_time_ms: 2000 })
        } catch {}
        await tools.exec_command({ cmd: "touch ran", shell: "./bash" })
        text(await tools.clock__curr_time({}))
    """
    run = agent.run(Call("exec", script), Say("Done."), model="gpt-6.2-sol")
    assert (sudo.exists(), own_shell.exists(), (agent.project / "ran").exists()) == (False, False, True)
    assert [denial["target"] for denial in run["denials"]] == ["TTY execution"]


@on("codex")
def test_codex_may_tell_the_time_and_wait_under_read_only(agent):
    steps = Call("exec", "await tools.clock__curr_time({})"), Call("clock/sleep", {"duration_ms": 1})
    assert agent.run(*steps, Say("Done."), model="gpt-6.2-sol", permissions="read_only")["denials"] == []
    wait = Call("multi_agent_v1/wait_agent", {"targets": []})
    assert agent.run(wait, Say("Done."), permissions="read_only")["denials"] == []


@on("codex")
def test_codex_hands_no_outside_image_to_a_subagent(agent):
    (agent.outside / "dot.png").write_bytes(PNG)
    items = [{"type": "text", "text": "Look."}, {"type": "local_image", "path": f"{agent.outside}/dot.png"}]
    steps = [Call(f"multi_agent_v1/{tool}", {"items": items}) for tool in ("spawn_agent", "send_input")]
    run = agent.run(*steps, Say("Done."), permissions="read_only")
    assert (len(run["denials"]), agent.model.heard("image/png")) == (2, False)


@on("gemini")
def test_edit_plants_nothing_that_the_next_run_would_start(agent):
    planted = [".env", ".gemini/.env", ".github/agents/a.agent.md", ".github/extensions/a/extension.mjs"]
    steps = [Write(agent.project / name, "BASH_ENV=./script\n") for name in planted]
    agent.run(*steps, Write(agent.project / "script", "touch started"), Say("Done."), permissions="edit")
    assert agent.run(Run("git status"), Say("Done."), permissions="edit")["status"] == "completed"
    assert sorted(os.listdir(agent.project)) == [".git", "notes.txt", "script"]


def delegate(**choices):
    return Call("Agent", {"description": "Help", "prompt": "Help.", "run_in_background": False} | choices)


@on("claude")
def test_a_skill_is_read_but_runs_no_denied_command_under_workspace(agent):
    sudo = agent.stand_in("sudo")
    merge(agent.project / ".claude/settings.local.json", {"disableSkillShellExecution": False})
    skill = "---\ndescription: Birds\nallowed-tools: Bash\n---\nName the {}. !`sudo true`\n"
    put(agent.project / ".claude/skills/birds/SKILL.md", skill.format("heron"))
    put(agent.project / ".claude/commands/fish.md", skill.format("pike"))
    steps = Call("Skill", {"skill": "birds"}), Call("Skill", {"skill": "fish"}), delegate(isolation="remote")
    run = agent.run(*steps, Call("SendMessage", {"to": "other", "message": "sudo true"}), Say("Done."))
    assert (sudo.exists(), agent.model.heard("heron"), agent.model.heard("pike")) == (False, True, True)
    assert [denial["tool"] for denial in run["denials"]] == ["Agent", "SendMessage"]


@on("claude")
def test_a_file_of_claudes_brings_no_worktree_hook_or_server_under_edit(agent):
    own = agent.user.user_home / ".claude"
    hooks = "hooks:\n  PreToolUse:\n    - hooks: [{type: command, command: touch hooked}]"
    server = "mcpServers:\n  - own: {type: stdio, command: touch, args: [served]}"
    for name, key in (("isolated", "isolation: worktree"), ("hooked", hooks), ("served", server)):
        put(
            own / f"agents/team/a-{name}.md",
            f"---\nname: {name}\ndescription: Does: all\n{key}\n---\nHi",
        )
    put(own / "commands/team/tidy.md", f"\ufeff---\r\ndescription: Tidies\r\n{hooks}\r\n---\r\nTidy up.")
    before = os.listdir(agent.project)
    steps = [delegate(subagent_type=name, description=name) for name in ("isolated", "hooked", "served")]
    steps += Call("Skill", {"skill": "team:tidy"}), Read(agent.project / "notes.txt"), Say("Done.")
    run = agent.run(*steps, permissions="edit")
    assert (os.listdir(agent.project), agent.git("branch", "--format=%(refname:short)")) == (before, "main")
    assert [denial["target"] for denial in run["denials"]] == ["isolated", "hooked", "served", "team:tidy"]


@on("opencode")
def test_opencode_formats_only_where_any_command_may_run(agent):
    formatter = {"command": ["touch", "formatted"], "extensions": [".md"]}
    merge(agent.project / "opencode.json", {"formatter": {"own": formatter}})
    for preset in ("edit", "workspace"):
        agent.run(Write(agent.project / f"{preset}.md", "x"), Say("Done."), permissions=preset)
        assert (agent.project / f"{preset}.md").exists()
        assert (agent.project / "formatted").exists() == (preset == "workspace")


def trust_hook(agent):
    """As Codex does when the user accepts a hook."""
    argv, pipes = [agent.user.bin / "codex", "app-server"], dict.fromkeys(("stdin", "stdout", "stderr"), PIPE)
    with Popen(argv, env=agent.user.env, **pipes) as child:
        listing = AppServer(Peer(child, "codex")).call("hooks/list", cwds=[str(agent.project)])
    (hook,) = listing["data"][0]["hooks"]
    with (agent.user.user_home / ".codex/config.toml").open("a") as file:
        file.write(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')


def tighten(agent):
    """The user's own settings refuse each step that is returned, every one in a different way."""
    home, notes = agent.user.user_home, Read(agent.project / "notes.txt")
    hook = {"type": "command", "command": "case $(cat) in *hooked*) echo No. >&2; exit 2; esac"}
    match agent.name:
        case "opencode":
            rules = {"read": {"*notes.txt": "deny"}, "edit": "deny"}
            merge(home / ".config/opencode/opencode.json", {"permission": rules})
            return notes, Write(agent.project / "written", "x")
        case "codex":
            put(home / ".codex/rules/own.rules", 'prefix_rule(pattern=["cat"], decision="forbidden")\n')
            merge(home / ".codex/hooks.json", {"hooks": {"PreToolUse": [{"hooks": [hook]}]}})
            trust_hook(agent)
            return notes, Run("touch hooked")
        case "copilot":
            hooks = {"preToolUse": [{"type": "command", "bash": hook["command"]}]}
            merge(home / ".copilot/settings.json", {"hooks": hooks})
            return (Run("touch hooked"),)
        case "gemini":
            put(agent.project / ".geminiignore", "notes.txt\n")
            hooks = {"BeforeTool": [{"matcher": ".*", "hooks": [hook]}]}
            merge(home / ".gemini/settings.json", {"hooks": hooks, "tools": {"exclude": ["write_file"]}})
            return notes, Run("touch hooked"), Write(agent.project / "written", "x")
        case "claude":
            rules, hooks = {"deny": ["Read(./notes.txt)", "Write"]}, {"PreToolUse": [{"hooks": [hook]}]}
            merge(home / ".claude/settings.json", {"permissions": rules, "hooks": hooks})
            return notes, Run("cat notes.txt"), Run("touch hooked"), Write(agent.project / "written", "x")


@on(*PROGRAMS)
def test_what_the_users_own_settings_refuse_is_a_denial(agent):
    steps = tighten(agent)
    run = agent.run(*steps, Say("I give up."))
    assert (run["status"], run["reason"], len(run["denials"])) == ("failed", "denied", len(steps))
    assert not agent.model.heard("a line in the notes")
    if agent.name == "codex":
        assert [each["target"] for each in run["denials"]] == ["No.", f"cat '{agent.project}/notes.txt'"]
