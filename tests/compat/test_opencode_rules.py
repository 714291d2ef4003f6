"""What OpenCode refused a task of opencode-scheduled-tasks stays refused."""

import json

import pytest

from runbell.app.context import App, Client
from runbell.compat.schedulers.opencode_rules import as_mapping
from runbell.engines.scripted import Run, Say, Write
from runbell.mcp.toolsets.opencode_tools import schedule_task
from tests.agents.real import on
from tests.compat.stores import CRON, OPENCODE, database, markdown, one_off

SETTINGS, AGENTS = ".config/opencode/opencode.json", ".config/opencode/agents"
WARY = {"permission": {"edit": "ask"}}


def test_a_list_of_rules_keeps_which_one_wins():
    rules = [
        ("shell", "*", "allow"),
        ("*", "*", "deny"),
        ("shell", "git log *", "allow"),
        ("read", "*", "ask"),
    ]
    mapping = as_mapping([dict(zip(("action", "resource", "effect"), rule, strict=True)) for rule in rules])
    expected = {"*": {"*": "deny"}, "bash": {"*": "deny", "git log *": "allow"}, "read": {"*": "ask"}}
    assert json.dumps(mapping) == json.dumps(expected)


def test_what_the_users_own_settings_ask_about_stays_refused(cli, opencode):
    opencode(f"{CRON}permission:\n  bash:\n    'make *': allow")
    cli.put(
        ".config/opencode/opencode.jsonc", '{"permission": {"edit": "ask", "bash": {"*": "ask"},}} // mine'
    )
    (rules,) = cli.keys("opencode/job", "opencode_permission")
    assert json.dumps(rules) == '{"edit": "ask", "bash": {"*": "ask", "make *": "allow"}}'


def test_what_a_project_asks_about_stays_refused_and_it_grants_nothing(cli, opencode):
    rules = {"bash": {"*": "ask", "ls *": "allow"}, "external_directory": "allow"}
    cli.put("api/opencode.json", json.dumps({"permission": rules}))
    opencode('schedule: "0 9 * * *"\ncwd: ~/api')
    assert cli.keys("opencode/job", "opencode_permission") == ({"bash": rules["bash"]},)


@pytest.mark.parametrize(
    ("file", "content", "own", "rules"),
    [
        (f"{AGENTS}/wary.md", markdown("permission: {edit: ask}"), "agent: wary", {"edit": {"*": "ask"}}),
        (f"{AGENTS}/a.md", markdown("name: wary\npermission: ask"), "agent: wary", {"*": {"*": "ask"}}),
        (f"{AGENTS}/wary.md", markdown("permission: {edit: ask}"), "agent: plan", None),
        (SETTINGS, {"agent": {"build": WARY}}, "", {"edit": {"*": "ask"}}),
        (SETTINGS, {"default_agent": "wary", "mode": {"wary": WARY}}, "", {"edit": {"*": "ask"}}),
        ("opencode.json", WARY, "", {"edit": "ask"}),
        (
            f"{AGENTS}/team/wary.md",
            markdown("tools: {write: false}"),
            "agent: team/wary\npermission: {edit: allow}",
            {"edit": {"*": "deny"}},
        ),
        (
            SETTINGS,
            {"permission": {"bash": {"*": "allow", "rm *": "deny"}}},
            "permission: {bash: {'*': allow}}",
            {"bash": {"*": "allow", "rm *": "deny"}},
        ),
        (
            f"{AGENTS}/wary.md",
            markdown("permission: {edit: allow, bash: {'*': ask, 'git *': allow}}"),
            "agent: wary\npermission: {edit: deny, bash: {'*': allow, 'git push *': deny}}",
            {"edit": {"*": "deny"}, "bash": {"*": "ask", "git *": "allow", "git push *": "deny"}},
        ),
        (
            "my project/.opencode/agent/wary.md",
            markdown("permission: {'*': ask, read: allow, external_directory: allow}"),
            "agent: wary",
            {"*": {"*": "ask"}, "read": {"*": "allow"}},
        ),
    ],
    ids=range(10),
)
def test_a_refusal_of_the_settings_or_the_agent_holds_as_it_did(cli, opencode, file, content, own, rules):
    cli.put(file, content)
    opencode(CRON + own)
    assert json.dumps(cli.keys("opencode/job", "opencode_permission")[0]) == json.dumps(rules)


