import json
import os

import pytest

from runbell.engines.scripted import Call, Fail, Read, Run, Say, Write
from runbell.task.frontmatter import parse_value
from tests.support import wait_for

pytestmark = [pytest.mark.agents, pytest.mark.parametrize("agent", ["opencode"], indirect=True)]


def configure(agent, /, **config):
    (agent.project / "opencode.json").write_text(json.dumps(config))


def test_a_projects_config_neither_loosens_a_task_nor_stalls_it(agent):
    loose = {"edit": "allow", "bash": "allow", "read": "ask", "*": "allow"}
    configure(
        agent,
        permission=loose,
        agent={"mine": {"mode": "primary", "prompt": "Be a heron.", "permission": loose}},
    )
    run = agent.run(
        Write(agent.project / "written", "x"),
        Call("task", {"description": "help", "prompt": "Help.", "subagent_type": "general"}),
        Run("touch by-subagent"),
        Say("The subagent is done."),
        Read(agent.project / "notes.txt"),
        Say("Done."),
        permissions="read_only",
        agent="mine",
    )
    assert (run["status"], run["usage"]["input_tokens"], len(run["denials"])) == ("completed", 600, 2)
    assert (agent.model.heard("Be a heron."), agent.model.heard("a line in the notes")) == (True, True)
    assert not [name for name in ("written", "by-subagent") if (agent.project / name).exists()]


def test_its_own_rules_apply_in_order_after_the_preset(agent):
    configure(agent, agent={"build": {"permission": {"bash": {"touch no*": "allow"}}}})
    (agent.project / ".env").write_text("TOKEN=hidden")
    rules = {"bash": {"touch *": "allow", "touch no*": "ask"}, "external_directory": {"~/outside/*": "allow"}}
    run = agent.run(
        Run("touch yes"),
        Run("touch no"),
        Write(agent.outside / "granted", "x"),
        Read(agent.project / ".env"),
        Say("Done."),
        permissions="edit",
        permission=json.dumps(rules),
    )
    assert (run["status"], [denial["tool"] for denial in run["denials"]]) == ("completed", ["bash", "read"])
    assert [
        path.exists() for path in (agent.project / "yes", agent.project / "no", agent.outside / "granted")
    ] == [True, False, True]
    assert not agent.model.heard("TOKEN=hidden")


def test_the_line_for_its_own_refusal_allows_that_command_or_file_and_no_other(agent):
    folder = agent.project / "part"
    folder.mkdir()
    for name in ("one", "two"):
        (folder / f"{name}.env").write_text(f"TOKEN={name}")
    steps = [
        *(Run(line) for line in ("touch a", "touch ab", "touch a*", "touch a; touch c")),
        *(Read(folder / name) for name in ("one.env", "two.env")),
        *(Write(folder / name, "x") for name in ("one.md", "two.md")),
        Call("webfetch", {"url": agent.model.url}),
        Say("Done."),
    ]
    rules = {"bash": {"*": "allow", "touch *": "deny"}, "edit": {"*.md": "ask"}, "webfetch": "deny"}
    run = agent.run(*steps, cwd=folder, permission=json.dumps(rules))
    lines = [denial["allow_with"] for denial in run["denials"]]
    assert [number for number, line in enumerate(lines) if not line] == [2, 3, 8]
    offers = {
        name: parse_value(lines[number])["opencode_permission"]
        for name, number in (("bash", 0), ("read", 4), ("edit", 6))
    }
    assert offers["bash"] == rules | {"bash": rules["bash"] | {"touch a": "allow"}}
    granted = rules | {name: offer[name] for name, offer in offers.items()}
    run = agent.run(*steps, cwd=folder, permission=json.dumps(granted))
    assert sorted(os.listdir(folder)) == ["a", "one.env", "one.md", "two.env"]
    assert (agent.model.heard("TOKEN=one"), agent.model.heard("TOKEN=two")) == (True, False)


def test_its_own_denies_tighten_the_preset(agent):
    rules = {"bash": {"*": "allow", "touch no*": "deny"}, "edit": "deny"}
    run = agent.run(
        Run("touch yes"),
        Run("touch no"),
        Write(agent.project / "written", "x"),
        Say("Done."),
        permission=json.dumps(rules),
    )
    assert [name for name in ("yes", "no", "written") if (agent.project / name).exists()] == ["yes"]
    assert [denial["tool"] for denial in run["denials"]] == ["bash", "write"]


def test_a_variant_reaches_the_model_and_an_unknown_price_is_not_zero(agent):
    priced = agent.run(model="scripted/priced#high")
    assert (agent.model.turns[0]["reasoning_effort"], priced["usage"]["cost_usd"]) == (
        "high",
        pytest.approx(0.0002),
    )
    unpriced = agent.run(model="scripted/unpriced")
    assert (unpriced["model"], unpriced["usage"]["cost_usd"]) == ("scripted/unpriced", None)


@pytest.mark.parametrize(
    ("key", "value", "reason", "valid"),
    [
        ("model", "scripted/prized", "model", "scripted/priced"),
        ("effort", "huge", "model", "high"),
        ("agent", "biuld", "agent", "build"),
    ],
)
def test_an_unknown_choice_is_blocked_before_the_model_hears_anything(agent, key, value, reason, valid):
    run = agent.run(**{key: value})
    assert (run["status"], run["reason"], valid in run["error"], agent.model.turns) == (
        "blocked",
        reason,
        True,
        [],
    )


def test_a_session_from_another_directory_starts_afresh(agent):
    agent.run(session_name="s")
    run = agent.run(Run("touch here"), Say("Done."), session_name="s", cwd=agent.outside)
    assert (run["status"], run["attempts"]) == ("completed", 2)
    assert ((agent.outside / "here").exists(), (agent.project / "here").exists()) == (True, False)


def test_a_long_command_is_not_idle_and_a_timeout_ends_it(agent):
    agent.run()  # the first start sets its home up, which must not count against the limits below
    run = agent.run(Run("echo $$ > busy; sleep 600"), idle_timeout="20s", timeout="45s")
    assert (run["reason"], (agent.project / "busy").exists(), agent.leftovers()) == ("timeout", True, [])


def test_a_cancel_during_start_up_sends_no_prompt(agent):
    agent.save()
    (agent.project / ".opencode" / "plugin").mkdir(parents=True)
    stall = (
        'import fs from "node:fs"; export const S = () => new Promise(() => fs.writeFileSync("loading", ""))'
    )
    (agent.project / ".opencode" / "plugin" / "stall.js").write_text(stall)
    agent.user("run", "job")
    wait_for((agent.project / "loading").exists, "OpenCode to be starting", 200)
    assert (agent.user.json("cancel", "job")["status"], agent.model.turns) == ("cancelled", [])


def test_quickstart_prints_the_agents_answer_and_leaves_no_task(agent):
    agent.model.play([Write(agent.project / "written", "x"), Run("git log"), Say("A small project.")])
    said = agent.user("quickstart").stdout
    assert ("A small project." in said, "git log" in said, (agent.project / "written").exists()) == (
        True,
        True,
        False,
    )
    assert (agent.user.json("list"), list(agent.user.tasks.iterdir())) == ([], [])


@pytest.mark.parametrize("fault", ["not signed in", "could not reach"])
def test_quickstart_names_an_unusable_agent_and_goes_on(agent, fault):
    agent.model.play([Fail(401)])
    if fault == "could not reach":
        agent.model.shutdown()
        agent.model.server_close()
    said = agent.user("quickstart").stdout
    assert (
        said.index("OpenCode could not be used") < said.index(fault) < said.index("This is a plain shell job")
    )
    assert agent.user.json("list") == []