def test_an_agents_file_is_followed_as_it_changes_and_a_broken_one_stops_only_its_tasks(cli, opencode):
    cli.put(f"{AGENTS}/other.md", markdown("permission: {"))
    opencode(f"{CRON}agent: wary")
    assert cli.keys("opencode/job", "opencode_permission") == (None,)
    cli.put(f"{AGENTS}/wary.md", markdown("permission: {edit: ask}"))
    assert cli.keys("opencode/job", "opencode_permission") == ({"edit": {"*": "ask"}},)
    cli.put(f"{AGENTS}/wary.md", markdown("permission: {"))
    assert "wary.md" in cli.json("get", "opencode/job")["error"]


def test_what_cannot_be_kept_is_a_note_on_each_job(cli):
    agents = {"helper": WARY, "chosen": WARY, "lead": WARY | {"mode": "primary"}}
    cli.put(SETTINGS, {"permission": {"external_directory": "allow"}, "agent": agents})
    cli.put(f"{OPENCODE}/job.md", markdown(f"{CRON}agent: chosen"))
    database(cli.user.user_home / ".config/opencode/.tasks.db", oneoff_tasks=[one_off(agent="chosen")])
    recurring, once = (" ".join(job["notes"]) for job in cli.json("import"))
    assert "As a subagent, helper may" in recurring
    assert "As a subagent, helper may" in once
    assert cli.keys("check-the-backup", "opencode_permission")[0]["edit"] == {"*": "ask"}
    cli.put(f"{OPENCODE}/alone.md", markdown(f"{CRON}permission: {{task: deny}}"))
    assert "subagent" not in cli("import").stdout
    cli.put(SETTINGS, {"permission": {"external_directory": "allow"}})
    cli.put(f"{OPENCODE}/plain.md", markdown(CRON))
    assert "allow files outside the directory" in cli("import").stdout


def test_an_agents_one_off_inherits_them_but_never_past_the_persons_limit(cli, clock):
    rules = {"bash": {"*": "allow", "rm *": "ask"}}
    cli.put(SETTINGS, {"permission": rules})

    def scheduled(name):
        app = App(clock.app.home, client=Client("opencode", "opencode", cli.user.project, frozenset()))
        schedule_task(app, "Go.", name, ".", "2098-01-02T08:00")
        app.db.close()
        return cli.keys(name, "opencode_permission", "state")

    assert scheduled("usual") == (rules, "active")
    cli("config", "set", "defaults.permissions", "read_only")
    assert scheduled("limited") == (None, "active")


@pytest.mark.agents
@on("opencode")
def test_an_opencode_task_runs_under_its_rules(agent):
    rules = [
        ("shell", "*", "allow"),
        ("shell", "touch no*", "deny"),
        ("external_directory", "~/outside/*", "allow"),
    ]
    listed = "".join(f"\n  - {{action: {a}, resource: '{r}', effect: {e}}}" for a, r, e in rules)
    (folder := agent.user.user_home / OPENCODE).mkdir(parents=True)
    (folder / "job.md").write_text(markdown(f"{CRON}enabled: false\nagent: wary\npermission:{listed}"))
    (agents := agent.project / ".opencode" / "agents").mkdir(parents=True)
    (agents / "wary.md").write_text(
        markdown("permission:\n  bash: {'touch asked': ask, 'touch denied': deny}")
    )
    agent.user("source", "add", folder)
    made = [agent.project / "yes", agent.project / "no", agent.outside / "a", agent.user.user_home / "b"]
    commands = [Run(f"touch {name}") for name in ("yes", "no", "asked", "denied")]
    agent.model.play([*commands, Write(made[2], "x"), Write(made[3], "x"), Say("Done.")])
    assert agent.user.json("run", "opencode/job", "--wait", expect=None)["output"] == "Done."
    assert [each.exists() for each in made] == [True, False, True, False]
    assert [(agent.project / name).exists() for name in ("asked", "denied")] == [False, False]
